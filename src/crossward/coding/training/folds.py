"""A site's coded notes, divided into folds for cross-validation."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from crossward.coding.billing.columns import given_facts
from crossward.coding.billing.encounter import GivenFacts
from crossward.coding.ranking.scorer import FOLDS
from crossward.models.training_sites import TrainingSites, site_key
from crossward.notes.cleaning import clean
from crossward.notes.reading import Note, batched
from crossward.notes.splits import group_split, independent_groups

TRAIN_ONLY, VALIDATION = -1, -2
"""The fold numbers of a note that is never held out, and of a note from a validation file."""

MAX_SCORED_NOTES = 5000
"""The scorer learns from every note up to this many. With more, a sample of them is enough."""

_HELD_OUT_SHARE, _MAX_HELD_OUT = 0.15, 4000


@dataclass(frozen=True, eq=False)
class Corpus:
    """Cleaned notes with their labels and folds.

    With `cross_fitted`, every training note is in a fold, and each fold has its own attention head. Otherwise the
    folds hold only a share of the notes, and one head is trained on the rest.
    """

    texts: list[str]
    labels: list[tuple[str, ...]]
    patients: NDArray[np.intp] | None
    """A number for each note's patient, if patients are identified. Notes without an id count as one patient's."""
    fold: NDArray[np.intp]
    cross_fitted: bool
    sites: TrainingSites = field(default_factory=TrainingSites)
    left_out: Sequence[NDArray[np.intp]] = ()
    """The rows of each site that is left out in turn, for leave-one-site-out validation."""
    facts: Sequence[GivenFacts] = ()
    """What each note's row says of its encounter."""
    principals: Sequence[tuple[str, ...]] = ()
    """Each note's principal diagnosis, as `Note.principal` has it."""
    groups: NDArray[np.intp] = field(default_factory=lambda: np.zeros(0, np.intp))
    """For each training note, the group that a split keeps together: a patient's notes, and copies of a note."""

    @staticmethod
    def of(notes: Sequence[Note], validation: Sequence[Note], seed: int, *, cross_fitted: bool) -> "Corpus":
        """Return the corpus of these notes. A patient's notes, and copies of a note, stay in one fold."""
        groups = independent_groups([note.patient for note in notes], [note.text for note in notes])
        share = 1 if cross_fitted else min(_HELD_OUT_SHARE, _MAX_HELD_OUT / len(notes))
        fold = group_split(groups, [*([1 - share] * (share < 1)), *[share / FOLDS] * FOLDS], seed) - (share < 1)
        all_notes = [*notes, *validation]
        has_patients = any(note.patient for note in notes)
        names = Counter(note.site for note in notes)
        sites = TrainingSites.of(names)
        keys = {name: site_key(name) for name in names if sites.notes}
        return Corpus(
            [clean(note.text).text for note in all_notes],
            [note.codes for note in all_notes],
            np.unique([note.patient for note in all_notes], return_inverse=True)[1] if has_patients else None,
            np.concatenate([fold, np.full(len(validation), VALIDATION)]),
            cross_fitted,
            sites,
            [np.flatnonzero([keys[note.site] == key for note in notes]) for key in sites.left_out],
            [given_facts(note, None) for note in all_notes],
            [note.principal for note in all_notes],
            groups,
        )

    def with_every_note_in_a_fold(self, seed: int) -> "Corpus":
        """Return a cross-fitted corpus of the same notes, in which those that have a fold keep it."""
        fold, rest = self.fold.copy(), self.rows(TRAIN_ONLY)
        fold[rest] = group_split(self.groups[rest], [1 / FOLDS] * FOLDS, seed)
        return replace(self, fold=fold, cross_fitted=True)

    @staticmethod
    def empty(*, cross_fitted: bool) -> "Corpus":
        """Return a corpus without notes, from which a coordinator builds a model of the same shape as the sites'."""
        return Corpus([], [], None, np.zeros(0, np.intp), cross_fitted)

    def rows(self, fold: int) -> NDArray[np.intp]:
        """Return the rows of a fold."""
        return np.flatnonzero(self.fold == fold)

    def batches(self, rows: NDArray[np.intp]) -> Iterator[tuple[list[int], list[str]]]:
        """Yield the rows and their texts in batches."""
        for batch in batched(rows.tolist(), lambda row: len(self.texts[row])):
            yield batch, [self.texts[row] for row in batch]

    def trained(self, without: int | None = None) -> NDArray[np.intp]:
        """Return the rows of the training notes, except those of the fold `without`."""
        return np.flatnonzero((self.fold != VALIDATION) & (self.fold != without))

    @cached_property
    def trained_by_head(self) -> list[NDArray[np.intp]]:
        """The rows that each attention head is trained on."""
        return [self.trained(fold) for fold in range(FOLDS)] if self.cross_fitted else [self.rows(TRAIN_ONLY)]

    @cached_property
    def validated_by_head(self) -> list[NDArray[np.intp]]:
        """The rows that each attention head is validated on."""
        if len(given := self.rows(VALIDATION)):
            return [given] * len(self.trained_by_head)
        return [self.rows(fold) for fold in range(FOLDS)] if self.cross_fitted else [np.flatnonzero(self.fold >= 0)]

    @property
    def validating(self) -> NDArray[np.intp]:
        """The rows that any head is validated on."""
        return np.unique(np.concatenate(self.validated_by_head))

    @property
    def validating_groups(self) -> NDArray[np.intp]:
        """For each validation row, the group that a bootstrap draws it with: its patient, if that is known."""
        return self.validating if self.patients is None else self.patients[self.validating]

    def seen_by_head(self) -> list[tuple[int, Counter[str]]]:
        """Return, for each head, its number of training notes and how many of them have each code."""
        return [(len(rows), self.code_counts(rows)) for rows in self.trained_by_head]

    def code_counts(self, rows: NDArray[np.intp]) -> Counter[str]:
        """Return how many of these rows have each code."""
        return Counter(code for row in rows.tolist() for code in self.labels[row])
