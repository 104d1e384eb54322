"""What a model keeps of its training data for later forecasts: sums, which add up across sites."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from crossward.models.histogram import Histogram
from crossward.models.training_sites import TrainingSites

LEAVE_ONE_SITE_OUT = "codes elsewhere"
_FEWEST_NOTES = 10


@dataclass(frozen=True, slots=True)
class Moments:
    """Of unit-length embeddings under the untuned encoder, a dimension at a time.

    A full covariance would let anyone test whether a note lies in the span of a small training set.
    """

    count: int = 0
    total: tuple[float, ...] = ()
    squares: tuple[float, ...] = ()

    @classmethod
    def of(cls, vectors: NDArray[np.float32], count: int) -> Self:
        """From a sample of `count` texts. Empty for a handful, whose sum would be close to a note's own vector."""
        if len(vectors) < _FEWEST_NOTES:
            return cls()
        unit = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
        return cls(count, tuple((count * unit.mean(0)).tolist()), tuple((count * np.square(unit).mean(0)).tolist()))

    def __add__(self, other: Self) -> Self:
        if not (self.count and other.count):
            return self if self.count else other
        total, squares = np.add(self.total, other.total), np.add(self.squares, other.squares)
        return type(self)(self.count + other.count, tuple(total.tolist()), tuple(squares.tolist()))


@dataclass(frozen=True, slots=True)
class Profile:
    notes: int = 0
    labels: Counter[str] = field(default_factory=Counter)
    """Training labels by chapter for a coder, and by class for an assertion model."""
    validation: dict[str, Histogram] = field(default_factory=dict)
    """Held-out scores before calibration: under `codes` for a coder, and under each class for an assertion model.

    A coder of several sites also has `LEAVE_ONE_SITE_OUT`: each site's notes, scored with only the other sites' counts.
    """
    embeddings: Moments = Moments()
    sites: TrainingSites = field(default_factory=TrainingSites)
    """Of the whole training data, so they do not add up."""

    def __add__(self, other: Self) -> Self:
        names = dict.fromkeys([*self.validation, *other.validation])
        validation = {
            name: self.validation.get(name, Histogram()) + other.validation.get(name, Histogram()) for name in names
        }
        return type(self)(
            self.notes + other.notes, self.labels + other.labels, validation, self.embeddings + other.embeddings
        )

    def to_data(self) -> dict[str, Any]:
        moments = self.embeddings
        return {
            "notes": self.notes,
            "labels": dict(sorted(self.labels.items())),
            "validation": {name: histogram.to_data() for name, histogram in self.validation.items()},
            "embeddings": {"count": moments.count, "total": moments.total, "squares": moments.squares},
            "sites": self.sites.notes,
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        moments = data["embeddings"]
        return cls(
            data["notes"],
            Counter(data["labels"]),
            {name: Histogram.from_data(histogram) for name, histogram in data["validation"].items()},
            Moments(moments["count"], tuple(moments["total"]), tuple(moments["squares"])),
            TrainingSites(dict(data["sites"])),
        )
