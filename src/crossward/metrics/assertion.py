"""One-vs-rest metrics for assertion classes: ROC AUC, average precision, PPV at a recall of 0.9, and F1."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossward.metrics.bootstrap import proportion_interval, ratio, with_intervals

MEASURES = ("auc", "average_precision", "ppv_at_90_recall", "f1", "precision", "recall")
_TARGET_RECALL = 0.9
_MAX_CURVE_POINTS = 400

Floats = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Curves:
    """The points of one class's ROC and precision-recall curves, from the highest threshold to the lowest."""

    false_positive_rate: list[float]
    recall: list[float]
    precision: list[float]


@dataclass(frozen=True, slots=True)
class ClassScores:
    """The metrics of a classifier, for each class and macro-averaged.

    Index it by a metric's name, as in `scores["macro_auc"]` or `scores["no_f1"]`. The metrics of a class with no true
    mention are None, and the macro averages leave that class out.

    Attributes:
        classes: The class names.
        confusion: Mention counts by true class, then by predicted class.
        values: Each metric by name, or None where it is undefined.
        intervals: Each metric's 95% confidence interval.
        curves: The curves of each class whose AUC is defined.
    """

    classes: tuple[str, ...]
    confusion: list[list[int]]
    values: dict[str, float | None]
    intervals: dict[str, tuple[float, float]]
    curves: dict[str, Curves]

    def __getitem__(self, name: str) -> float | None:
        return self.values[name]

    @property
    def mentions(self) -> int:
        """The number of mentions scored."""
        return sum(map(sum, self.confusion))

    def to_data(self) -> dict[str, Any]:
        """Return the metrics as data that can be written as JSON."""
        rows = dict(zip(self.classes, self.confusion, strict=True))
        return {
            "mentions": self.mentions,
            **self._with_intervals(["accuracy", *(f"macro_{name}" for name in MEASURES)]),
            "classes": {
                name: {"mentions": sum(row), **self._with_intervals(MEASURES, f"{name.lower()}_")}
                for name, row in rows.items()
            },
            "confusion": {name: dict(zip(self.classes, row, strict=True)) for name, row in rows.items()},
        }

    def _with_intervals(self, names: Sequence[str], prefix: str = "") -> dict[str, Any]:
        intervals = {name: self.intervals[prefix + name] for name in names if prefix + name in self.intervals}
        return {**{name: self[prefix + name] for name in names}, "intervals": intervals}


def score_classes(
    classes: Sequence[str], truth: NDArray[np.intp], probabilities: Floats, groups: NDArray[np.intp]
) -> ClassScores:
    """Score a classifier's probabilities against the true classes.

    Args:
        classes: The class names.
        truth: Each mention's true class, as an index in `classes`.
        probabilities: An array of shape (mentions, classes).
        groups: Each mention's group, usually its patient. The bootstrap resamples whole groups.
    """
    predicted = probabilities.argmax(1)
    rankings = {
        name: _Ranking(truth == index, probabilities[:, index], predicted == index)
        for index, name in enumerate(classes)
    }

    def statistic(weights: Floats) -> dict[str, Floats]:
        by_class = {name.lower(): ranking.measures(weights) for name, ranking in rankings.items()}
        results = {"accuracy": weights @ (truth == predicted) / weights.sum(1)}
        for measure in MEASURES:
            results |= {f"{name}_{measure}": measures[measure] for name, measures in by_class.items()}
            table = np.stack([measures[measure] for measures in by_class.values()])
            results[f"macro_{measure}"] = ratio(np.nansum(table, 0), np.isfinite(table).sum(0).astype(float), np.nan)
        return results

    values, intervals = with_intervals(statistic, groups)
    confusion = np.bincount(truth * len(classes) + predicted, minlength=len(classes) ** 2).reshape(len(classes), -1)
    sizes = {name.lower(): int(row.sum()) for name, row in zip(classes, confusion, strict=True)}
    independent = len(np.unique(groups))
    for name, bounds in intervals.items():
        count = min(sizes.get(name.partition("_")[0], independent), independent)
        intervals[name] = proportion_interval(values[name] or 0.0, bounds, count)
    return ClassScores(
        tuple(classes),
        confusion.tolist(),
        values,
        intervals,
        {name: ranking.curves() for name, ranking in rankings.items() if values[f"{name.lower()}_auc"] is not None},
    )


class _Ranking:
    """The mentions sorted by one class's probability, highest first."""

    def __init__(self, true: NDArray[np.bool_], scores: Floats, predicted: NDArray[np.bool_]) -> None:
        self._true, self._predicted = true, predicted
        self._order = np.argsort(-scores, kind="stable")
        self._last_of_ties = np.flatnonzero(np.diff(scores[self._order], append=-np.inf))

    def measures(self, weights: Floats) -> dict[str, Floats]:
        """Return each metric for each resample, given weights of shape (resamples, mentions)."""
        true_positives, false_positives = self._above_each_threshold(weights)
        positives, negatives = true_positives[:, -1], false_positives[:, -1]
        gained, precision = np.diff(true_positives, prepend=0), ratio(true_positives, true_positives + false_positives)
        correct, predicted = weights @ (self._true & self._predicted), weights @ self._predicted
        measures = {
            "auc": ratio(
                (np.diff(false_positives, prepend=0) * (true_positives - gained / 2)).sum(1),
                positives * negatives,
                np.nan,
            ),
            "average_precision": ratio((gained * precision).sum(1), positives),
            "ppv_at_90_recall": (precision * (true_positives >= _TARGET_RECALL * positives[:, None] - 1e-9)).max(1),
            "f1": ratio(2 * correct, positives + predicted),
            "precision": ratio(correct, predicted),
            "recall": ratio(correct, positives),
        }
        return {name: np.where(positives > 0, values, np.nan) for name, values in measures.items()}

    def curves(self) -> Curves:
        """Return the curves, thinned to points evenly spaced along the ROC curve."""
        (true_positives,), (false_positives,) = self._above_each_threshold(np.ones((1, len(self._true))))
        distance = true_positives / true_positives[-1] + false_positives / false_positives[-1]
        kept = np.unique(np.searchsorted(distance, np.linspace(0, 2, _MAX_CURVE_POINTS)))
        return Curves(
            *(
                rates[kept].tolist()
                for rates in (
                    false_positives / false_positives[-1],
                    true_positives / true_positives[-1],
                    true_positives / (true_positives + false_positives),
                )
            )
        )

    def _above_each_threshold(self, weights: Floats) -> tuple[Floats, Floats]:
        """Return the weighted true and false positives at each threshold, for each resample."""
        ranked, true = weights[:, self._order], self._true[self._order]
        return (ranked * true).cumsum(1)[:, self._last_of_ties], (ranked * ~true).cumsum(1)[:, self._last_of_ties]
