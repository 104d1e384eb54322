"""Histograms of validation scores, from which a calibration and a threshold are fitted. They add up across sites."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

_EDGES = np.linspace(-12, 12, 241)
LOGITS = (_EDGES[1:] + _EDGES[:-1]) / 2
"""The logit at the centre of each bin."""


def sigmoid(logits: ArrayLike) -> NDArray[np.float64]:
    """The logistic function, in a form that cannot overflow."""
    return np.asarray(0.5 + 0.5 * np.tanh(np.asarray(logits, np.float64) / 2))


@dataclass(frozen=True, slots=True)
class Calibration:
    """Platt scaling: the probability of a logit is `sigmoid(slope * logit + shift)`."""

    slope: float = 1.0
    shift: float = 0.0

    def __call__(self, logits: ArrayLike) -> NDArray[np.float64]:
        return sigmoid(self.slope * np.asarray(logits) + self.shift)


@dataclass(frozen=True, slots=True)
class Histogram:
    """Counts of scored candidates in each bin of logits.

    Attributes:
        right: In each bin, the number of candidates that are true labels.
        wrong: In each bin, the number that are not.
        never_proposed: The number of true labels that were not among the candidates.
    """

    right: NDArray[np.int64] = field(default_factory=lambda: np.zeros(len(LOGITS), np.int64))
    wrong: NDArray[np.int64] = field(default_factory=lambda: np.zeros(len(LOGITS), np.int64))
    never_proposed: int = 0

    @classmethod
    def of(cls, logits: ArrayLike, truth: ArrayLike, never_proposed: int = 0) -> Self:
        """The histogram of candidates with these logits, where `truth` says which of them are true labels."""
        bins, is_right = np.digitize(np.asarray(logits), _EDGES[1:-1]), np.asarray(truth, bool)
        right, wrong = (np.bincount(bins[mask], minlength=len(LOGITS)) for mask in (is_right, ~is_right))
        return cls(right, wrong, never_proposed)

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.right + other.right, self.wrong + other.wrong, self.never_proposed + other.never_proposed
        )

    def to_data(self) -> dict[str, Any]:
        """The counts as JSON data."""
        return {"right": self.right.tolist(), "wrong": self.wrong.tolist(), "never_proposed": self.never_proposed}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        """The histogram that `to_data` stored."""
        return cls(np.array(data["right"], np.int64), np.array(data["wrong"], np.int64), data["never_proposed"])

    def calibration(self) -> Calibration:
        """The Platt scaling that fits best, with an L2 penalty towards the identity in case there are few notes."""
        from scipy.optimize import minimize

        def loss(fit: NDArray[np.float64]) -> float:
            logits = fit[0] * LOGITS + fit[1]
            log_loss = self.right @ np.logaddexp(0, -logits) + self.wrong @ np.logaddexp(0, logits)
            return float(log_loss + 5 * (fit[0] - 1) ** 2 + fit[1] ** 2)

        return Calibration(*minimize(loss, [1.0, 0.0], bounds=[(0.1, 10), (None, None)]).x.tolist())

    def best_threshold(self) -> float:
        """The threshold on calibrated probabilities that maximises F1: half the best F1 (Lipton et al. 2014).

        On a small validation set, this varies much less than the threshold at which the best F1 was observed.
        """
        peak = float(self._f1_by_cutoff().max())
        return round(peak / 2, 3) if peak else 0.5

    def f1(self, calibration: Calibration, threshold: float) -> float:
        """The F1 of assigning every candidate whose calibrated probability is at least `threshold`."""
        assigned = np.flatnonzero(calibration(LOGITS) >= threshold)
        return float(self._f1_by_cutoff()[assigned[0]]) if len(assigned) else 0.0

    def _f1_by_cutoff(self) -> NDArray[np.float64]:
        right, wrong = self.right[::-1].cumsum()[::-1], self.wrong[::-1].cumsum()[::-1]
        return np.asarray(2 * right / np.maximum(right + wrong + self.right.sum() + self.never_proposed, 1))
