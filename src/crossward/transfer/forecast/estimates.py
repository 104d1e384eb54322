"""From expected counts to scores with intervals, and their correction by a labelled sample."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from crossward.metrics.bootstrap import ratio

LEVEL = 0.9
_TAILS = 4  # degrees of freedom: labels that contradict a forecast must be able to overrule it
_SCORES = np.linspace(0, 1, 4001)

Array = NDArray[np.float64]
Score = Callable[[Array, Array], float]
"""Of `given` and `outcome`, as `Expected` has them."""


@dataclass(frozen=True, slots=True)
class Expected:
    """Of a note or mention, or summed over many. A coder has one class, and an assertion model three."""

    given: Array
    """By class, the labels that the model gives."""
    outcome: Array
    """By class the true labels that it gives, and then by class those that it misses."""
    covariance: Array
    """Of the outcome."""

    def __add__(self, other: Self) -> Self:
        return type(self)(self.given + other.given, self.outcome + other.outcome, self.covariance + other.covariance)


@dataclass(frozen=True, slots=True)
class Checked:
    """A labelled row: what was expected, the true outcome, and how many rows it stands for."""

    expected: Expected
    outcome: Array
    weight: float


@dataclass(frozen=True, slots=True)
class Estimate:
    """With a 90% interval."""

    estimate: float
    low: float
    high: float


def f1(given: Array, outcome: Array) -> Array:
    right, missed = outcome.reshape(2, -1)
    return ratio(2 * right, given + right + missed)


def precision(given: Array, outcome: Array) -> Array:
    return ratio(outcome.reshape(2, -1)[0], given)


def recall(given: Array, outcome: Array) -> Array:
    right, missed = outcome.reshape(2, -1)
    return ratio(right, right + missed)


def estimate(
    score: Score, total: Expected, believed: Expected, drift: float, sample: Sequence[Checked] = ()
) -> Estimate:
    """`total` is the rows' sum, and `believed` adds all else that is known. `drift` is a further error of the score."""
    value, slope = score(believed.given, believed.outcome), _slope(score, believed)
    error = max(float(np.sqrt(slope @ believed.covariance @ slope + drift**2)), 1e-4)
    tail = (1 + LEVEL) / 2
    belief = stats.t.logpdf(_SCORES, _TAILS, value, error * stats.norm.ppf(tail) / stats.t.ppf(tail, _TAILS))
    if sample:
        measured, noise = _measured(score, total, slope, sample)
        if noise < _SCORES[1]:
            return Estimate(measured, measured, measured)
        belief += stats.norm.logpdf(_SCORES, measured, noise)
    mass = np.exp(belief - belief.max()).cumsum()
    low, middle, high = _SCORES[np.searchsorted(mass, mass[-1] * np.array([1 - tail, 0.5, tail]))].tolist()
    value = middle if sample else value
    return Estimate(value, min(low, value), max(high, value))


def _measured(score: Score, total: Expected, slope: Array, sample: Sequence[Checked]) -> tuple[float, float]:
    """The difference estimator and its standard error: all that is expected, plus the sample's weighted surprises."""
    weights = np.array([each.weight for each in sample])
    surprises = np.array([each.outcome - each.expected.outcome for each in sample])
    outcome = np.maximum(total.outcome + weights @ surprises, 0)
    outcome[: len(total.given)] = np.minimum(outcome[: len(total.given)], total.given)
    moves, unseen = surprises @ slope, weights * np.maximum(weights - 1, 0)
    observed = np.square(moves - np.average(moves, weights=weights))
    # A few labels can all agree with the model by luck, so the spread is never taken for less than was expected.
    expected = np.array([slope @ each.expected.covariance @ slope for each in sample])
    return score(total.given, outcome), float(np.sqrt(max(unseen @ observed, unseen @ expected)))


def _slope(score: Score, total: Expected) -> Array:
    step = 1e-4
    nudged = [score(total.given, total.outcome + step * each) for each in np.eye(len(total.outcome))]
    return np.asarray((np.array(nudged) - score(total.given, total.outcome)) / step)
