"""Mining phrases of one to three words from note-level labels, under a rule that keeps any one patient's words out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from crossward.coding.rules.coder import BuiltinCoder
from crossward.coding.sources.possible_names import OfficialWords, capitalization
from crossward.coding.terms.vocabulary import TermVocabulary
from crossward.coding.text.batch import Batch
from crossward.coding.text.normalization import Normalizer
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

MAX_PHRASE_WORDS = 3
_MAX_CODES = 6  # kept for one phrase
_MIN_PRECISION, _MIN_LIFT = 0.08, 2.0
_WORDS_PER_SHARD = 1 << 20


@dataclass(frozen=True, slots=True)
class PhraseRule:
    """How many patients must have a phrase, or a phrase and a code, before it is stored.

    A phrase seen in one note would store that patient's whole code list, and surnames such as Wilson are ICD words.
    """

    official: int = 3
    """For a phrase made of the code system's words."""
    unofficial: float = 5
    """For any other phrase. If patients are not identified, such a phrase is never stored."""
    pair: int = 2
    """For a phrase together with a code."""


STORED = PhraseRule()
"""The rule for a model folder that stays at its site."""
SHAREABLE = PhraseRule(unofficial=float("inf"), pair=3)
"""The rule for counts that a site sends to a federation."""


def phrases_in(batch: Batch, vocabulary: TermVocabulary) -> tuple[list[str], IndexArray, IndexArray]:
    """Return every phrase in a batch, with the indices of its first and last word.

    A phrase's words are sorted, so "pain in the chest" and "chest pain" are the same phrase.
    """
    keys, indices = vocabulary.keys(batch.words), np.arange(len(batch.words))
    first, last = concatenate_ranges(
        indices, np.minimum(indices + MAX_PHRASE_WORDS, np.searchsorted(batch.clause, batch.clause, "right"))
    )
    runs = map(keys.__getitem__, map(slice, first.tolist(), (last + 1).tolist()))
    return list(map(" ".join, map(sorted, runs))), first, last


class _Shard(NamedTuple):
    """Some phrases of one length: a row of word numbers for each, and a sparse row of the notes that have it."""

    words: NDArray[np.int32]
    notes: "csr_array"


class PhraseCounter:
    """An index of which notes have which phrases and codes. It is never stored.

    Words are numbers here. A phrase is turned back into text only after it has passed a `PhraseRule`. With
    `patients=None`, notes are counted in their place, and the rule of `possible_names.py` applies too.
    """

    def __init__(
        self,
        batches: Iterable[Batch],
        labels: Sequence[Sequence[str]],
        patients: IndexArray | None,
        builtin: BuiltinCoder,
    ) -> None:
        vocabulary, self._names = (
            builtin.index.vocabulary,
            _NameFilter(builtin.normalizer) if patients is None else None,
        )
        self._words, self._codes, self._patients = Vocabulary([""]), Vocabulary(), patients
        words, starts = self._encode(batches, vocabulary)
        self._shards = [shard for length in range(1, MAX_PHRASE_WORDS + 1) for shard in _shards(words, starts, length)]
        self._official = np.array([vocabulary.is_official(word) for word in self._words.names])
        codes = self._codes.of(chain.from_iterable(labels))
        self._has_code = _incidence(segment_ids(labels), codes, (len(labels), len(self._codes)))
        if self._names:
            self._names.finish(OfficialWords(builtin.system, builtin.normalizer), self._words, self._codes)

    def counts(self, rows: IndexArray, rule: PhraseRule) -> dict[str, tuple[int, dict[str, int]]]:
        """Return, for each predictive phrase that `rule` allows, its number of notes and how many have each code.

        Only the notes in `rows` are counted.
        """
        notes = self._has_code.shape[0]
        patients = np.arange(notes) if self._patients is None else self._patients
        patient_of = _incidence(rows, patients[rows], (notes, patients.max(initial=0) + 1))
        has_code = _incidence(rows, rows, (notes, notes)) @ self._has_code
        has_diagnosis, code_of = _diagnoses(has_code, patients)
        is_counted, with_code = patient_of.sum(1), has_code.sum(0)
        unofficial = np.inf if self._patients is None else rule.unofficial
        may_pair = self._names.allowed_pairs(has_code) if self._names else None

        counts: dict[str, tuple[int, dict[str, int]]] = {}
        for words, has_phrase in self._shards:
            patient_has_phrase = _binarized(has_phrase @ patient_of)
            minimum = np.where(self._official[words].all(1), rule.official, unofficial)
            allowed = np.flatnonzero(np.diff(patient_has_phrase.indptr) >= minimum)
            shared = _binarized(has_phrase[allowed] @ has_diagnosis) @ code_of  # patients with both in one note
            both = (has_phrase[allowed] @ has_code).multiply(_binarized(shared, rule.pair)).tocoo()
            phrase, code, together = allowed[both.row], both.col, both.data
            if may_pair is not None and len(phrase):
                safe = np.all([may_pair[column, code] for column in words[phrase].T], 0)
                phrase, code, together = phrase[safe], code[safe], together[safe]
            with_phrase = has_phrase @ is_counted
            kept = _top_pairs(phrase, code, together, with_phrase[phrase], with_code[code], len(rows))
            columns = words[phrase[kept]], with_phrase[phrase[kept]], code[kept], together[kept]
            for numbers, total, number, count in zip(*(column.tolist() for column in columns), strict=True):
                spelled = " ".join(sorted(self._words.names[word] for word in numbers))
                counts.setdefault(spelled, (total, {}))[1][self._codes.names[number]] = count
        return counts

    def _encode(self, batches: Iterable[Batch], vocabulary: TermVocabulary) -> tuple[NDArray[np.int32], IndexArray]:
        """Return all the notes' word numbers, with a zero before each clause, and where each note starts."""
        words, lengths = [np.zeros(MAX_PHRASE_WORDS, np.int32)], [np.array([MAX_PHRASE_WORDS])]
        for batch in batches:
            clauses = np.flatnonzero(segment_starts(batch.clause))
            numbers = self._words.of(vocabulary.keys(batch.words))
            if self._names:
                self._names.add(batch, numbers)
            words.append(np.insert(numbers, clauses, 0).astype(np.int32))
            lengths.append(np.bincount(np.r_[batch.note, batch.note[clauses]], minlength=len(batch)))
        return np.concatenate(words), np.concatenate(lengths).cumsum()


