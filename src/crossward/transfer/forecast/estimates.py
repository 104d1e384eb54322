"""From expected confusion counts to scores with intervals."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from crossward.metrics.bootstrap import ratio

TAIL = 0.95
"""The quantile at the upper end of a 90% interval."""
_PRIOR_DEGREES_OF_FREEDOM = 4  # heavy tails, so that labels which contradict a forecast can overrule it
_SCORE_GRID = np.linspace(0, 1, 4001)
_NORMAL_WIDTH = 2 * float(stats.norm.ppf(TAIL))

Array = NDArray[np.float64]
Score = Callable[[Array, Array], float]
"""A metric, as a function of the `predicted` and `outcome` arrays of `ExpectedCounts`."""


@dataclass(frozen=True, slots=True)
class ExpectedCounts:
    """The confusion counts expected of one row, or summed over many. A coder has one class, a classifier three."""

    predicted: Array
    """The number of labels predicted, for each class."""
    outcome: Array
    """The expected true positives of each class, followed by the expected false negatives of each class."""
    covariance: Array
    """The covariance matrix of `outcome`."""

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.predicted + other.predicted, self.outcome + other.outcome, self.covariance + other.covariance
        )


@dataclass(frozen=True, slots=True)
class Estimate:
    """A forecast score and its 90% interval."""

    estimate: float
    low: float
    high: float

    @property
    def width(self) -> float:
        """The width of the interval."""
        return self.high - self.low


@dataclass(frozen=True, slots=True)
class Scores:
    """F1, precision and recall: micro-averaged for a coder, and averaged over `classes` for an assertion model."""

    f1: Estimate
    precision: Estimate
    recall: Estimate
    classes: dict[str, Estimate]
    """Each class's F1. It is empty for a coder."""


def f1(predicted: Array, outcome: Array) -> Array:
    """Return the F1 of each class."""
    true_positives, false_negatives = outcome.reshape(2, -1)
    return ratio(2 * true_positives, predicted + true_positives + false_negatives)


def precision(predicted: Array, outcome: Array) -> Array:
    """Return the precision of each class."""
    return ratio(outcome.reshape(2, -1)[0], predicted)


def recall(predicted: Array, outcome: Array) -> Array:
    """Return the recall of each class."""
    true_positives, false_negatives = outcome.reshape(2, -1)
    return ratio(true_positives, true_positives + false_negatives)


def mean_over(classes: list[int], measure: Callable[[Array, Array], Array], predicted: Array, outcome: Array) -> float:
    """Return the mean of `f1`, `precision` or `recall` over the classes with these indices."""
    return float(measure(predicted, outcome)[classes].mean())


def expected_scores(counts: ExpectedCounts, model_error: float, classes: Mapping[str, int]) -> Scores:
    """Return the scores of expected counts.

    Args:
        counts: The sum over all the rows.
        model_error: A standard deviation of each score, for errors in the probabilities themselves.
        classes: The index of each class to average over. A coder has one.
    """

    def estimated(measure: Callable[[Array, Array], Array], indices: list[int]) -> Estimate:
        return estimate(partial(mean_over, indices, measure), counts, model_error)

    indices = list(classes.values())
    by_class = {name: estimated(f1, [index]) for name, index in classes.items()} if len(counts.predicted) > 1 else {}
    return Scores(estimated(f1, indices), estimated(precision, indices), estimated(recall, indices), by_class)


def estimate(score: Score, counts: ExpectedCounts, model_error: float) -> Estimate:
    """Return a score with its 90% interval, from the counts' covariance by the delta method, and the model error."""
    value, step = score(counts.predicted, counts.outcome), 1e-4
    nudged = [score(counts.predicted, counts.outcome + step * direction) for direction in np.eye(len(counts.outcome))]
    gradient = (np.array(nudged) - value) / step
    margin = _NORMAL_WIDTH / 2 * float(np.sqrt(gradient @ counts.covariance @ gradient + model_error**2))
    return Estimate(value, max(value - margin, 0.0), min(value + margin, 1.0))


def combined(expected: Scores, measured: Scores) -> Scores:
    """Return the scores that labels `measured`, with each estimate drawn towards the `expected` one.

    The intervals stay those of the labels alone, so that they hold however wrong the expectation is.
    """
    if expected.classes.keys() != measured.classes.keys():
        return measured
    return Scores(
        _posterior(expected.f1, measured.f1),
        _posterior(expected.precision, measured.precision),
        _posterior(expected.recall, measured.recall),
        {name: _posterior(expected.classes[name], score) for name, score in measured.classes.items()},
    )


def _posterior(prior: Estimate, measured: Estimate) -> Estimate:
    """Return `measured`, with the posterior median under a Student's t prior as its estimate."""
    if measured.width < _SCORE_GRID[1]:
        return measured
    scale = max(prior.width, _SCORE_GRID[1]) / 2 / stats.t.ppf(TAIL, _PRIOR_DEGREES_OF_FREEDOM)
    log_density = stats.t.logpdf(_SCORE_GRID, _PRIOR_DEGREES_OF_FREEDOM, prior.estimate, scale)
    log_density += stats.norm.logpdf(_SCORE_GRID, measured.estimate, measured.width / _NORMAL_WIDTH)
    cumulative = np.exp(log_density - log_density.max()).cumsum()
    median = float(_SCORE_GRID[np.searchsorted(cumulative, cumulative[-1] / 2)])
    return Estimate(min(max(median, measured.low), measured.high), measured.low, measured.high)
