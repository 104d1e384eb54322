"""The candidate codes of a batch of notes, gathered from all the sources of evidence."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crossward.coding.rules.coder import BuiltinCoder
from crossward.coding.sources.base import EvidenceSource, SourceInput, SourceMatches
from crossward.coding.sources.counts import Counts
from crossward.coding.sources.label_variants import LabelVariants
from crossward.coding.sources.term_matches import TermMatches
from crossward.coding.text.document import ScoreCodes
from crossward.coding.text.ragged import IndexArray, Vocabulary, factorize, segment_starts
from crossward.coding.text.spans import SpanArray

_KEY_BASE = 1 << 32  # a candidate's key is its note's index times this, plus its code's number


@dataclass(frozen=True, slots=True)
class Candidates:
    """A row for each candidate code, note by note."""

    terms: TermMatches
    note: IndexArray
    codes: list[str]
    matches: dict[str, SourceMatches]
    """What each source found, by the source's name."""
    rows: dict[str, IndexArray]
    """For each source, the row index of each candidate in its matches, or -1."""

    def __len__(self) -> int:
        return len(self.codes)

    def column(self, source: str, values: ArrayLike) -> NDArray[Any]:
        """Return each candidate's value, given one for each of a source's rows. It is 0 where there is no row."""
        return np.append(values, 0)[self.rows[source]]

    def best_spans(self, source: str) -> SpanArray:
        """Return a source's best spans, with one segment for each candidate."""
        matches = self.matches[source]
        return (matches.spans if matches.best_spans is None else matches.best_spans).take_segments(self.rows[source])


class CandidateGenerator:
    """Runs the sources in order, and merges their suggestions into one list of candidates for each note."""

    def __init__(self, builtin: BuiltinCoder, counts: Counts, sources: Sequence[EvidenceSource]) -> None:
        self._counts, self._sources, self._variants = counts, sources, LabelVariants(builtin, counts)

    def candidates(self, terms: TermMatches, attention: Iterable[ScoreCodes] | None, top: int = 0) -> Candidates:
        """Return the batch's candidates. Within a note, they are in the order in which they were first suggested."""
        numbers, keys = Vocabulary(), np.zeros(0, np.intp)
        codes: list[str] = []
        matches, source_keys = {}, {}
        for source in self._sources:
            so_far = [codes[rows] for rows in terms.batch.split(keys // _KEY_BASE)]
            found = source.find(SourceInput(terms, self._counts, self._variants, so_far, attention, top))
            matches[source.name] = found
            source_keys[source.name] = np.asarray(found.note, np.intp) * _KEY_BASE + numbers.of(found.codes)
            keys = _distinct(np.r_[keys, source_keys[source.name]])
            codes = list(map(numbers.names.__getitem__, (keys % _KEY_BASE).tolist()))
        rows = {name: _best_rows(keys, source_keys[name], found) for name, found in matches.items()}
        return Candidates(terms, keys // _KEY_BASE, codes, matches, rows)


def _distinct(keys: IndexArray) -> IndexArray:
    """Return the distinct keys, note by note, in order of first appearance."""
    distinct = keys[factorize(keys)[1]]
    return distinct[np.argsort(distinct // _KEY_BASE, kind="stable")]


def _best_rows(keys: IndexArray, row_keys: IndexArray, matches: SourceMatches) -> IndexArray:
    """Return, for each key, the source's preferred row with that key, or -1."""
    rows = matches.preference
    if rows is None:
        strength = np.zeros(len(row_keys)) if matches.strength is None else np.asarray(matches.strength, float)
        rows = np.argsort(-strength, kind="stable")
    rows = rows[np.argsort(row_keys[rows], kind="stable")]
    rows = rows[segment_starts(row_keys[rows])]
    position = np.searchsorted(row_keys[rows], keys)
    return np.where(np.r_[row_keys[rows], -1][position] == keys, np.r_[rows, -1][position], -1)
