"""The learned phrases that a batch of notes holds, and what they say of each code."""

from itertools import chain

import numpy as np
from numpy.typing import NDArray

from crossward.assertion.cues.batch_lookup import denies
from crossward.coding.sources.counts import Counts
from crossward.coding.sources.phrase_mining import phrases_in
from crossward.coding.terms.vocabulary import TermVocabulary
from crossward.coding.text.batch import Batch
from crossward.coding.text.ragged import IndexArray, Vocabulary, factorize, segment_ids, segment_max, segment_starts
from crossward.coding.text.spans import SpanArray

_PLACES_KEPT = 8


class PhraseMatches:
    """A row for each phrase of a note and each code that it speaks for, in groups: one for each code in each note.

    In a group, the phrases that the note asserts come first and then those that agree most. `best` is each group's
    first. The `agreement` is the F1 of the phrase as a predictor of the code, shrunk for small counts, and the
    `standing` compares it with that of the phrase's best code.
    """

    def __init__(self, batch: Batch, lexicon: TermVocabulary, counts: Counts, codes: Vocabulary) -> None:
        phrases, note, denied, self.places = _uses(batch, lexicon, counts)
        pairs = [counts.phrases[phrase][1] for phrase in phrases]
        use, code = segment_ids(pairs), codes.of(chain.from_iterable(pairs))
        both = np.fromiter(chain.from_iterable(map(dict.values, pairs)), np.intp)
        with_phrase = np.array([counts.phrases[phrase][0] for phrase in phrases], np.intp)[use]
        distinct, inverse = np.unique(code, return_inverse=True)
        with_code = np.array([counts.codes[codes.names[each]] for each in distinct.tolist()], np.intp)[inverse]
        agreement = (2 * both - 1) / (with_phrase + with_code + 2)

        key = note[use] * len(codes.names) + code
        order = np.lexsort((-agreement, 2 * key + denied[use]))
        self.use = use[order]
        """Which of the owners of `places` holds the row's stretches."""
        self.group, self.best = np.cumsum(segment_starts(key[order])) - 1, np.flatnonzero(segment_starts(key[order]))
        self.note, self.code = note[self.use[self.best]], code[order[self.best]]
        self.denied, self.notes, self.agreement = denied[self.use], both[order], agreement[order]
        self.precision = (both / (with_phrase + 1))[order]
        self.recall = (both / np.maximum(with_code, both))[order]
        self.standing = self.agreement / segment_max(use, agreement, len(phrases))[self.use]
        self.words = np.array([phrase.count(" ") + 1 for phrase in phrases], np.intp)[self.use]

    def best_places(self) -> SpanArray:
        """Owned by the groups: where each one's best phrase is."""
        return self.places.take_segments(self.use[self.best])


def _uses(
    batch: Batch, lexicon: TermVocabulary, counts: Counts
) -> tuple[list[str], IndexArray, NDArray[np.bool_], SpanArray]:
    """Each note's distinct phrases, their note, whether it only denies them, and where it says them."""
    phrases, first, last = phrases_in(batch, lexicon)
    known = np.flatnonzero(np.fromiter(map(counts.phrases.__contains__, phrases), bool))
    phrases, first, last = [phrases[each] for each in known.tolist()], first[known], last[known]
    use, firsts = factorize(Vocabulary(phrases).of(phrases) * len(batch) + batch.note[first])
    asserted = ~denies(batch.reasons(first, last))
    denied = ~segment_max(use, asserted, len(firsts))
    shown = np.flatnonzero(asserted | denied[use])
    places = SpanArray(use, batch.start[first], batch.end[last], np.ones(len(use)))
    places = places[shown[np.argsort(use[shown], kind="stable")]].first(_PLACES_KEPT)
    return [phrases[each] for each in firsts.tolist()], batch.note[first[firsts]], denied, places
