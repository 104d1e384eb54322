"""Many stretches of text as columns, each stretch with an owner such as a candidate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossward.coding.text.document import WeightedSpan
from crossward.coding.text.ragged import IndexArray, members, owners, segment_rank


@dataclass(frozen=True, slots=True)
class SpanArray:
    """In order of their `owner`."""

    owner: IndexArray
    start: IndexArray
    end: IndexArray
    weight: NDArray[np.float64]

    @staticmethod
    def of(lists: Sequence[Sequence[WeightedSpan]]) -> "SpanArray":
        start, end, weight = np.array([value for each in lists for row in each for value in row]).reshape(-1, 3).T
        return SpanArray(owners(lists), start.astype(np.intp), end.astype(np.intp), weight)

    @staticmethod
    def joined(parts: Sequence["SpanArray"]) -> "SpanArray":
        columns = zip(*((part.owner, part.start, part.end, part.weight) for part in parts), strict=True)
        whole = SpanArray(*map(np.concatenate, columns))
        return whole[np.argsort(whole.owner, kind="stable")]

    def __len__(self) -> int:
        return len(self.owner)

    def __getitem__(self, rows: NDArray[Any]) -> "SpanArray":
        return SpanArray(self.owner[rows], self.start[rows], self.end[rows], self.weight[rows])

    def lists(self, size: int) -> list[list[WeightedSpan]]:
        """The stretches of each of `size` owners."""
        rows = list(map(WeightedSpan, self.start.tolist(), self.end.tolist(), self.weight.tolist()))
        return [rows[first:last] for first, last in pairwise(np.searchsorted(self.owner, np.arange(size + 1)).tolist())]

    def first(self, count: int) -> "SpanArray":
        """So many of each owner's."""
        return self[np.flatnonzero(segment_rank(self.owner) < count)]

    def taken(self, wanted: IndexArray) -> "SpanArray":
        """Those of each wanted owner, now owned by its place in `wanted`. An owner of -1 has none."""
        owner, rows = members(self.owner, wanted)
        return replace(self[rows], owner=owner)

    def overlaps(self, others: "SpanArray") -> tuple[IndexArray, IndexArray]:
        """The pairs of one of these and one of the `others` that have the same owner and overlap."""
        one, other = members(others.owner, self.owner)
        pairs = np.flatnonzero((self.start[one] < others.end[other]) & (others.start[other] < self.end[one]))
        return one[pairs], other[pairs]

    def meet(self, others: "SpanArray") -> NDArray[np.bool_]:
        """Whether each overlaps one of its owner's `others`."""
        return np.bincount(self.overlaps(others)[0], minlength=len(self)) > 0
