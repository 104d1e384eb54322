"""Lists of lists as flat arrays, in which `owner` says which list each value belongs to."""

from collections.abc import Iterable, Sized
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

IndexArray = NDArray[np.intp]


def owners(lists: Iterable[Sized]) -> IndexArray:
    """For each value of the lists laid end to end, which list it comes from."""
    lengths = np.fromiter(map(len, lists), np.intp)
    return np.repeat(np.arange(len(lengths)), lengths)


def ranges(starts: NDArray[Any], ends: NDArray[Any]) -> tuple[IndexArray, IndexArray]:
    """Several ranges end to end: which range each value comes from, and the value."""
    lengths = ends - starts
    owner = np.repeat(np.arange(len(starts)), lengths)
    return owner, np.arange(len(owner)) + (ends - np.cumsum(lengths))[owner]


def members(owner: NDArray[Any], wanted: NDArray[Any]) -> tuple[IndexArray, IndexArray]:
    """The values of each wanted owner: which of `wanted` they belong to, and their places.

    `owner` is sorted, and the owner -1 has no values.
    """
    ends = np.bincount(owner + 2, minlength=wanted.max(initial=0) + 3).cumsum()
    return ranges(ends[wanted + 1], ends[wanted + 2])


def segment_starts(owner: NDArray[Any]) -> NDArray[np.bool_]:
    """Whether each value is the first of a run with one owner."""
    first = np.ones(len(owner), bool)
    first[1:] = owner[1:] != owner[:-1]
    return first


def segment_rank(owner: NDArray[Any]) -> IndexArray:
    """Each value's place in its run."""
    places = np.arange(len(owner))
    return places - np.maximum.accumulate(places * segment_starts(owner))


def segment_max(owner: NDArray[Any], values: NDArray[Any], size: int) -> NDArray[Any]:
    """The greatest value of each of `size` owners, and at least zero."""
    greatest = np.zeros(size, values.dtype)
    np.maximum.at(greatest, owner, values)
    return greatest


def numbered(keys: NDArray[Any]) -> tuple[IndexArray, IndexArray]:
    """A number for each distinct key, in order of appearance: each value's number, and where each first appears."""
    _, firsts, number = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    return np.argsort(order)[number], firsts[order]


def segment_sum(owner: NDArray[Any], values: NDArray[Any], size: int) -> NDArray[Any]:
    """The sum of the values of each of `size` owners."""
    return np.bincount(owner, values, size)


class Vocabulary(dict[str, int]):
    """Numbers for the distinct `names`. Any other name gets the next number when it is first asked for."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.names = list(dict.fromkeys(names))
        super().__init__(zip(self.names, range(len(self.names)), strict=True))
        self._lock = Lock()

    def __missing__(self, name: str) -> int:
        with self._lock:  # a server codes on several threads
            self.names.append(name)
            return self.setdefault(name, len(self.names) - 1)

    def of(self, names: Iterable[str]) -> IndexArray:
        return np.fromiter(map(self.__getitem__, names), np.intp)
