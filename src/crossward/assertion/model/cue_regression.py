"""What each kind of cue says of the label at a site: a linear model that starts out as the cues themselves."""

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
_BUCKETS = 2048  # A cue's wording is hashed, so that the rows are the same at every site and spell nothing.
_TRUST = 3.0  # The logit that a cue gives its own label before any training: a probability of 0.91.
_PULL = 0.25  # towards those first weights, against a loss summed over mentions

CueCounts = Counter[tuple[int, ...]]
"""Mentions by their `features` and then the place of their label in `LABELS`. The counts add up across sites."""


def features(target: Instance) -> tuple[int, ...]:
    """The rows of weights whose sum is a target's logits: a bias, its reason, its neighbours, and its cue's wording."""
    reason, cue = target.assertion.reason, target.assertion.cue
    wording = " ".join([reason, *cue_keys(cue.text if cue else "")]).encode("utf-8", "replace")
    kinds = (reason, target.before, target.after)
    rows = [place * len(_REASONS) + _REASONS.index(kind) for place, kind in enumerate(kinds)]
    return 0, *rows, len(kinds) * len(_REASONS) + zlib.crc32(wording) % _BUCKETS


def initial_weights() -> NDArray[np.float32]:
    """Weights that give the cues' own labels. Where a site has no Maybe, an uncertain disease leans to Yes."""
    weights = np.zeros((3 * len(_REASONS) + _BUCKETS, len(LABELS)), np.float32)
    for reason in Reason:
        weights[_REASONS.index(reason), LABELS.index(reason.label)] = _TRUST
    weights[_REASONS.index(Reason.UNCERTAIN), LABELS.index(Label.YES)] = _TRUST / 3
    return weights


def barred(classes: Collection[Label]) -> NDArray[np.float32]:
    """What to add to logits so that only `classes` have any probability."""
    return np.array([0 if label in classes else -np.inf for label in LABELS], np.float32)


def fit_cue_weights(counts: CueCounts, classes: Collection[Label] = LABELS) -> Arrays:
    """Logistic regression on the counts, drawn towards the cues. Summed counts give exactly the pooled model."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    patterns = np.array(sorted(counts))
    rows, truth, sizes = patterns[:, :-1], patterns[:, -1], np.array([counts[each] for each in sorted(counts)])
    start = initial_weights()

    def loss_and_gradient(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        change = flat.reshape(start.shape)
        logs = log_softmax((start + change)[rows].sum(1) + barred(classes), axis=1)
        errors = sizes[:, None] * (np.exp(logs) - np.eye(len(LABELS))[truth])
        gradient = 2 * _PULL * change
        np.add.at(gradient, rows, errors[:, None])
        return _PULL * flat @ flat - sizes @ logs[np.arange(len(truth)), truth], gradient.ravel()

    change = minimize(loss_and_gradient, np.zeros(start.size), jac=True, method="L-BFGS-B").x
    return {"cue_weights": (start + change.reshape(start.shape)).astype(np.float32)}


@dataclass(frozen=True, slots=True)
class CueScorer:
    """The scorer of a model without an encoder."""

    weights: Arrays

    @classmethod
    def load(cls, folder: ModelFolder) -> Self:
        return cls(folder.arrays("head"))

    def save(self, folder: ModelFolder) -> None:
        folder.write_arrays("head", self.weights)

    def logits(self, targets: Sequence[Instance]) -> NDArray[np.float32]:
        return np.asarray(self.weights["cue_weights"][np.array([features(each) for each in targets])].sum(1))
