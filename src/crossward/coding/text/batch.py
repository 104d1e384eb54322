"""Several notes laid end to end, so that one array operation serves them all."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import pairwise

import numpy as np

from crossward.assertion.cues.batch_lookup import AssertionLookup, Reasons, denies
from crossward.coding.text.document import Document
from crossward.coding.text.ragged import IndexArray, owners, segment_starts


@contextmanager
def collector_paused() -> Iterator[None]:
    """For the life of a batch, whose many small objects hold no cycles.

    They live long enough to set off one search of the whole heap after another, which would take a third of the time.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Batch:
    """The `words` of all the documents, with a column for each fact about them.

    `sentence` and `clause` count on from note to note. `start` and `end` are offsets in the word's own note.
    """

    def __init__(self, documents: Sequence[Document]) -> None:
        self.documents = documents
        self.words = words = [word for document in documents for word in document.words]
        self.note = owners(document.words for document in documents)
        self.start = np.array([word.start for word in words], np.intp)
        self.end = np.array([word.end for word in words], np.intp)
        sentence = np.array([word.sentence for word in words], np.intp)
        self.sentence = np.cumsum(segment_starts(self.note) | segment_starts(sentence), dtype=np.intp)
        clause = np.array([word.clause for word in words], np.intp)
        self.clause = clause + self.note * (clause.max(initial=0) + 1)

    def __len__(self) -> int:
        return len(self.documents)

    def split(self, note: IndexArray) -> list[slice]:
        """The rows of each note, in a table that is sorted by `note`."""
        return [slice(*ends) for ends in pairwise(np.searchsorted(note, np.arange(len(self) + 1)).tolist())]

    def reasons(self, first: IndexArray, last: IndexArray) -> Reasons:
        """As `Document.assertion` gives them, for many runs of words at once."""
        note, end = self.note[first], self.end[last]
        whole, own = (self.claims.reasons(note, self.start[each], end) for each in (first, last))
        return np.where((self.clause[first] != self.clause[last]) & denies(own), own, whole)

    @cached_property
    def claims(self) -> AssertionLookup:
        return AssertionLookup([document.reading for document in self.documents])
