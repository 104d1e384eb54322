"""What notes show before any training: their official terms, and the built-in coder's rulings."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from crossward.assertion.claims import denies
from crossward.coding.builtin import BuiltinCoder
from crossward.coding.conventions import Ruling
from crossward.coding.documents import Document
from crossward.coding.matching import find_terms
from crossward.coding.ragged import numbered, opens
from crossward.coding.results import Setting
from crossward.coding.stretches import Stretches


class Sightings:
    """The `matches` of a batch of notes, in groups: one for each code in each note, with its `note` and `codes`.

    In a group, the matches that the note asserts come first and then the strongest. `best` is each group's first.
    """

    def __init__(self, texts: Sequence[str], builtin: BuiltinCoder) -> None:
        self.builtin, index = builtin, builtin.index
        self.batch = batch = builtin.read(texts)
        found = find_terms(index, batch, index.lexicon.resembled(batch.words))
        self._exact = found.compress(found["likeness"] == 1)

        strength, note = builtin.probabilities(found), batch.note[found["first"]]
        denied = denies(batch.reasons(found["first"], found["last"]))
        order = np.lexsort((-strength, note))
        group, _ = numbered((note * len(index.codes) + found["code"])[order])
        by_group = np.lexsort((denied[order], group))
        order, group = order[by_group], group[by_group]

        self.matches = matches = found.take(order)
        self.stretches = Stretches(group, batch.start[matches["first"]], batch.end[matches["last"]], strength[order])
        """Of the matches, owned by their groups and weighted by the built-in coder's probability."""
        self.denied = denied[order]
        self.plain = ~self.denied & (matches["coverage"] >= 0.75) & (matches["unexplained"].astype(float) >= 0.8)
        """Whether the note asserts the term, nearly whole and with nothing fuller on its words."""
        self.best = np.flatnonzero(opens(group))
        self.note = note[order[self.best]]
        self.codes = [index.codes[number] for number in matches["code"][self.best].tolist()]

    @cached_property
    def rulings(self) -> list[Ruling]:
        return self.builtin.rule(self.batch, self._exact, Setting.INPATIENT)

    def named(self) -> list[list[str]]:
        """For each note, the codes whose official terms it plainly holds."""
        groups = np.unique(self.stretches.owner[self.plain])
        codes = [self.codes[group] for group in groups.tolist()]
        return [codes[own] for own in self.batch.split(self.note[groups])]

    @staticmethod
    def of(text: str, builtin: BuiltinCoder) -> "Sightings":
        """Of one note, which has a `document` and a `ruling`."""
        return Sightings([text], builtin)

    @property
    def document(self) -> Document:
        return self.batch.documents[0]

    @property
    def ruling(self) -> Ruling:
        return self.rulings[0]
