"""The slow steps of a study. Each saves its result, so that an interrupted study can resume."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from crossward.icd.system import CodeSystem
from crossward.models.checkpoint import Checkpoint
from crossward.models.folder import MANIFEST
from crossward.models.settings import Settings, Task
from crossward.notes.splits import group_numbers
from crossward.progress import log
from crossward.tasks.train.resume import checksums_of, recipe_of
from crossward.tasks.train.run import train
from crossward.transfer.distance.mcd import mcd
from crossward.transfer.embedding import embed_sets, load_encoder, token_lengths
from crossward.transfer.study.design import SPLITS, StudyDesign
from crossward.transfer.study.grouping import Case
from crossward.transfer.study.scoring import PairResult, score_classifier, score_coder


@dataclass(frozen=True, slots=True)
class CohortDistances:
    """The MCDs between and within a study's sets, and the lengths of each group's texts."""

    encoder: str | None
    between: dict[str, dict[str, float]]
    """By training cohort, then test cohort."""
    within: dict[str, dict[str, float]]
    """By split, then cohort."""
    lengths: dict[str, list[int]]


@dataclass(frozen=True)
class StudyRunner:
    """Measures a study's distances, and trains and scores its models: coders if there is a code `system`."""

    design: StudyDesign
    settings: Settings
    system: CodeSystem | None
    out: Path

    def distances(self, encoder: str | None) -> CohortDistances:
        """Return the MCDs of distinct texts under a pretrained encoder. With None, only word counts are returned."""
        checkpoint = self._checkpoint("distances", [encoder, checksums_of(encoder)])
        return CohortDistances(**_load_or_compute(checkpoint, lambda: asdict(self._measure(encoder))))

    def results(self, cohort: str) -> dict[str, PairResult]:
        """Train a cohort's model, and return its scores by test set. They are empty if no model can be trained."""
        design = self.design
        cases = [design.cases[row] for row in design.cohort_rows(cohort, "train")]
        labels = {label for case in cases for label in case.labels}
        if reason := self._why_untrainable(cases, labels):
            log.warning(
                "The training set of %s has %s, so it gets no model and its scores are undefined.", cohort, reason
            )
            return {test: PairResult({}, {}) for test in design.cohorts}

        model = self.out / "models" / f"model-{design.cohorts.index(cohort) + 1}"
        checkpoint = self._checkpoint(model.name, [cohort, self._recipe])
        saved = checkpoint.load()
        if saved and saved.facts:
            log.info("Reusing its scores from an earlier run.")
            return {test: PairResult(**stored) for test, stored in saved.facts.items()}
        if not (saved and (model / MANIFEST).exists()):
            checkpoint.clear()
            task = Task.CODES if self.system else Task.ASSERTION
            train([case.row for case in cases], model, self.settings, task=task, code_system=self.system)
            checkpoint.save({})
        arguments = (
            model,
            self.settings.device,
            design.cases,
            {test: design.cohort_rows(test, "test") for test in design.cohorts},
        )
        results = score_coder(*arguments) if self.system else score_classifier(*arguments, labels)
        checkpoint.save({test: asdict(result) for test, result in results.items()})
        return results

    def _why_untrainable(self, cases: list[Case], labels: set[str]) -> str | None:
        """Return why no model can be trained on these cases, or None if one can."""
        if not self.system:
            return "one class only" if len(labels) < 2 else None
        if not group_numbers([case.row["patient"] for case in cases]).any():
            return "one patient only"
        return None if labels else "no code"

    def _measure(self, name: str | None) -> CohortDistances:
        design = self.design
        texts = {group: self._texts(design.group_rows(group)) for group in design.groups}
        if name is None:
            return CohortDistances(
                None,
                {},
                {},
                {group: [len(text.split()) for text in group_texts] for group, group_texts in texts.items()},
            )
        encoder = load_encoder(name, self.settings.device)
        sets = {
            (split, cohort): self._texts(design.cohort_rows(cohort, split))
            for split in SPLITS
            for cohort in design.cohorts
        }
        vectors = dict(zip(sets, embed_sets(encoder, list(sets.values())), strict=True))
        between = {
            trained: {tested: mcd(vectors["train", trained], vectors["test", tested]) for tested in design.cohorts}
            for trained in design.cohorts
        }
        within = {
            split: {cohort: mcd(vectors[split, cohort]) for cohort in design.cohorts if len(sets[split, cohort]) > 1}
            for split in SPLITS
        }
        lengths = {group: token_lengths(encoder, group_texts) for group, group_texts in texts.items()}
        return CohortDistances(encoder.name, between, within, lengths)

    def _texts(self, rows: list[int]) -> list[str]:
        return list(dict.fromkeys(self.design.cases[row].text for row in rows))

    def _checkpoint(self, name: str, run: object) -> Checkpoint:
        digest = hashlib.sha256(json.dumps([self._digest, run]).encode()).hexdigest()
        return Checkpoint(self.out / "progress" / f"{name}.safetensors", digest)

    @cached_property
    def _recipe(self) -> list[object]:
        """Everything that determines a model, other than its training rows."""
        return [recipe_of(self.settings), self.system and self.system.fingerprint]

    @cached_property
    def _digest(self) -> str:
        digest = hashlib.sha256(json.dumps([version("crossward"), self.design.rows]).encode())
        for case in self.design.cases:
            digest.update(json.dumps(case.row).encode())
        return digest.hexdigest()


def _load_or_compute(checkpoint: Checkpoint, compute: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    if saved := checkpoint.load():
        return saved.facts
    checkpoint.save(values := compute())
    return values
