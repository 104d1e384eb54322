"""What held-out mentions say of a model, as sums that add up across sites."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_softmax

from crossward.assertion.mentions.instances import LABELS
from crossward.models.histogram import Histogram

TEMPERATURES = np.geomspace(1 / 4, 4, 41)
_PULL = 3.0  # towards a temperature of 1, so that a few mentions, all right, do not make a model certain


@dataclass(frozen=True, slots=True)
class Validation:
    losses: NDArray[np.float64]
    """The summed cross-entropy at each of `TEMPERATURES`."""
    confusion: NDArray[np.int64]
    """Mentions by true class, then by predicted class."""
    histograms: dict[str, Histogram]
    """Each class's log-odds against the rest, before calibration."""

    @classmethod
    def of(cls, logits: NDArray[np.floating[Any]], truth: ArrayLike) -> Self:
        """From (mentions, classes) logits, and the place of each true label in `LABELS`."""
        true, logits = np.eye(len(LABELS), dtype=bool)[np.asarray(truth)], logits.astype(np.float64)
        losses = np.array([-log_softmax(logits / each, axis=1)[true].sum() for each in TEMPERATURES])
        confusion = true.T.astype(np.int64) @ np.eye(len(LABELS), dtype=np.int64)[logits.argmax(1)]
        histograms = {
            label.value: Histogram.of(
                logits[:, place] - np.logaddexp.reduce(np.delete(logits, place, 1), 1), true[:, place]
            )
            for place, label in enumerate(LABELS)
        }
        return cls(losses, confusion, histograms)

    def __add__(self, other: Self) -> Self:
        histograms = {name: each + other.histograms[name] for name, each in self.histograms.items()}
        return type(self)(self.losses + other.losses, self.confusion + other.confusion, histograms)

    def to_data(self) -> dict[str, Any]:
        histograms = {name: each.to_data() for name, each in self.histograms.items()}
        return {"losses": self.losses.tolist(), "confusion": self.confusion.tolist(), "histograms": histograms}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        histograms = {name: Histogram.from_data(each) for name, each in data["histograms"].items()}
        return cls(np.array(data["losses"], np.float64), np.array(data["confusion"], np.int64), histograms)

    @property
    def count(self) -> int:
        return int(self.confusion.sum())

    def temperature(self) -> float:
        """What to divide logits by, so that their softmax is calibrated."""
        return round(float(TEMPERATURES[np.argmin(self.losses + _PULL * np.log(TEMPERATURES) ** 2)]), 3)

    def macro_f1(self) -> float:
        """Over the classes that these mentions have."""
        true, predicted = self.confusion.sum(1), self.confusion.sum(0)
        return float(np.mean(2 * self.confusion.diagonal()[true > 0] / (true + predicted)[true > 0]))
