"""Ragged arrays: a list of lists held as one flat array, with a `segment` array that gives each value's list.

For [[a, b], [], [c]], the values are [a, b, c] and the segments are [0, 0, 2].
"""

from collections.abc import Iterable, Sized
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

IndexArray = NDArray[np.intp]


def segment_ids(lists: Iterable[Sized]) -> IndexArray:
    """Return the segment of each value, when the lists are concatenated."""
    lengths = np.fromiter(map(len, lists), np.intp)
    return np.repeat(np.arange(len(lengths)), lengths)


def concatenate_ranges(starts: NDArray[Any], ends: NDArray[Any]) -> tuple[IndexArray, IndexArray]:
    """Return (segment, value) for the concatenation of `range(start, end)` over all starts and ends."""
    lengths = ends - starts
    segment = np.repeat(np.arange(len(starts)), lengths)
    return segment, np.arange(len(segment)) + (ends - np.cumsum(lengths))[segment]


def segment_rows(segment: NDArray[Any], wanted: NDArray[Any]) -> tuple[IndexArray, IndexArray]:
    """Return (index into `wanted`, row) for every row of each wanted segment.

    `segment` must be sorted. A wanted segment of -1 has no rows.
    """
    ends = np.bincount(segment + 2, minlength=wanted.max(initial=0) + 3).cumsum()
    return concatenate_ranges(ends[wanted + 1], ends[wanted + 2])


def segment_starts(segment: NDArray[Any]) -> NDArray[np.bool_]:
    """Return whether each value is the first of a run of equal segments."""
    first = np.ones(len(segment), bool)
    first[1:] = segment[1:] != segment[:-1]
    return first


def segment_rank(segment: NDArray[Any]) -> IndexArray:
    """Return each value's position in its run, from 0."""
    indices = np.arange(len(segment))
    return indices - np.maximum.accumulate(indices * segment_starts(segment))


def segment_max(segment: NDArray[Any], values: NDArray[Any], size: int) -> NDArray[Any]:
    """Return the maximum of each of `size` segments, or zero if that is greater."""
    greatest = np.zeros(size, values.dtype)
    np.maximum.at(greatest, segment, values)
    return greatest


def factorize(keys: NDArray[Any]) -> tuple[IndexArray, IndexArray]:
    """Number the distinct keys in order of appearance. Return each key's number, and each number's first row."""
    _, firsts, number = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    return np.argsort(order)[number], firsts[order]


def segment_sum(segment: NDArray[Any], values: NDArray[Any], size: int) -> NDArray[Any]:
    """Return the sum of each of `size` segments."""
    return np.bincount(segment, values, size)


class Vocabulary(dict[str, int]):
    """A mapping from strings to consecutive numbers, with the reverse in `names`. It grows on a new string."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.names = list(dict.fromkeys(names))
        super().__init__(zip(self.names, range(len(self.names)), strict=True))
        self._lock = Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary, (self.names,)

    def __missing__(self, name: str) -> int:
        with self._lock:  # a server codes on several threads
            self.names.append(name)
            return self.setdefault(name, len(self.names) - 1)

    def of(self, names: Iterable[str]) -> IndexArray:
        """Return the number of each string."""
        return np.fromiter(map(self.__getitem__, names), np.intp)
