"""Phrases of one to three words, learned from note-level labels, under a rule that keeps patients out of them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crossward.coding.terms.vocabulary import TermVocabulary
from crossward.coding.text.batch import Batch
from crossward.coding.text.ragged import (
    IndexArray,
    Vocabulary,
    concatenate_ranges,
    segment_ids,
    segment_rank,
    segment_starts,
)

if TYPE_CHECKING:
    from scipy.sparse import csr_array

LONGEST = 3
_MOST_CODES = 6  # kept for one phrase
_LEAST_PRECISION, _LEAST_LIFT = 0.08, 2.0
_WORDS_A_SHELF = 1 << 20


@dataclass(frozen=True, slots=True)
class PhraseRule:
    """How many patients must have a phrase, or a phrase and a code, before it is stored.

    A phrase seen in one note would store that patient's whole code list, and surnames such as Wilson are ICD words.
    """

    official: int = 3
    """For a phrase made of the code system's words."""
    unofficial: float = 5
    """For any other. Where patients are not named, no number of notes is enough."""
    pair: int = 2


STORED = PhraseRule()
SHAREABLE = PhraseRule(unofficial=float("inf"), pair=3)


def phrases_in(batch: Batch, lexicon: TermVocabulary) -> tuple[list[str], IndexArray, IndexArray]:
    """Each phrase, its first word and its last. The words are sorted, so "pain in the chest" is "chest pain"."""
    keys, places = lexicon.keys(batch.words), np.arange(len(batch.words))
    first, last = concatenate_ranges(
        places, np.minimum(places + LONGEST, np.searchsorted(batch.clause, batch.clause, "right"))
    )
    runs = map(keys.__getitem__, map(slice, first.tolist(), (last + 1).tolist()))
    return list(map(" ".join, map(sorted, runs))), first, last


class _Shelf(NamedTuple):
    """Some phrases of one length: a row of word numbers for each, and a row of the notes that have it."""

    words: NDArray[np.int32]
    notes: "csr_array"


class PhraseCounter:
    """Which notes have which phrases and codes. It lives in memory only: what it `counts` obeys a rule.

    Words are numbers here, and a phrase is spelled out only once it has passed the rule.
    """

    def __init__(
        self,
        batches: Iterable[Batch],
        labels: Sequence[Sequence[str]],
        patients: IndexArray | None,
        lexicon: TermVocabulary,
    ) -> None:
        self._words, self._codes, self._patients = Vocabulary([""]), Vocabulary(), patients
        words, starts = self._numbered(batches, lexicon)
        self._shelves = [shelf for length in range(1, LONGEST + 1) for shelf in _shelves(words, starts, length)]
        self._official = np.array([lexicon.is_official(word) for word in self._words.names])
        codes = self._codes.of(chain.from_iterable(labels))
        self._has_code = _incidence(segment_ids(labels), codes, (len(labels), len(self._codes)))

    def counts(self, rows: IndexArray, rule: PhraseRule) -> dict[str, tuple[int, dict[str, int]]]:
        """For each phrase that says something of a code: the notes that have it, and how many of them have the code."""
        notes = self._has_code.shape[0]
        patients = np.arange(notes) if self._patients is None else self._patients
        owns = _incidence(rows, patients[rows], (notes, patients.max(initial=0) + 1))
        has_code = _incidence(rows, rows, (notes, notes)) @ self._has_code
        has_diagnosis, code_of = _diagnoses(has_code, patients)
        is_counted, with_code = owns.sum(1), has_code.sum(0)
        unofficial = np.inf if self._patients is None else rule.unofficial

        counts: dict[str, tuple[int, dict[str, int]]] = {}
        for words, has_phrase in self._shelves:
            patient_has_phrase = _flattened(has_phrase @ owns)
            least = np.where(self._official[words].all(1), rule.official, unofficial)
            allowed = np.flatnonzero(np.diff(patient_has_phrase.indptr) >= least)
            shared = _flattened(has_phrase[allowed] @ has_diagnosis) @ code_of  # patients with both in one note
            both = (has_phrase[allowed] @ has_code).multiply(_flattened(shared, rule.pair)).tocoo()
            phrase, code, with_phrase = allowed[both.row], both.col, has_phrase @ is_counted
            kept = _most_telling(phrase, code, both.data, with_phrase[phrase], with_code[code], len(rows))
            columns = words[phrase[kept]], with_phrase[phrase[kept]], code[kept], both.data[kept]
            for numbers, total, number, count in zip(*(each.tolist() for each in columns), strict=True):
                spelled = " ".join(sorted(self._words.names[each] for each in numbers))
                counts.setdefault(spelled, (total, {}))[1][self._codes.names[number]] = count
        return counts

    def _numbered(self, batches: Iterable[Batch], lexicon: TermVocabulary) -> tuple[NDArray[np.int32], IndexArray]:
        """All the notes' words, with a zero before each clause, and where each note starts among them."""
        words, lengths = [np.zeros(LONGEST, np.int32)], [np.array([LONGEST])]
        for batch in batches:
            clauses = np.flatnonzero(segment_starts(batch.clause))
            words.append(np.insert(self._words.of(lexicon.keys(batch.words)), clauses, 0).astype(np.int32))
            lengths.append(np.bincount(np.r_[batch.note, batch.note[clauses]], minlength=len(batch)))
        return np.concatenate(words), np.concatenate(lengths).cumsum()


