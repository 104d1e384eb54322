"""The summary of its training data that a model stores for forecasts. It holds only sums, which add up across sites."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from crossward.models.histogram import Histogram
from crossward.models.training_sites import TrainingSites
from crossward.models.writing_style import WritingStyle

LEAVE_ONE_SITE_OUT = "codes elsewhere"
"""The key in `Profile.validation` of a coder's leave-one-site-out scores."""
MIN_NOTES = 10


@dataclass(frozen=True, slots=True)
class Moments:
    """The sum and the sum of squares, for each dimension, of the untuned encoder's unit-length embeddings.

    A full covariance would let anyone test whether a note lies in the span of a small training set.
    """

    count: int = 0
    total: tuple[float, ...] = ()
    squares: tuple[float, ...] = ()

    @classmethod
    def of(cls, vectors: NDArray[np.float32], count: int) -> Self:
        """The moments of `count` texts, estimated from the embeddings of a sample of them.

        They are empty for fewer than `MIN_NOTES` vectors, whose sum would be too close to a single note's vector.
        """
        if len(vectors) < MIN_NOTES:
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
    """A summary of a model's training data: its size, label counts, validation scores, embeddings, sites and style."""

    notes: int = 0
    labels: Counter[str] = field(default_factory=Counter)
    """The number of training labels in each ICD chapter for a coder, or in each class for an assertion model."""
    validation: dict[str, Histogram] = field(default_factory=dict)
    """Held-out scores before calibration: under `codes` for a coder, and under each class for an assertion model.

    A coder of several sites has `LEAVE_ONE_SITE_OUT` too: each site's notes, scored with the other sites' counts.
    """
    embeddings: Moments = Moments()
    sites: TrainingSites = field(default_factory=TrainingSites)
    """The sites of the whole training data. Adding two profiles leaves this empty."""
    style: WritingStyle = field(default_factory=WritingStyle)
    """Empty in a model of release 0.1.0."""

    def __add__(self, other: Self) -> Self:
        names = dict.fromkeys([*self.validation, *other.validation])
        validation = {
            name: self.validation.get(name, Histogram()) + other.validation.get(name, Histogram()) for name in names
        }
        embeddings, style = self.embeddings + other.embeddings, self.style + other.style
        return type(self)(self.notes + other.notes, self.labels + other.labels, validation, embeddings, style=style)

    def to_data(self) -> dict[str, Any]:
        """The profile as JSON data."""
        moments = self.embeddings
        return {
            "notes": self.notes,
            "labels": dict(sorted(self.labels.items())),
            "validation": {name: histogram.to_data() for name, histogram in self.validation.items()},
            "embeddings": {"count": moments.count, "total": moments.total, "squares": moments.squares},
            "sites": self.sites.notes,
            "style": self.style.to_data(),
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        """The profile that `to_data` stored."""
        moments = data["embeddings"]
        return cls(
            data["notes"],
            Counter(data["labels"]),
            {name: Histogram.from_data(histogram) for name, histogram in data["validation"].items()},
            Moments(moments["count"], tuple(moments["total"]), tuple(moments["squares"])),
            TrainingSites(dict(data["sites"])),
            WritingStyle.from_data(data["style"]) if "style" in data else WritingStyle(),
        )
