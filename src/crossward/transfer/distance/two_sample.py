"""Two measures that see what a median can hide, such as a set that is half familiar and half new."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from crossward.notes.splits import group_numbers, group_split
from crossward.transfer.distance.mcd import Vectors
from crossward.transfer.texts import Text

MOST_COMPARED = 2000
"""Texts from each set. Both measures grow faster than their input, and are steady long before this."""
_FOLDS = 5
_INVERSE_PENALTY = 1.0


def squared_mmd(a: Vectors, b: Vectors) -> float | None:
    """The unbiased estimate for unit vectors, under a Gaussian kernel as wide as their median distance."""
    if min(len(a), len(b)) < 2:
        return None
    both = np.vstack([a, b])
    squared = np.maximum(2 - 2 * both @ both.T, 0)
    width = max(float(np.median(squared[~np.tri(len(both), dtype=bool)])), 1e-6)
    kernel = np.exp(squared / (-2 * width))
    np.fill_diagonal(kernel, 0)
    m, n = len(a), len(b)
    in_a, in_b, across = (each.sum(dtype=np.float64) for each in (kernel[:m, :m], kernel[m:, m:], kernel[:m, m:]))
    return float(in_a / (m * (m - 1)) + in_b / (n * (n - 1)) - 2 * across / (m * n))


def domain_auc(a: Vectors, b: Vectors, folds: NDArray[np.intp]) -> float | None:
    """How well a logistic regression tells the sets apart in folds that it has not seen: 0.5 is not at all."""
    if min(len(a), len(b)) < _FOLDS:
        return None
    both, side = np.vstack([a, b]), np.repeat([0, 1], [len(a), len(b)])
    both -= both.mean(0)
    both /= max(float(np.sqrt(np.square(both).sum(1).mean())), 1e-6)  # An encoder's vectors may crowd in a narrow cone.
    areas = []
    for fold in range(_FOLDS):
        tested = folds == fold
        if len(set(side[tested])) == len(set(side[~tested])) == 2:
            model = LogisticRegression(C=_INVERSE_PENALTY, class_weight="balanced", max_iter=1000)
            model.fit(both[~tested], side[~tested])
            areas.append(roc_auc_score(side[tested], model.decision_function(both[tested])))
    return float(np.mean(areas)) if areas else None


def folds_of(a: Sequence[Text], b: Sequence[Text], seed: int) -> NDArray[np.intp]:
    """A patient's texts, or else a note's, share a fold, and so do the two copies of a text that both sets have.

    A patient in both sets has one fold too: having learned one side of them, a classifier gets the other wrong.
    """
    folds: dict[str, int] = {}
    patients: dict[str, int] = {}
    for texts in (a, b):
        owners = group_numbers([each.note.patient or f"note {each.note.id}" for each in texts])
        if too_few := owners.max() + 1 < _FOLDS:
            owners = np.arange(len(texts))
        for each, fold in zip(texts, group_split(owners, [1 / _FOLDS] * _FOLDS, seed).tolist(), strict=True):
            if each.note.patient and not too_few:
                fold = patients.setdefault(each.note.patient, fold)
            folds.setdefault(each.text, fold)
    return np.array([folds[each.text] for each in (*a, *b)])
