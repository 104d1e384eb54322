"""From labelled data to a model folder."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from crossward.coding.code_systems import load_code_system
from crossward.icd.system import CodeSystem
from crossward.models.checkpoint import Checkpoint
from crossward.models.folder import CARD, ModelFolder, check_replaceable
from crossward.models.model import Trained
from crossward.models.settings import Recipe, Settings
from crossward.notes.columns import Layout
from crossward.notes.reading import Note
from crossward.notes.tables import Source
from crossward.tasks.card import model_card
from crossward.tasks.coded_notes import CodedNotes


@dataclass(frozen=True, slots=True)
class Training:
    """Where a model was written, and what its manifest says of the data, the settings and the validation."""

    path: Path
    facts: dict[str, Any]


def train(
    data: Source,
    out: str | Path,
    settings: Settings | None = None,
    *,
    labels: Source | None = None,
    validation: Source | None = None,
    layout: Layout | None = None,
    code_system: str | Path | CodeSystem | None = None,
    icd_version: int | None = None,
) -> Training:
    """Train a coder on coded notes and write its folder at `out`. Run again after a kill, it resumes.

    `validation` notes choose the epoch and the threshold, and are not trained on. Without them, notes of `data` are
    set aside in turn.
    """
    settings, out = settings or Settings(), Path(out)
    check_replaceable(out)
    system = load_code_system(code_system, icd_version)
    validating: list[Note] = []
    if validation is not None:
        given = CodedNotes(validation, labels, layout, system)
        validating = given.for_training()
        given.summary().report(len(validating), system)
    coded = CodedNotes(data, labels, layout, system)
    notes = coded.for_training(validating)
    coded.summary().report(len(notes), system)
    rows = ((note.text, note.patient, note.codes) for note in (*notes, *validating))
    checkpoint = checkpoint_for(out, settings, [system.fingerprint, len(validating)], rows)
    trained = train_on_notes(notes, validating, system, settings, checkpoint)
    training = save(
        trained, out, settings, {"code_system": system.name, "notes": len(notes), "data": asdict(coded.summary())}
    )
    checkpoint.clear()
    return training


def train_on_notes(
    notes: Sequence[Note], validation: Sequence[Note], system: CodeSystem, settings: Settings, checkpoint: Checkpoint
) -> Trained:
    if settings.recipe == Recipe.PAPER:
        from crossward.coding.paper.training import train_paper_coder

        return train_paper_coder(notes, validation, system, settings, checkpoint)
    from crossward.coding.training import train_coder

    return train_coder(notes, validation, system, settings, checkpoint)


def checkpoint_for(out: Path, settings: Settings, *parts: Iterable[Any]) -> Checkpoint:
    """One that only a run of the same release with the same settings and data resumes from."""
    digest = hashlib.sha256(f"{version('crossward')}{replace(settings, device=None)}".encode())
    for part in parts:
        for row in part:
            digest.update(json.dumps(row).encode())
    return Checkpoint.beside(out, digest.hexdigest())


def save(trained: Trained, out: Path, settings: Settings, about_data: dict[str, Any]) -> Training:
    facts = {"kind": trained.model.kind, **about_data, "seed": settings.seed, **trained.facts}
    with ModelFolder.create(out, facts) as folder:
        trained.model.save(folder)
        folder.write_json("profile", trained.profile.to_data())
        (folder.path / CARD).write_text(model_card(facts, trained.profile), "utf-8")
    return Training(out, facts)
