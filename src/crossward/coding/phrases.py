"""Phrases of one to three words, learned from note-level labels, under a rule that keeps patients out of them."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from crossward.coding.lexicon import Lexicon
from crossward.coding.words import Word

if TYPE_CHECKING:
    from scipy.sparse import csr_array

LONGEST = 3
_MOST_CODES = 6  # kept for one phrase
_LEAST_PRECISION, _LEAST_LIFT = 0.08, 2.0
_PHRASES_AT_ONCE = 20_000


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


def phrases_in(words: Sequence[Word], lexicon: Lexicon) -> Iterator[tuple[str, int, int]]:
    """(phrase, first word, last word). The words are sorted, so "pain in the chest" is "chest pain"."""
    keys = [lexicon.key(word.stem, word.written) for word in words]
    for first, word in enumerate(words):
        for last in range(first, min(first + LONGEST, len(words))):
            if words[last].clause != word.clause:
                break
            yield " ".join(sorted(keys[first : last + 1])), first, last


class PhraseCounter:
    """Which notes have which phrases and codes. It lives in memory only: what it `counts` obeys a rule."""

    def __init__(
        self,
        notes: Iterable[Iterable[str]],
        labels: Sequence[Sequence[str]],
        patients: NDArray[np.intp] | None,
        lexicon: Lexicon,
    ) -> None:
        phrases, has_phrase = _incidence(notes)
        common = np.flatnonzero(has_phrase.sum(0) >= STORED.official)
        self._phrases, self._has_phrase = [phrases[each] for each in common.tolist()], has_phrase[:, common]
        self._codes, self._has_code = _incidence(labels)
        self._patients = patients
        self._official = np.array([all(map(lexicon.is_official, each.split())) for each in self._phrases], bool)

    def counts(self, rows: NDArray[np.intp], rule: PhraseRule) -> dict[str, tuple[int, dict[str, int]]]:
        """For each phrase that says something of a code: the notes that have it, and how many of them have the code."""
        has_phrase, has_code = self._has_phrase[rows], self._has_code[rows]
        patient_has_phrase, patient_has_code = (self._by_patient(each, rows) for each in (has_phrase, has_code))
        least = np.where(self._official, rule.official, np.inf if self._patients is None else rule.unofficial)
        allowed = np.flatnonzero(patient_has_phrase.sum(0) >= least)
        with_phrase, with_code = has_phrase.sum(0), has_code.sum(0)
        by_phrase, patients_by_phrase = has_phrase.T.tocsr(), patient_has_phrase.T.tocsr()

        counts: dict[str, tuple[int, dict[str, int]]] = {}
        for start in range(0, len(allowed), _PHRASES_AT_ONCE):
            block = allowed[start : start + _PHRASES_AT_ONCE]
            both = (
                (by_phrase[block] @ has_code)
                .multiply(patients_by_phrase[block] @ patient_has_code >= rule.pair)
                .tocoo()
            )
            phrase, code, pair = block[both.row], both.col, both.data
            precision, prior = pair / with_phrase[phrase], with_code[code] / len(rows)
            telling = (precision >= _LEAST_PRECISION) & (precision >= np.minimum(_LEAST_LIFT * prior, (1 + prior) / 2))
            agreement = pair / (with_phrase[phrase] + with_code[code])
            order = np.lexsort((code, -agreement, phrase))
            order = order[telling[order]]
            order = order[np.arange(len(order)) - np.searchsorted(phrase[order], phrase[order]) < _MOST_CODES]
            for one, other, count in zip(
                phrase[order].tolist(), code[order].tolist(), pair[order].tolist(), strict=True
            ):
                counts.setdefault(self._phrases[one], (int(with_phrase[one]), {}))[1][self._codes[other]] = count
        return counts

    def _by_patient(self, has: "csr_array", rows: NDArray[np.intp]) -> "csr_array":
        from scipy.sparse import csr_array

        if self._patients is None:
            return has
        shape = int(self._patients.max()) + 1, len(rows)
        owns = csr_array((np.ones(len(rows), np.int32), (self._patients[rows], np.arange(len(rows)))), shape)
        return (owns @ has > 0).astype(np.int32)


def _incidence(notes: Iterable[Iterable[str]]) -> tuple[list[str], Any]:
    """The distinct names, and a sparse (notes, names) matrix of which note has which."""
    from scipy.sparse import csr_array

    numbers: dict[str, int] = {}
    columns, ends = array("i"), [0]
    for names in notes:
        columns.extend({numbers.setdefault(name, len(numbers)) for name in names})
        ends.append(len(columns))
    return list(numbers), csr_array((np.ones(len(columns), np.int32), columns, ends), (len(ends) - 1, len(numbers)))
