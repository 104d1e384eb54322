"""What a run must share with an earlier one to go on from it."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from crossward.assertion.cues.context import Cues
from crossward.models.checkpoint import Checkpoint
from crossward.models.settings import Settings


def checkpoint_for(out: Path, settings: Settings, *parts: Iterable[Any]) -> Checkpoint:
    """One that only a run of the same release with the same settings and data resumes from."""
    digest = hashlib.sha256(json.dumps([version("crossward"), recipe_of(settings)]).encode())
    for part in parts:
        for row in part:
            digest.update(json.dumps(row).encode())
    return Checkpoint.beside(out, digest.hexdigest())


def recipe_of(settings: Settings) -> list[Any]:
    """Settings only name a cue file or an encoder's folder, which may have changed."""
    return [repr(replace(settings, device=None)), Cues.load(*settings.cues).to_data(), checksums_of(settings.encoder)]


def checksums_of(encoder: str | None) -> list[str]:
    """Of an encoder's files, if it is a folder."""
    checksums = []
    for file in filter(Path.is_file, sorted(Path(encoder).glob("[!.]*")) if encoder else ()):
        with file.open("rb") as stream:
            checksums.append(hashlib.file_digest(stream, "sha256").hexdigest())
    return checksums
