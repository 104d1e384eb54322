"""One site's coded notes, and which of them each part of a model may learn from."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from crossward.models.training_sites import TrainingSites, site_key
from crossward.notes.cleaning import clean
from crossward.notes.reading import Note, batched
from crossward.notes.splits import group_split, independent_groups

FOLDS = 5
TRAIN_ONLY, VALIDATION = -1, -2
"""The folds of a note that every part learns from, and of one from a validation file."""

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.15, 4000


@dataclass(frozen=True, eq=False)
class Corpus:
    """Notes in folds, each of which is set aside in turn to validate what was learned from the others.

    With `cross_fitted`, every note is in a fold and each fold has a head of its own. Otherwise the folds are a
    share of the notes, and one head learns from the rest.
    """

    texts: list[str]
    labels: list[tuple[str, ...]]
    patients: NDArray[np.intp] | None
    """A number for each note's patient, where patients are named. Notes that name none count as one patient's."""
    fold: NDArray[np.intp]
    cross_fitted: bool
    sites: TrainingSites = field(default_factory=TrainingSites)
    left_out: Sequence[NDArray[np.intp]] = ()
    """The rows of each site that is left out in turn, to see how the others' counts serve it."""

    @staticmethod
    def of(notes: Sequence[Note], validation: Sequence[Note], seed: int, *, cross_fitted: bool) -> "Corpus":
        groups = independent_groups([note.patient for note in notes], [note.text for note in notes])
        share = 1 if cross_fitted else min(_HELD_OUT_SHARE, _MOST_HELD_OUT / len(notes))
        fold = group_split(groups, [*([1 - share] * (share < 1)), *[share / FOLDS] * FOLDS], seed) - (share < 1)
        everything = [*notes, *validation]
        named = any(note.patient for note in notes)
        names = Counter(note.site for note in notes)
        sites, keys = TrainingSites.of(names), {name: site_key(name) for name in names}
        return Corpus(
            [clean(note.text).text for note in everything],
            [note.codes for note in everything],
            np.unique([note.patient for note in everything], return_inverse=True)[1] if named else None,
            np.concatenate([fold, np.full(len(validation), VALIDATION)]),
            cross_fitted,
            sites,
            [np.flatnonzero([keys[note.site] == key for note in notes]) for key in sites.left_out],
        )

    @staticmethod
    def empty(*, cross_fitted: bool) -> "Corpus":
        """A coordinator's, which builds the same model as the sites from no notes."""
        return Corpus([], [], None, np.zeros(0, np.intp), cross_fitted)

    def rows(self, fold: int) -> NDArray[np.intp]:
        return np.flatnonzero(self.fold == fold)

    def batches(self, rows: NDArray[np.intp]) -> Iterator[tuple[list[int], list[str]]]:
        """The rows and their texts, a few at a time."""
        for batch in batched(rows.tolist(), lambda row: len(self.texts[row])):
            yield batch, [self.texts[row] for row in batch]

    def trained(self, without: int | None = None) -> NDArray[np.intp]:
        """The rows that are learned from, less a fold's."""
        return np.flatnonzero((self.fold != VALIDATION) & (self.fold != without))

    @cached_property
    def trained_by_head(self) -> list[NDArray[np.intp]]:
        return [self.trained(fold) for fold in range(FOLDS)] if self.cross_fitted else [self.rows(TRAIN_ONLY)]

    @cached_property
    def validated_by_head(self) -> list[NDArray[np.intp]]:
        if len(given := self.rows(VALIDATION)):
            return [given] * len(self.trained_by_head)
        return [self.rows(fold) for fold in range(FOLDS)] if self.cross_fitted else [np.flatnonzero(self.fold >= 0)]

    @property
    def validating(self) -> NDArray[np.intp]:
        return np.unique(np.concatenate(self.validated_by_head))

    def seen_by_head(self) -> list[tuple[int, Counter[str]]]:
        """How many notes each head learns from, and how many of them have each code."""
        return [(len(rows), self.code_counts(rows)) for rows in self.trained_by_head]

    def code_counts(self, rows: NDArray[np.intp]) -> Counter[str]:
        return Counter(code for row in rows.tolist() for code in self.labels[row])
