"""What notes show before any training: their official terms, and the built-in coder's rulings."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from crossward.assertion.cues.batch_lookup import denies
from crossward.coding.results import CareSetting
from crossward.coding.rules.coder import BuiltinCoder
from crossward.coding.rules.guidelines import GuidelineResult
from crossward.coding.terms.matcher import find_terms
from crossward.coding.text.ragged import factorize, segment_starts
from crossward.coding.text.spans import SpanArray


class TermMatches:
    """The `matches` of a batch of notes, in groups: one for each code in each note, with its `note` and `codes`.

    In a group, the matches that the note asserts come first and then the strongest. `best` is each group's first.
    """

    def __init__(self, texts: Sequence[str], builtin: BuiltinCoder) -> None:
        self.builtin, index = builtin, builtin.index
        self.batch = batch = builtin.read(texts)
        found = find_terms(index, batch, index.lexicon.fuzzy_lookup(batch.words))
        self._exact = found.compress(found["similarity"] == 1)

        strength, note = builtin.probabilities(found), batch.note[found["first"]]
        denied = denies(batch.reasons(found["first"], found["last"]))
        order = np.lexsort((-strength, note))
        group, _ = factorize((note * len(index.codes) + found["code"])[order])
        by_group = np.lexsort((denied[order], group))
        order, group = order[by_group], group[by_group]

        self.matches = matches = found.take(order)
        self.spans = SpanArray(group, batch.start[matches["first"]], batch.end[matches["last"]], strength[order])
        """Of the matches, owned by their groups and weighted by the built-in coder's probability."""
        self.denied = denied[order]
        self.plain = (
            ~self.denied & (matches["coverage"] >= 0.75) & (matches["max_relative_quality"].astype(float) >= 0.8)
        )
        """Whether the note asserts the term, nearly whole and with nothing fuller on its words."""
        self.best = np.flatnonzero(segment_starts(group))
        self.note = note[order[self.best]]
        self.codes = [index.codes[number] for number in matches["code"][self.best].tolist()]

    @cached_property
    def guideline_results(self) -> list[GuidelineResult]:
        return self.builtin.apply_guidelines(self.batch, self._exact, CareSetting.INPATIENT)

    def named(self) -> list[list[str]]:
        """For each note, the codes whose official terms it plainly holds."""
        groups = np.unique(self.spans.segment[self.plain])
        codes = [self.codes[group] for group in groups.tolist()]
        return [codes[own] for own in self.batch.split(self.note[groups])]
