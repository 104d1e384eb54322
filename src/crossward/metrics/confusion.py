"""F1 as sums over rows, so that two models can be compared on the same resamples."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crossward.metrics.bootstrap import ratio, with_intervals


@dataclass(frozen=True, slots=True)
class Estimate:
    value: float
    interval: tuple[float, float] | None

    @property
    def standard_error(self) -> float:
        return (self.interval[1] - self.interval[0]) / (2 * 1.96) if self.interval else float("inf")


@dataclass(frozen=True, slots=True)
class ConfusionCounts:
    """Right, given and true labels, by row and class. One class makes micro-F1, and several macro-F1."""

    right: NDArray[np.float64]
    given: NDArray[np.float64]
    true: NDArray[np.float64]

    @staticmethod
    def of_counts(right: ArrayLike, given: ArrayLike, true: ArrayLike) -> "ConfusionCounts":
        return ConfusionCounts(*(np.asarray(each, np.float64).reshape(-1, 1) for each in (right, given, true)))

    @staticmethod
    def of_sets(given: Sequence[Set[str]], true: Sequence[Set[str]]) -> "ConfusionCounts":
        right = [len(one & other) for one, other in zip(given, true, strict=True)]
        return ConfusionCounts.of_counts(right, [*map(len, given)], [*map(len, true)])

    @staticmethod
    def of_classes(given: ArrayLike, true: ArrayLike, classes: int) -> "ConfusionCounts":
        given_classes, true_classes = (np.eye(classes)[np.asarray(each)] for each in (given, true))
        return ConfusionCounts(given_classes * true_classes, given_classes, true_classes)

    @staticmethod
    def joined(parts: Iterable["ConfusionCounts"]) -> "ConfusionCounts":
        return ConfusionCounts(
            *map(np.vstack, zip(*((each.right, each.given, each.true) for each in parts), strict=True))
        )

    def __getitem__(self, rows: NDArray[np.intp]) -> "ConfusionCounts":
        return ConfusionCounts(self.right[rows], self.given[rows], self.true[rows])

    def f1(self, weights: NDArray[np.float64] | None = None) -> NDArray[np.float64]:
        """For each row of weights, over the classes that are true anywhere."""
        weights = np.ones((1, len(self.true))) if weights is None else weights
        each = ratio(2 * weights @ self.right, weights @ (self.given + self.true))
        present = weights @ self.true > 0
        return ratio((each * present).sum(1), present.sum(1))

    def estimate(self, groups: NDArray[np.intp], less: "ConfusionCounts | None" = None) -> Estimate:
        """F1 with its 95% interval or, paired by row, its gain over another model's."""
        values, intervals = with_intervals(
            lambda weights: {"f1": self.f1(weights) - (less.f1(weights) if less else 0)}, groups
        )
        return Estimate(values["f1"] or 0.0, intervals.get("f1"))
