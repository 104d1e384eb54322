"""How new notes differ from a model's training data, of which the model keeps only sums."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from crossward.models.folder import ModelFolder
from crossward.models.profile import Moments
from crossward.transfer.distance.mcd import Vectors
from crossward.transfer.embedding import embed_sets

_MIN_DISTANCE = 1e-3
_MIN_CHANGE, _MIN_FACTOR, _STANDARD_ERRORS = 0.02, 1.5, 3


@dataclass(frozen=True, slots=True)
class DistanceEstimate:
    """Estimated Median Cosine Distances: from the new notes to the training data, and within the training data."""

    mcd: float
    """An estimate of the Median Cosine Distance between the notes and the training data."""
    within: float
    """The same between two training notes."""

    @property
    def ratio(self) -> float:
        """`mcd` over `within`, which is about 1 for notes like the training data."""
        return max(self.mcd, _MIN_DISTANCE) / max(self.within, _MIN_DISTANCE)


@dataclass(frozen=True, slots=True)
class LabelShift:
    """A chapter's or class's share of the training labels, and of the labels expected in the new notes."""

    name: str
    training: float
    here: float


def pretrained_embeddings(folder: ModelFolder, texts: Sequence[str], device: str | None) -> Vectors:
    """Embed texts with the model's encoder as it was before fine-tuning, which its profile was measured with."""
    from crossward.encoding.encoder import Encoder
    from crossward.encoding.untuned import undo_tuning

    encoder = Encoder.load(folder.path / "encoder", device)
    undo_tuning(encoder.model, folder.path / "encoder")
    return embed_sets(encoder, [texts])[0]


def estimate_distance(vectors: Vectors, moments: Moments) -> DistanceEstimate:
    """Estimate the MCD from unit vectors to the training data, of which only the mean and variance are known.

    The mean distance follows exactly from the training mean. The median's offset from the mean is measured on surrogate
    training data: these vectors, shifted and scaled to the training data's moments.
    """
    mean = np.array(moments.total) / moments.count
    variance = np.maximum(np.array(moments.squares) / moments.count - mean**2, 0)
    surrogates = mean + (vectors - vectors.mean(0)) * np.sqrt(variance) / np.maximum(vectors.std(0), 1e-9)
    return DistanceEstimate(_median_distance(vectors, surrogates), _median_distance(surrogates, surrogates))


def _median_distance(vectors: Vectors, surrogates: Vectors) -> float:
    """Return the mean distance of all pairs, plus the median's offset among pairs that exclude a vector's surrogate."""
    distances = 1 - vectors @ surrogates.T
    others = distances[~np.eye(len(vectors), dtype=bool)] if len(vectors) > 1 else distances
    return float(np.clip(distances.mean() + np.median(others) - others.mean(), 0, 2))


def label_shifts(training: Mapping[str, float], here: Mapping[str, float]) -> list[LabelShift]:
    """Return the labels whose share changed by a factor of 1.5 or more, and beyond chance, largest change first."""
    training_total, target_total = (max(sum(counts.values()), 1e-9) for counts in (training, here))
    shifts = []
    for name in sorted({*training, *here}):
        training_share, target_share = training.get(name, 0) / training_total, here.get(name, 0) / target_total
        pooled = (training_share * training_total + target_share * target_total) / (training_total + target_total)
        noise = _STANDARD_ERRORS * np.sqrt(pooled * (1 - pooled) * (1 / training_total + 1 / target_total))
        if abs(target_share - training_share) >= max(_MIN_CHANGE, noise) and max(
            training_share, target_share
        ) >= _MIN_FACTOR * min(training_share, target_share):
            shifts.append(LabelShift(name, training_share, target_share))
    return sorted(shifts, key=lambda shift: -abs(shift.here - shift.training))
