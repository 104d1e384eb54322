"""One model on every test set. It reads each test case once, however many sets have it."""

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
from crossward.transfer.study.cases import Case

CLASS_COLUMNS = [f"{measure}_{label.lower()}" for measure in ("auc", "ppv") for label in LABELS]
CODE_COLUMNS = ["micro_f1"]
_POINTS = 100

Curve = dict[str, list[float]]
"""`recall` and `precision` as the threshold falls, and for a class its `false_positive_rate`."""


@dataclass(frozen=True, slots=True)
class Result:
    """A pair's scores by column, without those that are undefined, and its curves by class."""

    scores: dict[str, float | None]
    curves: dict[str, Curve]


def score_classifier(
    model: Path, device: str | None, cases: Sequence[Case], tests: Mapping[str, list[int]], trained: Collection[str]
) -> dict[str, Result]:
    rows = _all_rows(tests)
    answers = Classifier.load(model, device).classify([cases[row].row for row in rows])
    probabilities = np.zeros((len(cases), len(LABELS)))
    probabilities[rows] = answers[list(PROBABILITY_COLUMNS)].to_numpy(float)
    truth = np.array([LABELS.index(case.labels[0]) for case in cases])
    return {name: class_result(truth[own], probabilities[own], trained) for name, own in tests.items()}


def class_result(truth: NDArray[np.intp], probabilities: NDArray[np.float64], trained: Collection[str]) -> Result:
    """A class is scored if the model was `trained` on it, and the test set has both it and another."""
    scores = score_classes([label.value for label in LABELS], truth, probabilities, np.zeros(len(truth), np.intp))
    result = Result({}, {})
    for label, curves in scores.curves.items():
        if label in trained:
            name = label.lower()
            result.scores[f"auc_{name}"] = scores[f"{name}_auc"]
            result.scores[f"ppv_{name}"] = scores[f"{name}_ppv_at_90_recall"]
            result.curves[label] = _thinned(
                recall=curves.recall, precision=curves.precision, false_positive_rate=curves.false_positive_rate
            )
    return result


def score_coder(
    model: Path, device: str | None, cases: Sequence[Case], tests: Mapping[str, list[int]]
) -> dict[str, Result]:
    coder = Coder.load(model, device)
    notes = [Note(str(row), cases[row].row["text"], row=row) for row in _all_rows(tests)]
    proposed = {}
    with progress("Coding notes", len(notes)) as advance:
        for note, _, proposals in coder.proposals(notes, CareSetting.INPATIENT, max(RANKS)):
            proposed[note.row] = {each.code: each.probability for each in proposals}
            advance(1)
    return {
        name: code_result([cases[row].labels for row in own], [proposed[row] for row in own], coder.model.threshold)
        for name, own in tests.items()
    }


def code_result(true: Sequence[Sequence[str]], proposed: Sequence[Mapping[str, float]], threshold: float) -> Result:
    """A true code that was never proposed is a miss at every threshold, so the curve stops short of full recall."""
    if not (labels := sum(map(len, true))):
        return Result({}, {})
    assigned = [{code for code, probability in each.items() if probability >= threshold} for each in proposed]
    result = Result({"micro_f1": float(ConfusionCounts.of_sets(assigned, [set(each) for each in true]).f1()[0])}, {})
    found = [(each[code], code in codes) for codes, each in zip(true, proposed, strict=True) for code in each]
    if found:
        probabilities, right = np.array(sorted(found, reverse=True)).T
        last_of_ties = np.flatnonzero(np.diff(probabilities, append=-1))
        hits = right.cumsum()[last_of_ties]
        result.curves["All codes"] = _thinned(recall=hits / labels, precision=hits / (last_of_ties + 1))
    return result


def _all_rows(tests: Mapping[str, list[int]]) -> list[int]:
    return sorted({row for rows in tests.values() for row in rows})


def _thinned(**rates: ArrayLike) -> Curve:
    """Points at even steps along the curve."""
    points = np.array(list(rates.values()))
    travelled = np.abs(np.diff(points, prepend=points[:, :1])).sum(0).cumsum()
    kept = np.unique(np.searchsorted(travelled, np.linspace(0, travelled[-1], _POINTS)))
    return dict(zip(rates, points[:, kept].round(3).tolist(), strict=True))
