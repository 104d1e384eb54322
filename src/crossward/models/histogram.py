"""Scores counted in bins, from which calibration and a threshold follow. The counts add up across sites."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

_EDGES = np.linspace(-12, 12, 241)
LOGITS = (_EDGES[1:] + _EDGES[:-1]) / 2
"""The middle of each bin."""


def sigmoid(logits: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(0.5 + 0.5 * np.tanh(np.asarray(logits, np.float64) / 2))


@dataclass(frozen=True, slots=True)
class Calibration:
    """Platt scaling."""

    slope: float = 1.0
    shift: float = 0.0

    def __call__(self, logits: ArrayLike) -> NDArray[np.float64]:
        return sigmoid(self.slope * np.asarray(logits) + self.shift)


@dataclass(frozen=True, slots=True)
class Histogram:
    """How many scored candidates were right and wrong in each bin of logits, and how many truths had no candidate."""

    right: NDArray[np.int64] = field(default_factory=lambda: np.zeros(len(LOGITS), np.int64))
    wrong: NDArray[np.int64] = field(default_factory=lambda: np.zeros(len(LOGITS), np.int64))
    never_proposed: int = 0

    @classmethod
    def of(cls, logits: ArrayLike, truth: ArrayLike, never_proposed: int = 0) -> Self:
        bins, is_right = np.digitize(np.asarray(logits), _EDGES[1:-1]), np.asarray(truth, bool)
        right, wrong = (np.bincount(bins[which], minlength=len(LOGITS)) for which in (is_right, ~is_right))
        return cls(right, wrong, never_proposed)

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.right + other.right, self.wrong + other.wrong, self.never_proposed + other.never_proposed
        )

    def to_data(self) -> dict[str, Any]:
        return {"right": self.right.tolist(), "wrong": self.wrong.tolist(), "never_proposed": self.never_proposed}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        return cls(np.array(data["right"], np.int64), np.array(data["wrong"], np.int64), data["never_proposed"])

    def calibration(self) -> Calibration:
        """The likeliest scaling, drawn towards none so that a handful of notes cannot upset a scorer."""
        from scipy.optimize import minimize

        def loss(fit: NDArray[np.float64]) -> float:
            logits = fit[0] * LOGITS + fit[1]
            misfit = self.right @ np.logaddexp(0, -logits) + self.wrong @ np.logaddexp(0, logits)
            return float(misfit + 5 * (fit[0] - 1) ** 2 + fit[1] ** 2)

        return Calibration(*minimize(loss, [1.0, 0.0], bounds=[(0.1, 10), (None, None)]).x.tolist())

    def best_threshold(self) -> float:
        """For calibrated probabilities, F1 peaks at a threshold of half that peak (Lipton et al. 2014).

        Read off that way, it hardly moves with the luck of a small validation set, as the raw peak's place does.
        """
        peak = float(self._f1_from_each_bin().max())
        return round(peak / 2, 3) if peak else 0.5

    def f1(self, calibration: Calibration, threshold: float) -> float:
        assigned = np.flatnonzero(calibration(LOGITS) >= threshold)
        return float(self._f1_from_each_bin()[assigned[0]]) if len(assigned) else 0.0

    def _f1_from_each_bin(self) -> NDArray[np.float64]:
        right, wrong = self.right[::-1].cumsum()[::-1], self.wrong[::-1].cumsum()[::-1]
        return np.asarray(2 * right / np.maximum(right + wrong + self.right.sum() + self.never_proposed, 1))
