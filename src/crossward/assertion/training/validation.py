"""An assertion model's validation statistics, as sums that can be added across sites."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_softmax

from crossward.assertion.mentions.instances import LABELS
from crossward.models.histogram import Histogram

TEMPERATURES = np.geomspace(1 / 4, 4, 41)
_L2_PENALTY = 3.0  # on log(temperature), so that a few correct predictions do not make a model certain


@dataclass(frozen=True, slots=True)
class Validation:
    """A model's statistics on held-out mentions. Those of several sites are combined with `+`.

    Attributes:
        losses: The summed cross-entropy at each of `TEMPERATURES`.
        confusion: Mention counts by true class, then by predicted class.
        histograms: For each class, a histogram of its uncalibrated log-odds against the rest.
    """

    losses: NDArray[np.float64]
    confusion: NDArray[np.int64]
    histograms: dict[str, Histogram]

    @classmethod
    def of(cls, logits: NDArray[np.floating[Any]], truth: ArrayLike) -> Self:
        """Compute the statistics from (mentions, classes) logits and each true label's index in `LABELS`."""
        true, logits = np.eye(len(LABELS), dtype=bool)[np.asarray(truth)], logits.astype(np.float64)
        losses = np.array([-log_softmax(logits / temperature, axis=1)[true].sum() for temperature in TEMPERATURES])
        confusion = true.T.astype(np.int64) @ np.eye(len(LABELS), dtype=np.int64)[logits.argmax(1)]
        histograms = {
            label.value: Histogram.of(
                logits[:, index] - np.logaddexp.reduce(np.delete(logits, index, 1), 1), true[:, index]
            )
            for index, label in enumerate(LABELS)
        }
        return cls(losses, confusion, histograms)

    def __add__(self, other: Self) -> Self:
        histograms = {name: histogram + other.histograms[name] for name, histogram in self.histograms.items()}
        return type(self)(self.losses + other.losses, self.confusion + other.confusion, histograms)

    def to_data(self) -> dict[str, Any]:
        """Return the statistics as data that can be written as JSON."""
        histograms = {name: histogram.to_data() for name, histogram in self.histograms.items()}
        return {"losses": self.losses.tolist(), "confusion": self.confusion.tolist(), "histograms": histograms}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        """Rebuild the statistics from the result of `to_data`."""
        histograms = {name: Histogram.from_data(stored) for name, stored in data["histograms"].items()}
        return cls(np.array(data["losses"], np.float64), np.array(data["confusion"], np.int64), histograms)

    @property
    def count(self) -> int:
        """The number of validation mentions."""
        return int(self.confusion.sum())

    def temperature(self) -> float:
        """Return the temperature to divide logits by, so that their softmax is calibrated."""
        return round(float(TEMPERATURES[np.argmin(self.losses + _L2_PENALTY * np.log(TEMPERATURES) ** 2)]), 3)

    def macro_f1(self) -> float:
        """Return the F1 averaged over the classes that occur among the true labels."""
        true, predicted = self.confusion.sum(1), self.confusion.sum(0)
        return float(np.mean(2 * self.confusion.diagonal()[true > 0] / (true + predicted)[true > 0]))
