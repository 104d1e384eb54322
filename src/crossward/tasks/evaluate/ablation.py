"""`compare`: the ablations of the federated coding paper. One setting varies, and a model is trained for each value."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from crossward.coding.code_systems import load_code_system
from crossward.coding.coder import Coder
from crossward.errors import CrosswardError
from crossward.icd.system import CodeSystem
from crossward.metrics.coding import Scores, score
from crossward.models.folder import MANIFEST
from crossward.models.settings import NO_ENCODER, PUBMED_BERT, Recipe, Settings, Vary
from crossward.notes.columns import Layout
from crossward.notes.splits import group_numbers
from crossward.notes.tables import Source
from crossward.progress import log
from crossward.tasks.datasets.coded_notes import CodedNotes, outcomes_of
from crossward.tasks.train.resume import checkpoint_for
from crossward.tasks.train.run import save, train_on_notes

PAPER_ENCODERS = (
    PUBMED_BERT,
    "FacebookAI/roberta-base",
    "emilyalsentzer/Bio_ClinicalBERT",
    "dmis-lab/biobert-base-cased-v1.2",
)


@dataclass(frozen=True, slots=True)
class Arm:
    """One variant in a comparison, with its model folder and its test scores."""

    name: str
    model: Path
    scores: Scores
    mean_tokens: float | None
    """The mean length of the training notes in tokens. Only the paper's recipe records it."""

    def to_data(self) -> dict[str, Any]:
        """Return the variant and its scores as JSON values."""
        return {"name": self.name, "model": self.model.name, "mean_tokens": self.mean_tokens, **self.scores.to_data()}


@dataclass(frozen=True, slots=True)
class Comparison:
    """The result of `compare`: what was varied, and an `Arm` for each of its values."""

    vary: Vary
    recipe: str
    code_system: str
    arms: list[Arm]

    def to_data(self) -> dict[str, Any]:
        """Return the comparison as JSON values."""
        arms = [arm.to_data() for arm in self.arms]
        return {"vary": self.vary, "recipe": self.recipe, "code_system": self.code_system, "rows": arms}


def compare(
    data: Source,
    test: Source,
    vary: Vary | str,
    out: str | Path,
    settings: Settings | None = None,
    *,
    encoders: Sequence[str] = (),
    labels: Source | None = None,
    layout: Layout | None = None,
    code_system: str | Path | CodeSystem | None = None,
    icd_version: int | None = None,
) -> Comparison:
    """Train a coder for each value of one setting, and score each on the same test notes.

    If it is interrupted, run it again: models that were finished with the same data and settings are reused.

    Args:
        data: Coded notes to train on.
        test: Coded notes to score on.
        vary: What to vary: "encoder", "text", "attention" or "preprocessing".
        out: The folder in which the models are written.
        settings: The settings that all the models share. By default, the federated coding paper's recipe.
        encoders: The encoders to compare when `vary="encoder"`. By default, that paper's four.
        labels: A separate table of codes, if the notes have no column of them.
        layout: Which columns hold what. When `vary="text"`, `layout.text` names the columns to compare.
        code_system: The code system of the labels. By default, the built-in ICD-10-CM.
        icd_version: 9 or 10, for a `code_system` given as a table.
    """
    if vary not in list(Vary):
        raise CrosswardError(f"What can be varied is one of: {', '.join(Vary)}.")
    settings, system = settings or Settings(Recipe.PAPER), load_code_system(code_system, icd_version)
    variants = list(_variants(Vary(vary), settings, layout or Layout(), encoders))
    for _, _, arm_layout in variants:  # check every column before any training starts
        for source in (data, test):
            CodedNotes(source, labels, arm_layout, system)

    arms = []
    for number, (name, arm_settings, arm_layout) in enumerate(variants, 1):
        log.info("%d of %d: %s.", number, len(variants), name)
        coded, path = CodedNotes(data, labels, arm_layout, system), Path(out, f"model-{number}")
        notes, test_notes = coded.for_training(), list(CodedNotes(test, labels, arm_layout, system))
        coded.summary().report(len(notes), system)
        checkpoint = checkpoint_for(
            path, arm_settings, [system.fingerprint], ((note.text, note.patient, note.codes) for note in notes)
        )
        manifest = json.loads((path / MANIFEST).read_bytes()) if (path / MANIFEST).exists() else {}
        if manifest.get("run") != checkpoint.run:
            metadata = {"code_system": system.name, "notes": len(notes), "run": checkpoint.run}
            manifest = save(
                train_on_notes(notes, [], system, arm_settings, checkpoint), path, arm_settings, metadata
            ).facts
            checkpoint.clear()
        outcomes = [outcome for _, outcome in outcomes_of(Coder.load(path, settings.device), test_notes)]
        arms.append(
            Arm(
                name,
                path,
                score(outcomes, group_numbers([note.patient for note in test_notes])),
                manifest.get("mean_tokens"),
            )
        )
    return Comparison(Vary(vary), str(settings.recipe), system.name, arms)


def _variants(
    vary: Vary, settings: Settings, layout: Layout, encoders: Sequence[str]
) -> Iterator[tuple[str, Settings, Layout]]:
    """Yield the name, settings and layout of each model to train."""
    paper = settings.recipe == Recipe.PAPER
    if vary == Vary.ENCODER:
        if len(encoders) == 1:
            raise CrosswardError("Name two or more encoders to compare, or none for the paper's four.")
        yield from ((encoder, replace(settings, encoder=encoder), layout) for encoder in encoders or PAPER_ENCODERS)
    elif vary == Vary.TEXT:
        if len(layout.text) < 2:
            raise CrosswardError(
                "To vary the text, name the original's column and the translation's, each with --text-column."
            )
        yield from ((column, settings, replace(layout, text=[column])) for column in layout.text)
    elif vary == Vary.ATTENTION:
        yield "with attention", replace(settings, label_attention=True), layout
        without_attention = (
            replace(settings, label_attention=False) if paper else replace(settings, encoder=NO_ENCODER, fine_tune=None)
        )
        yield "without attention", without_attention, layout
    elif not paper:
        raise CrosswardError("Preprocessing is varied in the paper's recipe only. Use --recipe paper.")
    else:
        kept = {"both removed": "", "P: punctuation kept": "P", "C: Chinese kept": "C", "PC: both kept": "PC"}
        yield from (
            (name, replace(settings, punctuation="P" in flags, chinese="C" in flags), layout)
            for name, flags in kept.items()
        )
