"""Two-sample measures that detect differences which a median hides, such as a set that is only half new."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from crossward.notes.splits import group_numbers, group_split
from crossward.transfer.distance.mcd import Vectors
from crossward.transfer.texts import DistinctText

MAX_COMPARED = 2000
"""The most texts used from each set. Both measures are costly on large sets, and stable well below this size."""
_FOLDS = 5
_INVERSE_PENALTY = 1.0


def squared_mmd(a: Vectors, b: Vectors) -> float | None:
    """Return the unbiased squared maximum mean discrepancy between two sets of unit vectors.

    The kernel is Gaussian, with the median distance as its bandwidth.
    """
    if min(len(a), len(b)) < 2:
        return None
    both = np.vstack([a, b])
    squared = np.maximum(2 - 2 * both @ both.T, 0)
    width = max(float(np.median(squared[~np.tri(len(both), dtype=bool)])), 1e-6)
    kernel = np.exp(squared / (-2 * width))
    np.fill_diagonal(kernel, 0)
    m, n = len(a), len(b)
    in_a, in_b, across = (block.sum(dtype=np.float64) for block in (kernel[:m, :m], kernel[m:, m:], kernel[:m, m:]))
    return float(in_a / (m * (m - 1)) + in_b / (n * (n - 1)) - 2 * across / (m * n))


def domain_auc(a: Vectors, b: Vectors, folds: NDArray[np.intp]) -> float | None:
    """Return the cross-validated AUC of a logistic regression that tells the sets apart. Chance is 0.5."""
    if min(len(a), len(b)) < _FOLDS:
        return None
    both, domain = np.vstack([a, b]), np.repeat([0, 1], [len(a), len(b)])
    both -= both.mean(0)
    both /= max(float(np.sqrt(np.square(both).sum(1).mean())), 1e-6)  # An encoder's vectors may crowd in a narrow cone.
    aucs = []
    for fold in range(_FOLDS):
        tested = folds == fold
        if len(set(domain[tested])) == len(set(domain[~tested])) == 2:
            model = LogisticRegression(C=_INVERSE_PENALTY, class_weight="balanced", max_iter=1000)
            model.fit(both[~tested], domain[~tested])
            aucs.append(roc_auc_score(domain[tested], model.decision_function(both[tested])))
    return float(np.mean(aucs)) if aucs else None


def assign_folds(a: Sequence[DistinctText], b: Sequence[DistinctText], seed: int) -> NDArray[np.intp]:
    """Return a cross-validation fold for each text of `a` and then of `b`.

    The texts of one patient, or else of one note, share a fold, and so do both copies of a text that is in both sets. A
    patient in both sets also has one fold: a classifier trained on their texts from one set would misclassify their
    texts from the other.
    """
    folds: dict[str, int] = {}
    patients: dict[str, int] = {}
    for texts in (a, b):
        groups = group_numbers([entry.note.patient or f"note {entry.note.id}" for entry in texts])
        if too_few := groups.max() + 1 < _FOLDS:
            groups = np.arange(len(texts))
        for entry, fold in zip(texts, group_split(groups, [1 / _FOLDS] * _FOLDS, seed).tolist(), strict=True):
            if entry.note.patient and not too_few:
                fold = patients.setdefault(entry.note.patient, fold)
            folds.setdefault(entry.text, fold)
    return np.array([folds[entry.text] for entry in (*a, *b)])
