"""Federated averaging (FedAvg) of the sites' arrays."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from crossward.models.folder import Arrays


class WeightedAverage:
    """A running weighted average of named arrays, so that only one site's reply is in memory at a time."""

    def __init__(self) -> None:
        self._sums: Arrays = {}
        self._total_weights: Arrays = {}

    def add(self, arrays: Arrays, weight_of: Callable[[str], float | NDArray[np.float32]]) -> None:
        """Add one site's arrays.

        Args:
            arrays: The site's arrays, by name.
            weight_of: Returns the site's weight for an array's name: one number, or one for each row of the array.
        """
        for name, array in arrays.items():
            weight = np.asarray(weight_of(name), np.float32)
            weight = weight.reshape(weight.shape + (1,) * (array.ndim - weight.ndim))
            self._sums[name] = self._sums.get(name, 0) + weight * array
            self._total_weights[name] = self._total_weights.get(name, 0) + weight

    def result(self) -> Arrays:
        """The averages. A row whose total weight is zero is zero. It frees the sums, so call it only once."""
        return {
            name: self._sums.pop(name) / np.maximum(weight, np.float32(1e-9))
            for name, weight in self._total_weights.items()
        }
