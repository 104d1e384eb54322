"""How new notes differ from a model's training data, of which the model keeps only sums."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from crossward.models.folder import ModelFolder
from crossward.models.profile import Moments
from crossward.transfer.distance.mcd import Vectors
from crossward.transfer.embedding import embed_sets

_NEAREST = 1e-3
_LEAST_CHANGE, _LEAST_FACTOR, _STANDARD_ERRORS = 0.02, 1.5, 3


@dataclass(frozen=True, slots=True)
class DistanceEstimate:
    mcd: float
    """An estimate of the Median Cosine Distance between the notes and the training data."""
    within: float
    """The same between two training notes."""

    @property
    def ratio(self) -> float:
        """About 1 for notes like the training data's."""
        return max(self.mcd, _NEAREST) / max(self.within, _NEAREST)


@dataclass(frozen=True, slots=True)
class Shifted:
    """A chapter's or class's share of the training labels, and of the labels expected here."""

    name: str
    training: float
    here: float


def untuned_vectors(folder: ModelFolder, texts: Sequence[str], device: str | None) -> Vectors:
    from crossward.encoding.encoder import Encoder
    from crossward.encoding.untuned import undo_tuning

    encoder = Encoder.load(folder.path / "encoder", device)
    undo_tuning(encoder.model, folder.path / "encoder")
    return embed_sets(encoder, [texts])[0]


def remoteness(vectors: Vectors, moments: Moments) -> DistanceEstimate:
    """The mean distance follows exactly from the training data's mean. The median lies a little off the mean, by an
    amount that is read from stand-ins: these unit vectors, moved and stretched to the training data's moments.
    """
    mean = np.array(moments.total) / moments.count
    variance = np.maximum(np.array(moments.squares) / moments.count - mean**2, 0)
    stand_ins = mean + (vectors - vectors.mean(0)) * np.sqrt(variance) / np.maximum(vectors.std(0), 1e-9)
    return DistanceEstimate(_median_distance(vectors, stand_ins), _median_distance(stand_ins, stand_ins))


def _median_distance(vectors: Vectors, stand_ins: Vectors) -> float:
    """A vector is not set against its own stand-in, and leaving that pair out must not move the mean."""
    distances = 1 - vectors @ stand_ins.T
    others = distances[~np.eye(len(vectors), dtype=bool)] if len(vectors) > 1 else distances
    return float(np.clip(distances.mean() + np.median(others) - others.mean(), 0, 2))


def shifted(training: Mapping[str, float], here: Mapping[str, float]) -> list[Shifted]:
    """Those whose share has changed by half or more, and by more than chance: the largest change first."""
    before, now = (max(sum(each.values()), 1e-9) for each in (training, here))
    found = []
    for name in sorted({*training, *here}):
        was, is_now = training.get(name, 0) / before, here.get(name, 0) / now
        pooled = (was * before + is_now * now) / (before + now)
        chance = _STANDARD_ERRORS * np.sqrt(pooled * (1 - pooled) * (1 / before + 1 / now))
        if abs(is_now - was) >= max(_LEAST_CHANGE, chance) and max(was, is_now) >= _LEAST_FACTOR * min(was, is_now):
            found.append(Shifted(name, was, is_now))
    return sorted(found, key=lambda each: -abs(each.here - each.training))