def _shelves(words: NDArray[np.int32], starts: IndexArray, length: int) -> Iterator[_Shelf]:
    """The phrases that enough notes have for any rule. They are sorted a shelf at a time, to bound the memory."""
    shelves = min(len(words) // _WORDS_A_SHELF + 1, 255)
    shifted = [words[offset : len(words) - length + 1 + offset] for offset in range(length)]
    total = np.sum([each.astype(np.uint8) for each in shifted], 0, np.uint8)  # the same in any order of the words
    shelf_of = np.where(np.all([each > 0 for each in shifted], 0), total % shelves, shelves)
    for shelf in range(shelves):
        places = np.flatnonzero(shelf_of == shelf)
        phrases = np.sort([each[places] for each in shifted], 0)
        order = np.lexsort(phrases)
        phrases, note = phrases[:, order], (np.searchsorted(starts, places, "right") - 1)[order]
        new = np.any([segment_starts(each) for each in phrases], 0)
        has_phrase = _incidence(np.cumsum(new) - 1, note, (new.sum(), len(starts) - 1), np.bool_)
        common = np.flatnonzero(np.diff(has_phrase.indptr) >= STORED.official)
        yield _Shelf(phrases[:, new].T[common], has_phrase[common])


def _diagnoses(has_code: "csr_array", patients: IndexArray) -> tuple["csr_array", "csr_array"]:
    """A diagnosis is one patient's code. This gives which notes have each, and which code each is."""
    (notes, codes), labels = has_code.shape, has_code.tocoo()
    keys, diagnosis = np.unique(patients[labels.row].astype(np.int64) * codes + labels.col, return_inverse=True)
    code_of = _incidence(np.arange(len(keys)), keys % max(codes, 1), (len(keys), codes))
    return _incidence(labels.row, diagnosis, (notes, len(keys))), code_of


def _most_telling(
    phrase: IndexArray, code: IndexArray, both: IndexArray, with_phrase: IndexArray, with_code: IndexArray, notes: int
) -> IndexArray:
    """Of these pairs, the few for each phrase whose code it predicts best, and better than chance."""
    precision, prior = both / with_phrase, with_code / notes
    telling = (precision >= _LEAST_PRECISION) & (precision >= np.minimum(_LEAST_LIFT * prior, (1 + prior) / 2))
    pairs = np.flatnonzero(telling)
    pairs = pairs[np.lexsort((code[pairs], -(both / (with_phrase + with_code))[pairs], phrase[pairs]))]
    return pairs[segment_rank(phrase[pairs]) < _MOST_CODES]


def _incidence(rows: IndexArray, columns: IndexArray, shape: tuple[Any, Any], dtype: type = np.int32) -> "csr_array":
    """A sparse matrix with a one at each (row, column), however often that is given."""
    from scipy.sparse import csr_array

    places = rows.astype(np.int32), columns.astype(np.int32)
    return csr_array((np.ones(len(rows), bool), places), shape).astype(dtype)


def _flattened(counts: "csr_array", least: int = 1) -> "csr_array":
    """The matrix, changed to have a one wherever it had `least` or more. A comparison would first sort every row."""
    counts.data = (counts.data >= least).astype(np.int32)
    counts.eliminate_zeros()
    return counts
