"""A weighted mean of the sites' arrays, taken one reply at a time."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from crossward.models.folder import Arrays

_LARGEST = 1e6  # far beyond any honest weight, and far below what could overflow a sum


def fault_in(arrays: Arrays, like: Arrays) -> str | None:
    """What is wrong with arrays that should be finite and shaped as `like`. It never quotes what was sent."""
    if arrays.keys() != like.keys():
        return "other weights than the model has"
    for name, each in arrays.items():
        if each.shape != like[name].shape or each.dtype != np.float32:
            return f"the wrong shape or type in {name}"
        if not np.abs(each).max(initial=0) <= _LARGEST:
            return f"NaN or an absurd value in {name}"
    return None


class WeightedAverage:
    def __init__(self) -> None:
        self._sums: Arrays = {}
        self._shares: Arrays = {}

    def add(self, arrays: Arrays, share_of: Callable[[str], float | NDArray[np.float32]]) -> None:
        """An array's share is one number, or one for each of its rows."""
        for name, each in arrays.items():
            share = np.asarray(share_of(name), np.float32)
            share = share.reshape(share.shape + (1,) * (each.ndim - share.ndim))
            self._sums[name] = self._sums.get(name, 0) + share * each
            self._shares[name] = self._shares.get(name, 0) + share

    def take(self) -> Arrays:
        """A row in which no site had a share is zero."""
        return {
            name: self._sums.pop(name) / np.maximum(share, np.float32(1e-9)) for name, share in self._shares.items()
        }
