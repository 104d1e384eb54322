"""The digest that identifies a training run, so that a checkpoint is resumed only with the same data and settings.

It covers what the user gave, and must not change when crossward is upgraded. Format 1 also hashed the package's
version, the fields of `Settings` and the shipped cues, so those enter the digest as they were then. Never edit
the `FORMAT_1` constants or `format-1-cues.json`: every stored checkpoint would stop resuming.
"""

import hashlib
import json
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from crossward.assertion.cues.context import LANGUAGES, Cues
from crossward.models.checkpoint import Checkpoint
from crossward.models.settings import Settings

FORMAT_1_RELEASE = "0.1.0"
FORMAT_1_SETTINGS = (
    *("recipe", "encoder", "epochs", "seed", "fine_tune", "device", "batch_tokens", "cues"),
    *("label_attention", "punctuation", "chinese"),
)
FORMAT_1_CUES = Path(__file__).with_name("format-1-cues.json")


def checkpoint_for(out: Path, settings: Settings, *parts: Iterable[Any]) -> Checkpoint:
    """The checkpoint of the run that trains a model at `out`.

    Args:
        out: The model's folder. The checkpoint is a file beside it.
        settings: The run's settings. The device may change between attempts.
        *parts: The run's data, as iterables of rows that JSON can hold.
    """
    digest = hashlib.sha256(json.dumps([FORMAT_1_RELEASE, recipe_of(settings)]).encode())
    for part in parts:
        for row in part:
            digest.update(json.dumps(row).encode())
    return Checkpoint.beside(out, digest.hexdigest())


def recipe_of(settings: Settings) -> list[Any]:
    """What identifies the settings: their values, and the contents of the cue files and encoder folder they name."""
    settings = replace(settings, device=None)
    changed = [field.name for field in fields(settings) if getattr(settings, field.name) != field.default]
    names = dict.fromkeys([*FORMAT_1_SETTINGS, *changed])  # A later setting counts only when it is not at its default.
    values = ", ".join(f"{name}={getattr(settings, name)!r}" for name in names)
    return [f"Settings({values})", cue_identity(settings.cues), checksums_of(settings.encoder)]


def cue_identity(sources: Sequence[str]) -> dict[str, dict[str, list[str]]]:
    """Data that identifies these languages and cue files. It changes with a user's file, but not with shipped cues."""
    Cues.load(*sources)  # Refuses a missing or invalid file.
    released = json.loads(FORMAT_1_CUES.read_bytes())
    identity: dict[str, dict[str, list[str]]] = {}
    for source in sources or ["en"]:
        tables = released.get(source, {}) if source in LANGUAGES else tomllib.loads(Path(source).read_text("utf-8-sig"))
        for table, lists in tables.items():
            for key, patterns in lists.items():
                earlier = identity.setdefault(table, {}).get(key, [])
                identity[table][key] = list(dict.fromkeys([*earlier, *patterns]))
    return identity


def checksums_of(encoder: str | None) -> list[str]:
    """The SHA-256 of each file in an encoder's folder, or an empty list if the encoder is not a folder."""
    checksums = []
    for file in filter(Path.is_file, sorted(Path(encoder).glob("[!.]*")) if encoder else ()):
        with file.open("rb") as stream:
            checksums.append(hashlib.file_digest(stream, "sha256").hexdigest())
    return checksums
