"""Each class against the rest: ROC AUC, average precision, PPV at a recall of 0.9, and F1."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossward.metrics.bootstrap import ratio, with_intervals

MEASURES = ("auc", "average_precision", "ppv_at_90_recall", "f1", "precision", "recall")
_RECALL = 0.9
_MOST_POINTS = 400

Floats = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Curves:
    """A class's rates as the threshold falls."""

    false_positive_rate: list[float]
    recall: list[float]
    precision: list[float]


@dataclass(frozen=True, slots=True)
class ClassScores:
    """`scores["macro_auc"]` and `scores["no_f1"]` are values, or None where undefined, and `intervals` has theirs.

    Every measure of a class that no mention has is undefined, and the macro means leave that class out.
    """

    classes: tuple[str, ...]
    confusion: list[list[int]]
    """Mentions by true class, then by predicted class."""
    values: dict[str, float | None]
    intervals: dict[str, tuple[float, float]]
    curves: dict[str, Curves]

    def __getitem__(self, name: str) -> float | None:
        return self.values[name]

    @property
    def mentions(self) -> int:
        return sum(map(sum, self.confusion))

    def to_data(self) -> dict[str, Any]:
        rows = dict(zip(self.classes, self.confusion, strict=True))
        return {
            "mentions": self.mentions,
            **self._described(["accuracy", *(f"macro_{name}" for name in MEASURES)]),
            "classes": {
                name: {"mentions": sum(row), **self._described(MEASURES, f"{name.lower()}_")}
                for name, row in rows.items()
            },
            "confusion": {name: dict(zip(self.classes, row, strict=True)) for name, row in rows.items()},
        }

    def _described(self, names: Sequence[str], prefix: str = "") -> dict[str, Any]:
        intervals = {name: self.intervals[prefix + name] for name in names if prefix + name in self.intervals}
        return {**{name: self[prefix + name] for name in names}, "intervals": intervals}


def score_classes(
    classes: Sequence[str], truth: NDArray[np.intp], probabilities: Floats, groups: NDArray[np.intp]
) -> ClassScores:
    """From each mention's true class and (mentions, classes) probabilities. A group is resampled whole."""
    predicted = probabilities.argmax(1)
    rankings = {
        name: _Ranking(truth == place, probabilities[:, place], predicted == place)
        for place, name in enumerate(classes)
    }

    def statistic(weights: Floats) -> dict[str, Floats]:
        by_class = {name.lower(): ranking.measures(weights) for name, ranking in rankings.items()}
        results = {"accuracy": weights @ (truth == predicted) / weights.sum(1)}
        for measure in MEASURES:
            results |= {f"{name}_{measure}": each[measure] for name, each in by_class.items()}
            table = np.stack([each[measure] for each in by_class.values()])
            results[f"macro_{measure}"] = ratio(np.nansum(table, 0), np.isfinite(table).sum(0).astype(float), np.nan)
        return results

    values, intervals = with_intervals(statistic, groups)
    confusion = np.bincount(truth * len(classes) + predicted, minlength=len(classes) ** 2).reshape(len(classes), -1)
    return ClassScores(
        tuple(classes),
        confusion.tolist(),
        values,
        {name: (max(low, 0.0), min(high, 1.0)) for name, (low, high) in intervals.items()},
        {name: ranking.curves() for name, ranking in rankings.items() if values[f"{name.lower()}_auc"] is not None},
    )


class _Ranking:
    """One class's mentions from the likeliest down. Its measures take (resamples, mentions) weights."""

    def __init__(self, true: NDArray[np.bool_], scores: Floats, predicted: NDArray[np.bool_]) -> None:
        self._true, self._predicted = true, predicted
        self._order = np.argsort(-scores, kind="stable")
        self._last_of_ties = np.flatnonzero(np.diff(scores[self._order], append=-np.inf))

    def measures(self, weights: Floats) -> dict[str, Floats]:
        right, wrong = self._above_each_threshold(weights)
        positives, negatives = right[:, -1], wrong[:, -1]
        gained, precision = np.diff(right, prepend=0), ratio(right, right + wrong)
        hits, called = weights @ (self._true & self._predicted), weights @ self._predicted
        measures = {
            "auc": ratio((np.diff(wrong, prepend=0) * (right - gained / 2)).sum(1), positives * negatives, np.nan),
            "average_precision": ratio((gained * precision).sum(1), positives),
            "ppv_at_90_recall": (precision * (right >= _RECALL * positives[:, None] - 1e-9)).max(1),
            "f1": ratio(2 * hits, positives + called),
            "precision": ratio(hits, called),
            "recall": ratio(hits, positives),
        }
        return {name: np.where(positives > 0, each, np.nan) for name, each in measures.items()}

    def curves(self) -> Curves:
        (right,), (wrong,) = self._above_each_threshold(np.ones((1, len(self._true))))
        travelled = right / right[-1] + wrong / wrong[-1]
        kept = np.unique(np.searchsorted(travelled, np.linspace(0, 2, _MOST_POINTS)))
        return Curves(
            *(each[kept].tolist() for each in (wrong / wrong[-1], right / right[-1], right / (right + wrong)))
        )

    def _above_each_threshold(self, weights: Floats) -> tuple[Floats, Floats]:
        ranked, true = weights[:, self._order], self._true[self._order]
        return (ranked * true).cumsum(1)[:, self._last_of_ties], (ranked * ~true).cumsum(1)[:, self._last_of_ties]
