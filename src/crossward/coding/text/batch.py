"""A batch of notes with their words concatenated, so that one array operation handles them all."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from crossward.assertion.cues.batch_lookup import AssertionLookup, Reasons, denies
from crossward.coding.text.document import Document
from crossward.coding.text.ragged import IndexArray, segment_ids, segment_starts


class Batch:
    """The `words` of several documents, with an array for each of their attributes.

    `note` is each word's document. `sentence` and `clause` numbers are unique across the batch. `start` and `end`
    are offsets in the word's own note.
    """

    def __init__(self, documents: Sequence[Document]) -> None:
        self.documents = documents
        self.words = words = [word for document in documents for word in document.words]
        self.note = segment_ids(document.words for document in documents)
        self.start = np.array([word.start for word in words], np.intp)
        self.end = np.array([word.end for word in words], np.intp)
        sentence = np.array([word.sentence for word in words], np.intp)
        self.sentence = np.cumsum(segment_starts(self.note) | segment_starts(sentence), dtype=np.intp)
        clause = np.array([word.clause for word in words], np.intp)
        self.clause = clause + self.note * (clause.max(initial=0) + 1)

    def __len__(self) -> int:
        return len(self.documents)

    def split(self, note: IndexArray) -> list[slice]:
        """Return each note's slice of a table whose rows are sorted by `note`."""
        return [slice(*ends) for ends in pairwise(np.searchsorted(note, np.arange(len(self) + 1)).tolist())]

    def reasons(self, first: IndexArray, last: IndexArray) -> Reasons:
        """Return the assertion reason of each run of words: `Document.assertion` for many runs at once."""
        note, end = self.note[first], self.end[last]
        whole, last_word = (self.assertions.reasons(note, self.start[opening], end) for opening in (first, last))
        return np.where((self.clause[first] != self.clause[last]) & denies(last_word), last_word, whole)

    @cached_property
    def assertions(self) -> AssertionLookup:
        """The lookup of how the notes assert any span."""
        return AssertionLookup([document.analyzed for document in self.documents])
