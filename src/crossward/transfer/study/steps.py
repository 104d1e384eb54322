"""The costly steps of a study. Each keeps its result, so that a stopped study resumes."""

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
from crossward.transfer.embedding import embed_sets, named_encoder, token_lengths
from crossward.transfer.study.cases import Case
from crossward.transfer.study.design import SHARES, Design
from crossward.transfer.study.scoring import Result, score_classifier, score_coder


@dataclass(frozen=True, slots=True)
class Distances:
    encoder: str | None
    between: dict[str, dict[str, float]]
    """By training cohort, then test cohort."""
    within: dict[str, dict[str, float]]
    """By split, then cohort."""
    lengths: dict[str, list[int]]


@dataclass(frozen=True)
class Steps:
    """With a code `system` the models are coders, and without one classifiers."""

    design: Design
    settings: Settings
    system: CodeSystem | None
    out: Path

    def distances(self, encoder: str | None) -> Distances:
        """Under the untuned `encoder`, between distinct texts. Without one there are none, and words are counted."""
        checkpoint = self._checkpoint("distances", [encoder, checksums_of(encoder)])
        return Distances(**_kept(checkpoint, lambda: asdict(self._measure(encoder))))

    def results(self, cohort: str) -> dict[str, Result]:
        """Of the cohort's model, by test set. A cohort with nothing to learn has no model, and no score."""
        design = self.design
        cases = [design.cases[row] for row in design.taken(cohort, "train")]
        labels = {label for case in cases for label in case.labels}
        if lack := self._lack(cases, labels):
            log.warning(
                "The training set of %s has %s, so it gets no model and its scores are undefined.", cohort, lack
            )
            return {test: Result({}, {}) for test in design.cohorts}

        model = self.out / "models" / f"model-{design.cohorts.index(cohort) + 1}"
        checkpoint = self._checkpoint(model.name, [cohort, self._recipe])
        saved = checkpoint.load()
        if saved and saved.facts:
            log.info("It was done in an earlier run.")
            return {test: Result(**each) for test, each in saved.facts.items()}
        if not (saved and (model / MANIFEST).exists()):
            checkpoint.clear()
            task = Task.CODES if self.system else Task.ASSERTION
            train([case.row for case in cases], model, self.settings, task=task, code_system=self.system)
            checkpoint.save({})
        given = model, self.settings.device, design.cases, {each: design.taken(each, "test") for each in design.cohorts}
        results = score_coder(*given) if self.system else score_classifier(*given, labels)
        checkpoint.save({test: asdict(each) for test, each in results.items()})
        return results

    def _lack(self, cases: list[Case], labels: set[str]) -> str | None:
        """Why nothing can be trained on these, if that is so."""
        if not self.system:
            return "one class only" if len(labels) < 2 else None
        if not group_numbers([case.row["patient"] for case in cases]).any():
            return "one patient only"
        return None if labels else "no code"

    def _measure(self, name: str | None) -> Distances:
        design = self.design
        texts = {group: self._texts(design.used(group)) for group in design.groups}
        if name is None:
            return Distances(None, {}, {}, {group: [len(each.split()) for each in own] for group, own in texts.items()})
        encoder = named_encoder(name, self.settings.device)
        sets = {(split, each): self._texts(design.taken(each, split)) for split in SHARES for each in design.cohorts}
        vectors = dict(zip(sets, embed_sets(encoder, list(sets.values())), strict=True))
        between = {
            trained: {tested: mcd(vectors["train", trained], vectors["test", tested]) for tested in design.cohorts}
            for trained in design.cohorts
        }
        within = {
            split: {each: mcd(vectors[split, each]) for each in design.cohorts if len(sets[split, each]) > 1}
            for split in SHARES
        }
        lengths = {group: token_lengths(encoder, own) for group, own in texts.items()}
        return Distances(encoder.name, between, within, lengths)

    def _texts(self, rows: list[int]) -> list[str]:
        return list(dict.fromkeys(self.design.cases[row].text for row in rows))

    def _checkpoint(self, name: str, run: object) -> Checkpoint:
        digest = hashlib.sha256(json.dumps([self._digest, run]).encode()).hexdigest()
        return Checkpoint(self.out / "progress" / f"{name}.safetensors", digest)

    @cached_property
    def _recipe(self) -> list[object]:
        """All that decides a model but its rows."""
        return [recipe_of(self.settings), self.system and self.system.fingerprint]

    @cached_property
    def _digest(self) -> str:
        digest = hashlib.sha256(json.dumps([version("crossward"), self.design.rows]).encode())
        for case in self.design.cases:
            digest.update(json.dumps(case.row).encode())
        return digest.hexdigest()


def _kept(checkpoint: Checkpoint, measure: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    if saved := checkpoint.load():
        return saved.facts
    checkpoint.save(facts := measure())
    return facts
