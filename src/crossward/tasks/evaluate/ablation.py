"""The paper's experiments: one thing varied, a model for each value, and one table."""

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
from crossward.tasks.datasets.coded_notes import CodedNotes
from crossward.tasks.evaluate.coding import outcomes_of
from crossward.tasks.train.resume import checkpoint_for
from crossward.tasks.train.run import save, train_on_notes

PAPERS_ENCODERS = (
    PUBMED_BERT,
    "FacebookAI/roberta-base",
    "emilyalsentzer/Bio_ClinicalBERT",
    "dmis-lab/biobert-base-cased-v1.2",
)


@dataclass(frozen=True, slots=True)
class Arm:
    """One row of a comparison."""

    name: str
    model: Path
    scores: Scores
    mean_tokens: float | None
    """Of the training notes, under the paper's recipe."""

    def to_data(self) -> dict[str, Any]:
        return {"name": self.name, "model": self.model.name, "mean_tokens": self.mean_tokens, **self.scores.to_data()}


@dataclass(frozen=True, slots=True)
class Comparison:
    vary: Vary
    recipe: str
    code_system: str
    arms: list[Arm]

    def to_data(self) -> dict[str, Any]:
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
    """Train a model under `out` for each value of what is varied, and score each on `test`. Finished ones are kept.

    The recipe is the paper's unless `settings` say otherwise. To vary the text, `layout.text` names its columns.
    """
    if vary not in list(Vary):
        raise CrosswardError(f"What can be varied is one of: {', '.join(Vary)}.")
    settings, system = settings or Settings(Recipe.PAPER), load_code_system(code_system, icd_version)
    plans = list(_plans(Vary(vary), settings, layout or Layout(), encoders))
    for _, _, own_layout in plans:  # a wrong column should not cost a training
        for source in (data, test):
            CodedNotes(source, labels, own_layout, system)

    arms = []
    for number, (name, own_settings, own_layout) in enumerate(plans, 1):
        log.info("%d of %d: %s.", number, len(plans), name)
        coded, path = CodedNotes(data, labels, own_layout, system), Path(out, f"model-{number}")
        notes, tested = coded.for_training(), list(CodedNotes(test, labels, own_layout, system))
        coded.summary().report(len(notes), system)
        checkpoint = checkpoint_for(
            path, own_settings, [system.fingerprint], ((n.text, n.patient, n.codes) for n in notes)
        )
        facts = json.loads((path / MANIFEST).read_bytes()) if (path / MANIFEST).exists() else {}
        if facts.get("run") != checkpoint.run:
            about = {"code_system": system.name, "notes": len(notes), "run": checkpoint.run}
            facts = save(train_on_notes(notes, [], system, own_settings, checkpoint), path, own_settings, about).facts
            checkpoint.clear()
        outcomes = [outcome for _, outcome in outcomes_of(Coder.load(path, settings.device), tested)]
        arms.append(
            Arm(name, path, score(outcomes, group_numbers([n.patient for n in tested])), facts.get("mean_tokens"))
        )
    return Comparison(Vary(vary), str(settings.recipe), system.name, arms)


def _plans(
    vary: Vary, settings: Settings, layout: Layout, encoders: Sequence[str]
) -> Iterator[tuple[str, Settings, Layout]]:
    paper = settings.recipe == Recipe.PAPER
    if vary == Vary.ENCODER:
        if len(encoders) == 1:
            raise CrosswardError(
                "Give --encoder twice or more to compare encoders, or not at all for the paper's four."
            )
        yield from ((each, replace(settings, encoder=each), layout) for each in encoders or PAPERS_ENCODERS)
    elif vary == Vary.TEXT:
        if len(layout.text) < 2:
            raise CrosswardError(
                "To vary the text, name the original's column and the translation's, each with --text-column."
            )
        yield from ((column, settings, replace(layout, text=[column])) for column in layout.text)
    elif vary == Vary.ATTENTION:
        yield "with attention", replace(settings, label_attention=True), layout
        off = (
            replace(settings, label_attention=False) if paper else replace(settings, encoder=NO_ENCODER, fine_tune=None)
        )
        yield "without attention", off, layout
    elif not paper:
        raise CrosswardError("Preprocessing is varied in the paper's recipe only. Use --recipe paper.")
    else:
        kept = {"both removed": "", "P: punctuation kept": "P", "C: Chinese kept": "C", "PC: both kept": "PC"}
        yield from (
            (name, replace(settings, punctuation="P" in k, chinese="C" in k), layout) for name, k in kept.items()
        )
