"""Many weighted spans as arrays, grouped into segments such as one for each candidate code."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossward.coding.scored_codes import WeightedSpan
from crossward.coding.text.ragged import IndexArray, segment_ids, segment_rank, segment_rows


@dataclass(frozen=True, slots=True)
class SpanArray:
    """Weighted spans as columns, sorted by `segment`."""

    segment: IndexArray
    start: IndexArray
    end: IndexArray
    weight: NDArray[np.float64]

    @staticmethod
    def of(lists: Sequence[Sequence[WeightedSpan]]) -> "SpanArray":
        """Return an array with one segment for each list of spans."""
        start, end, weight = np.array([value for spans in lists for row in spans for value in row]).reshape(-1, 3).T
        return SpanArray(segment_ids(lists), start.astype(np.intp), end.astype(np.intp), weight)

    @staticmethod
    def concatenate(parts: Sequence["SpanArray"]) -> "SpanArray":
        """Return the spans of all the parts. Within a segment, they keep the order of the parts."""
        columns = zip(*((part.segment, part.start, part.end, part.weight) for part in parts), strict=True)
        whole = SpanArray(*map(np.concatenate, columns))
        return whole[np.argsort(whole.segment, kind="stable")]

    def __len__(self) -> int:
        return len(self.segment)

    def __getitem__(self, rows: NDArray[Any]) -> "SpanArray":
        return SpanArray(self.segment[rows], self.start[rows], self.end[rows], self.weight[rows])

    def to_lists(self, size: int) -> list[list[WeightedSpan]]:
        """Return a list of spans for each of `size` segments."""
        rows = list(map(WeightedSpan, self.start.tolist(), self.end.tolist(), self.weight.tolist()))
        return [
            rows[first:last] for first, last in pairwise(np.searchsorted(self.segment, np.arange(size + 1)).tolist())
        ]

    def first(self, count: int) -> "SpanArray":
        """Return the first `count` spans of each segment."""
        return self[np.flatnonzero(segment_rank(self.segment) < count)]

    def take_segments(self, wanted: IndexArray) -> "SpanArray":
        """Return the wanted segments, renumbered by their position in `wanted`. A segment of -1 is empty."""
        segment, rows = segment_rows(self.segment, wanted)
        return replace(self[rows], segment=segment)

    def overlaps(self, others: "SpanArray") -> tuple[IndexArray, IndexArray]:
        """Return (row here, row in `others`) for each pair of spans that overlap in the same segment."""
        one, other = segment_rows(others.segment, self.segment)
        pairs = np.flatnonzero((self.start[one] < others.end[other]) & (others.start[other] < self.end[one]))
        return one[pairs], other[pairs]

    def overlaps_any(self, others: "SpanArray") -> NDArray[np.bool_]:
        """Return whether each span overlaps one of `others` in the same segment."""
        return np.bincount(self.overlaps(others)[0], minlength=len(self)) > 0
