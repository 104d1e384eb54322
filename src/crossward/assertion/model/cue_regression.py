"""A logistic regression on cue features, which learns how a site labels each kind of cue.

Its initial weights reproduce the cue rules, and training is regularized towards them.
"""

import zlib
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from crossward.assertion.labels import Label, Reason
from crossward.assertion.mentions.instances import LABELS, Instance
from crossward.assertion.words import cue_keys
from crossward.models.folder import Arrays, ModelFolder

_REASONS = (None, *Reason)
_HASH_BUCKETS = 2048  # A cue's wording is hashed, so that all sites share the same rows and no text is stored.
_PRIOR_LOGIT = 3.0  # The logit that a cue gives its own label before any training: a probability of 0.91.
_L2_PENALTY = 0.25  # on the distance from the initial weights, added to a loss that is summed over mentions

CueCounts = Counter[tuple[int, ...]]
"""Mention counts, keyed by (*features, label index). Counts from several sites can be added."""


def features(instance: Instance) -> tuple[int, ...]:
    """Return the indices of the weight rows whose sum is an instance's logits.

    They stand for the cues' reason, the nearest cue before, the nearest cue after, and the cue's hashed wording, after
    row 0, which is the bias.
    """
    reason, cue = instance.assertion.reason, instance.assertion.cue
    wording = " ".join([reason, *cue_keys(cue.text if cue else "")]).encode("utf-8", "replace")
    kinds = (reason, instance.before, instance.after)
    rows = [slot * len(_REASONS) + _REASONS.index(kind) for slot, kind in enumerate(kinds)]
    return 0, *rows, len(kinds) * len(_REASONS) + zlib.crc32(wording) % _HASH_BUCKETS


def initial_weights() -> NDArray[np.float32]:
    """Return weights that reproduce the cues' labels. If Maybe is masked out, uncertain becomes Yes."""
    weights = np.zeros((3 * len(_REASONS) + _HASH_BUCKETS, len(LABELS)), np.float32)
    for reason in Reason:
        weights[_REASONS.index(reason), LABELS.index(reason.label)] = _PRIOR_LOGIT
    weights[_REASONS.index(Reason.UNCERTAIN), LABELS.index(Label.YES)] = _PRIOR_LOGIT / 3
    return weights


def class_mask(classes: Collection[Label]) -> NDArray[np.float32]:
    """Return the vector to add to logits so that labels outside `classes` get a probability of zero."""
    return np.array([0 if label in classes else -np.inf for label in LABELS], np.float32)


def fit_cue_weights(counts: CueCounts, classes: Collection[Label] = LABELS) -> Arrays:
    """Fit the regression, and return its weights.

    Args:
        counts: The training data. Adding several sites' counts gives exactly the model of their pooled mentions.
        classes: The labels that the model may predict.
    """
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    patterns = np.array(sorted(counts))
    rows, truth, sizes = patterns[:, :-1], patterns[:, -1], np.array([counts[pattern] for pattern in sorted(counts)])
    start = initial_weights()

    def loss_and_gradient(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        change = flat.reshape(start.shape)
        log_probabilities = log_softmax((start + change)[rows].sum(1) + class_mask(classes), axis=1)
        errors = sizes[:, None] * (np.exp(log_probabilities) - np.eye(len(LABELS))[truth])
        gradient = 2 * _L2_PENALTY * change
        np.add.at(gradient, rows, errors[:, None])
        return _L2_PENALTY * flat @ flat - sizes @ log_probabilities[np.arange(len(truth)), truth], gradient.ravel()

    change = minimize(loss_and_gradient, np.zeros(start.size), jac=True, method="L-BFGS-B").x
    return {"cue_weights": (start + change.reshape(start.shape)).astype(np.float32)}


@dataclass(frozen=True, slots=True)
class CueScorer:
    """Computes logits from cue features alone, for a model without an encoder."""

    weights: Arrays

    @classmethod
    def load(cls, folder: ModelFolder) -> Self:
        """Read the weights from a model folder."""
        return cls(folder.arrays("head"))

    def save(self, folder: ModelFolder) -> None:
        """Write the weights to a model folder."""
        folder.write_arrays("head", self.weights)

    def logits(self, instances: Sequence[Instance]) -> NDArray[np.float32]:
        """Return logits of shape (instances, labels)."""
        return np.asarray(self.weights["cue_weights"][np.array([features(instance) for instance in instances])].sum(1))
