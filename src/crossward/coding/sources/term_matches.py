"""The official terms found in a batch of notes. This needs no training, and every source of evidence is given it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from crossward.assertion.cues.batch_lookup import denies
from crossward.coding.billing.encounter import GivenFacts
from crossward.coding.results import CareSetting
from crossward.coding.rules.coder import BuiltinCoder
from crossward.coding.rules.guidelines import GuidelineResult
from crossward.coding.terms.matcher import find_terms
from crossward.coding.text.ragged import factorize, segment_starts
from crossward.coding.text.spans import SpanArray


class TermMatches:
    """A batch of cleaned notes with their term `matches`, in groups: one for each note and code.

    In a group, asserted matches come first, and then the most probable.

    Attributes:
        spans: Each match's span, weighted by the built-in coder's probability. Its segment is its group.
        denied: Whether the note denies each match.
        clear: Whether each match is asserted, covers nearly the whole term, and has no much better match on its
            words.
        best: Each group's first match. `note` and `codes` are by group too.
        facts: What each note's row says of its encounter.
        memos: For each note, what a source has worked out from the note alone, by the source's name. Training
            keeps them between its passes over the notes. A training note that is never scored has None.
    """

    def __init__(
        self,
        texts: Sequence[str],
        builtin: BuiltinCoder,
        facts: Sequence[GivenFacts] = (),
        memos: Sequence[dict[str, Any] | None] = (),
    ) -> None:
        self.facts, self.memos = facts or [GivenFacts()] * len(texts), memos or [{} for _ in texts]
        self.texts, self.builtin, index = texts, builtin, builtin.index
        self.batch = batch = builtin.read(texts)
        found = find_terms(index, batch, index.vocabulary.fuzzy_lookup(batch.words))
        self._exact = found.compress(found["similarity"] == 1)

        strength, note = builtin.probabilities(found), batch.note[found["first"]]
        denied = denies(batch.reasons(found["first"], found["last"]))
        order = np.lexsort((-strength, note))
        group, _ = factorize((note * len(index.codes) + found["code"])[order])
        by_group = np.lexsort((denied[order], group))
        order, group = order[by_group], group[by_group]

        self.matches = matches = found.take(order)
        self.spans = SpanArray(group, batch.start[matches["first"]], batch.end[matches["last"]], strength[order])
        self.denied = denied[order]
        self.clear = (
            ~self.denied & (matches["coverage"] >= 0.75) & (matches["max_relative_quality"].astype(float) >= 0.8)
        )
        self.best = np.flatnonzero(segment_starts(group))
        self.note = note[order[self.best]]
        self.codes = [index.codes[number] for number in matches["code"][self.best].tolist()]

    @cached_property
    def guideline_results(self) -> list[GuidelineResult]:
        """The built-in coder's result for each note, as an inpatient's."""
        return self.builtin.apply_guidelines(self.batch, self._exact, CareSetting.INPATIENT)

    def clear_codes(self) -> list[list[str]]:
        """Return, for each note, the codes that have a clear match."""
        groups = np.unique(self.spans.segment[self.clear])
        codes = [self.codes[group] for group in groups.tolist()]
        return [codes[rows] for rows in self.batch.split(self.note[groups])]
