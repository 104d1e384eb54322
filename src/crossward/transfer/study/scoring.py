"""Scoring one model on every test set of a study. A case that is in several sets is predicted once."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crossward.assertion.classifier import PROBABILITY_COLUMNS, Classifier
from crossward.assertion.mentions.instances import LABELS
from crossward.coding.coder import Coder
from crossward.coding.results import CareSetting
from crossward.metrics.assertion import score_classes
from crossward.metrics.coding import RANKS
from crossward.metrics.confusion import ConfusionCounts
from crossward.notes.reading import Note
from crossward.progress import progress
from crossward.transfer.study.grouping import Case

CLASS_COLUMNS = [f"{measure}_{label.lower()}" for measure in ("auc", "ppv") for label in LABELS]
CODE_COLUMNS = ["micro_f1"]
_CURVE_POINTS = 100

Curve = dict[str, list[float]]
"""`recall` and `precision` as the threshold falls, and for a class its `false_positive_rate`."""


@dataclass(frozen=True, slots=True)
class PairResult:
    """One model's defined scores on one test set, by column of `pairs.csv`, and its curves by class."""

    scores: dict[str, float | None]
    curves: dict[str, Curve]


def score_classifier(
    model: Path, device: str | None, cases: Sequence[Case], tests: Mapping[str, list[int]], trained: Collection[str]
) -> dict[str, PairResult]:
    """Score the classifier in the folder `model` on each test set. `trained` are the classes it was trained on."""
    rows = _all_rows(tests)
    predictions = Classifier.load(model, device).classify([cases[row].row for row in rows])
    probabilities = np.zeros((len(cases), len(LABELS)))
    probabilities[rows] = predictions[list(PROBABILITY_COLUMNS)].to_numpy(float)
    truth = np.array([LABELS.index(case.labels[0]) for case in cases])
    return {
        name: class_result(truth[test_rows], probabilities[test_rows], trained) for name, test_rows in tests.items()
    }


def class_result(truth: NDArray[np.intp], probabilities: NDArray[np.float64], trained: Collection[str]) -> PairResult:
    """Return the AUC, PPV and curves of each class that was `trained` on and has positive and negative test cases."""
    scores = score_classes([label.value for label in LABELS], truth, probabilities, np.zeros(len(truth), np.intp))
    result = PairResult({}, {})
    for label, curves in scores.curves.items():
        if label in trained:
            name = label.lower()
            result.scores[f"auc_{name}"] = scores[f"{name}_auc"]
            result.scores[f"ppv_{name}"] = scores[f"{name}_ppv_at_90_recall"]
            result.curves[label] = _downsampled(
                recall=curves.recall, precision=curves.precision, false_positive_rate=curves.false_positive_rate
            )
    return result


def score_coder(
    model: Path, device: str | None, cases: Sequence[Case], tests: Mapping[str, list[int]]
) -> dict[str, PairResult]:
    """Score the coder in the folder `model` on each test set."""
    coder = Coder.load(model, device)
    notes = [Note(str(row), cases[row].row["text"], row=row) for row in _all_rows(tests)]
    candidates = {}
    with progress("Coding notes", len(notes)) as advance:
        for note, _, scored_codes in coder.predictions(notes, CareSetting.INPATIENT, max(RANKS)):
            candidates[note.row] = {scored.code: scored.probability for scored in scored_codes}
            advance(1)
    return {
        name: code_result(
            [cases[row].labels for row in test_rows], [candidates[row] for row in test_rows], coder.model.threshold
        )
        for name, test_rows in tests.items()
    }


def code_result(
    true: Sequence[Sequence[str]], candidates: Sequence[Mapping[str, float]], threshold: float
) -> PairResult:
    """Return the micro-F1 and the precision-recall curve of each note's candidate codes.

    A true code that is not a candidate is missed at every threshold, so the curve can stop short of full recall.
    """
    if not (labels := sum(map(len, true))):
        return PairResult({}, {})
    assigned = [{code for code, probability in by_code.items() if probability >= threshold} for by_code in candidates]
    result = PairResult(
        {"micro_f1": float(ConfusionCounts.of_sets(assigned, [set(codes) for codes in true]).f1()[0])}, {}
    )
    scored = [
        (by_code[code], code in codes) for codes, by_code in zip(true, candidates, strict=True) for code in by_code
    ]
    if scored:
        probabilities, is_true = np.array(sorted(scored, reverse=True)).T
        last_of_ties = np.flatnonzero(np.diff(probabilities, append=-1))
        true_positives = is_true.cumsum()[last_of_ties]
        result.curves["All codes"] = _downsampled(
            recall=true_positives / labels, precision=true_positives / (last_of_ties + 1)
        )
    return result


def _all_rows(tests: Mapping[str, list[int]]) -> list[int]:
    return sorted({row for rows in tests.values() for row in rows})


def _downsampled(**rates: ArrayLike) -> Curve:
    """Return evenly spaced points along a curve."""
    points = np.array(list(rates.values()))
    travelled = np.abs(np.diff(points, prepend=points[:, :1])).sum(0).cumsum()
    kept = np.unique(np.searchsorted(travelled, np.linspace(0, travelled[-1], _CURVE_POINTS)))
    return dict(zip(rates, points[:, kept].round(3).tolist(), strict=True))
