"""F1 computed from per-row counts, so that two models can be compared on the same bootstrap resamples."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crossward.metrics.bootstrap import ratio, with_intervals


@dataclass(frozen=True, slots=True)
class Estimate:
    """A value with its 95% confidence interval, which is None when there are too few groups to resample."""

    value: float
    interval: tuple[float, float] | None

    @property
    def standard_error(self) -> float:
        """The standard error that the interval implies, or infinity without one."""
        return (self.interval[1] - self.interval[0]) / (2 * 1.96) if self.interval else float("inf")


@dataclass(frozen=True, slots=True)
class ConfusionCounts:
    """Counts of true positives, predicted labels and true labels, each of shape (rows, classes).

    With a single class, `f1` is the micro-F1. With several it is the macro-F1.
    """

    right: NDArray[np.float64]
    given: NDArray[np.float64]
    true: NDArray[np.float64]

    @staticmethod
    def of_counts(true_positives: ArrayLike, predicted: ArrayLike, true: ArrayLike) -> "ConfusionCounts":
        """Build single-class counts from three counts for each row."""
        return ConfusionCounts(
            *(np.asarray(counts, np.float64).reshape(-1, 1) for counts in (true_positives, predicted, true))
        )

    @staticmethod
    def of_sets(predicted: Sequence[Set[str]], true: Sequence[Set[str]]) -> "ConfusionCounts":
        """Build single-class counts from each row's predicted and true sets of codes."""
        true_positives = [len(one & other) for one, other in zip(predicted, true, strict=True)]
        return ConfusionCounts.of_counts(true_positives, [*map(len, predicted)], [*map(len, true)])

    @staticmethod
    def of_classes(predicted: ArrayLike, true: ArrayLike, classes: int) -> "ConfusionCounts":
        """Build counts from each row's predicted and true class index."""
        predicted_classes, true_classes = (np.eye(classes)[np.asarray(labels)] for labels in (predicted, true))
        return ConfusionCounts(predicted_classes * true_classes, predicted_classes, true_classes)

    @staticmethod
    def joined(parts: Iterable["ConfusionCounts"]) -> "ConfusionCounts":
        """Concatenate the rows of several counts."""
        return ConfusionCounts(
            *map(np.vstack, zip(*((part.right, part.given, part.true) for part in parts), strict=True))
        )

    def __getitem__(self, rows: NDArray[np.intp]) -> "ConfusionCounts":
        return ConfusionCounts(self.right[rows], self.given[rows], self.true[rows])

    def f1(self, weights: NDArray[np.float64] | None = None) -> NDArray[np.float64]:
        """Return the F1 for each row of `weights`, averaged over the classes that have a true label."""
        weights = np.ones((1, len(self.true))) if weights is None else weights
        class_f1 = ratio(2 * weights @ self.right, weights @ (self.given + self.true))
        present = weights @ self.true > 0
        return ratio((class_f1 * present).sum(1), present.sum(1))

    def estimate(self, groups: NDArray[np.intp], less: "ConfusionCounts | None" = None) -> Estimate:
        """Return the F1 with its 95% confidence interval.

        Args:
            groups: Each row's group. The bootstrap resamples whole groups.
            less: Another model's counts on the same rows. If given, the result is the paired difference from its F1.
        """
        values, intervals = with_intervals(
            lambda weights: {"f1": self.f1(weights) - (less.f1(weights) if less else 0)}, groups
        )
        return Estimate(values["f1"] or 0.0, intervals.get("f1"))
