"""From expected counts to scores with intervals, and their correction by a labelled sample."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from crossward.metrics.bootstrap import ratio

LEVEL = 0.9
_PRIOR_DEGREES_OF_FREEDOM = 4  # heavy tails, so that labels which contradict a forecast can overrule it
_SCORE_GRID = np.linspace(0, 1, 4001)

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
class LabelledRow:
    """A row of the labelled sample: its expected counts, its true outcome, and how many rows it represents."""

    expected: ExpectedCounts
    outcome: Array
    weight: float


@dataclass(frozen=True, slots=True)
class Estimate:
    """A forecast score and its 90% interval."""

    estimate: float
    low: float
    high: float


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


def estimate(
    score: Score, total: ExpectedCounts, prior: ExpectedCounts, model_error: float, sample: Sequence[LabelledRow] = ()
) -> Estimate:
    """Return a score and its 90% interval, from a Student's t prior that any labelled sample then updates.

    Args:
        score: The metric.
        total: The sum of all the rows' expected counts.
        prior: That sum, adjusted for distance from the training data and for a new site's coding practice.
        model_error: A standard deviation of the score, for errors in the probabilities themselves.
        sample: Labelled rows with their weights.
    """
    value, gradient = score(prior.predicted, prior.outcome), _gradient(score, prior)
    error = max(float(np.sqrt(gradient @ prior.covariance @ gradient + model_error**2)), 1e-4)
    tail = (1 + LEVEL) / 2
    log_density = stats.t.logpdf(
        _SCORE_GRID,
        _PRIOR_DEGREES_OF_FREEDOM,
        value,
        error * stats.norm.ppf(tail) / stats.t.ppf(tail, _PRIOR_DEGREES_OF_FREEDOM),
    )
    if sample:
        measured, standard_error = _measured(score, total, gradient, sample)
        if standard_error < _SCORE_GRID[1]:
            return Estimate(measured, measured, measured)
        log_density += stats.norm.logpdf(_SCORE_GRID, measured, standard_error)
    cumulative = np.exp(log_density - log_density.max()).cumsum()
    low, middle, high = _SCORE_GRID[
        np.searchsorted(cumulative, cumulative[-1] * np.array([1 - tail, 0.5, tail]))
    ].tolist()
    value = middle if sample else value
    return Estimate(value, min(low, value), max(high, value))


def _measured(
    score: Score, total: ExpectedCounts, gradient: Array, sample: Sequence[LabelledRow]
) -> tuple[float, float]:
    """Return the score that the sample measures, and its standard error.

    This is the difference estimator of survey sampling, also known as prediction-powered inference: the expected total,
    plus the sample's weighted residuals.
    """
    weights = np.array([row.weight for row in sample])
    residuals = np.array([row.outcome - row.expected.outcome for row in sample])
    outcome = np.maximum(total.outcome + weights @ residuals, 0)
    outcome[: len(total.predicted)] = np.minimum(outcome[: len(total.predicted)], total.predicted)
    score_residuals, variance_weights = residuals @ gradient, weights * np.maximum(weights - 1, 0)
    observed = np.square(score_residuals - np.average(score_residuals, weights=weights))
    # A few labels can all agree with the model by luck, so the expected variance is a floor for the observed one.
    expected = np.array([gradient @ row.expected.covariance @ gradient for row in sample])
    return score(total.predicted, outcome), float(
        np.sqrt(max(variance_weights @ observed, variance_weights @ expected))
    )


def _gradient(score: Score, total: ExpectedCounts) -> Array:
    step = 1e-4
    nudged = [score(total.predicted, total.outcome + step * direction) for direction in np.eye(len(total.outcome))]
    return np.asarray((np.array(nudged) - score(total.predicted, total.outcome)) / step)