class _NameFilter:
    """Which words may be stored with which codes, for notes without patient ids."""

    def __init__(self, normalizer: Normalizer) -> None:
        self._normalizer, self._notes_read = normalizer, 0
        self._mid_sentence: set[int] = set()
        self._lower_case: list[NDArray[np.int32]] = []

    def add(self, batch: Batch, words: IndexArray) -> None:
        """Record how a batch writes its words, which `words` numbers."""
        capitalized, mid_sentence = capitalization(batch, self._normalizer)
        self._mid_sentence.update(words[mid_sentence].tolist())
        self._lower_case.append(np.array([words, batch.note + self._notes_read], np.int32)[:, ~capitalized])
        self._notes_read += len(batch)

    def finish(self, official: OfficialWords, words: Vocabulary, codes: Vocabulary) -> None:
        """Build the matrices, once every batch has been added."""
        names = self._mid_sentence | {words.get(stem, -1) for stem in official.eponyms()} if len(codes) else set()
        word, note = np.hstack([np.zeros((2, 0), np.int32), *self._lower_case])
        ordinary, self._lower_case = ~np.isin(word, list(names)), []
        self._ordinary = _incidence(word[ordinary], note[ordinary], (len(words), self._notes_read))
        own = [[words[stem] for stem in official.of_code(code) if stem in words] for code in codes.names]
        self._own = _incidence(
            np.fromiter(chain.from_iterable(own), np.intp), segment_ids(own), (len(words), len(codes))
        )

    def allowed_pairs(self, has_code: "csr_array") -> "csr_array":
        """Return a (words, codes) matrix that is not zero where the word may be stored with the code."""
        allowed = self._own + self._ordinary @ has_code
        allowed.sort_indices()
        return allowed


def _shards(words: NDArray[np.int32], starts: IndexArray, length: int) -> Iterator[_Shard]:
    """Yield the phrases of one length that are frequent enough for any rule. Sorting by shard bounds the memory."""
    shards = min(len(words) // _WORDS_PER_SHARD + 1, 255)
    shifted = [words[offset : len(words) - length + 1 + offset] for offset in range(length)]
    total = np.sum([column.astype(np.uint8) for column in shifted], 0, np.uint8)  # the same in any order of the words
    shard_of = np.where(np.all([column > 0 for column in shifted], 0), total % shards, shards)
    for shard in range(shards):
        indices = np.flatnonzero(shard_of == shard)
        phrases = np.sort([column[indices] for column in shifted], 0)
        order = np.lexsort(phrases)
        phrases, note = phrases[:, order], (np.searchsorted(starts, indices, "right") - 1)[order]
        new = np.any([segment_starts(column) for column in phrases], 0)
        has_phrase = _incidence(np.cumsum(new) - 1, note, (new.sum(), len(starts) - 1), np.bool_)
        common = np.flatnonzero(np.diff(has_phrase.indptr) >= STORED.official)
        yield _Shard(phrases[:, new].T[common], has_phrase[common])


def _diagnoses(has_code: "csr_array", patients: IndexArray) -> tuple["csr_array", "csr_array"]:
    """Return the matrices (notes, diagnoses) and (diagnoses, codes), where a diagnosis is one patient's code."""
    (notes, codes), labels = has_code.shape, has_code.tocoo()
    keys, diagnosis = np.unique(patients[labels.row].astype(np.int64) * codes + labels.col, return_inverse=True)
    code_of = _incidence(np.arange(len(keys)), keys % max(codes, 1), (len(keys), codes))
    return _incidence(labels.row, diagnosis, (notes, len(keys))), code_of


def _top_pairs(
    phrase: IndexArray, code: IndexArray, both: IndexArray, with_phrase: IndexArray, with_code: IndexArray, notes: int
) -> IndexArray:
    """Return the indices of each phrase's best (phrase, code) pairs, among those that predict better than chance."""
    precision, prior = both / with_phrase, with_code / notes
    predictive = (precision >= _MIN_PRECISION) & (precision >= np.minimum(_MIN_LIFT * prior, (1 + prior) / 2))
    pairs = np.flatnonzero(predictive)
    pairs = pairs[np.lexsort((code[pairs], -(both / (with_phrase + with_code))[pairs], phrase[pairs]))]
    return pairs[segment_rank(phrase[pairs]) < _MAX_CODES]


def _incidence(rows: IndexArray, columns: IndexArray, shape: tuple[Any, Any], dtype: type = np.int32) -> "csr_array":
    """Return a sparse matrix with a one at each given (row, column), even if it is given several times."""
    from scipy.sparse import csr_array

    indices = rows.astype(np.int32), columns.astype(np.int32)
    return csr_array((np.ones(len(rows), bool), indices), shape).astype(dtype)


def _binarized(counts: "csr_array", minimum: int = 1) -> "csr_array":
    """Set entries of at least `minimum` to one and drop the rest, in place. A comparison would first sort every row."""
    counts.data = (counts.data >= minimum).astype(np.int32)
    counts.eliminate_zeros()
    return counts
