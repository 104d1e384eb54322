"""A classifier's evaluation as tables, and as a page with its ROC and precision-recall curves."""

from dataclasses import dataclass
from pathlib import Path

from crossward.metrics.assertion import ClassScores, Curves
from crossward.reports.figures import GROUPS_NOTE, GroupScore, ReportTable, figure, weakest_first, with_interval
from crossward.reports.pages import write_page
from crossward.tasks.evaluate.assertion import AssertionEvaluation

_NAMES = {
    "auc": "ROC AUC",
    "average_precision": "Average precision",
    "ppv_at_90_recall": "PPV at 0.9 recall",
    "f1": "F1",
}
_INTERVALS = "In brackets: 95% intervals, from resampling patients, notes or sentences."
_UNDEFINED = " The means leave out what is undefined."
_NO_PROBABILITIES = " The cues give no probabilities, so all but F1 rest on one threshold."


@dataclass(frozen=True, slots=True)
class _ClassCurve:
    """One class's curve, with the area under it as text."""

    name: str
    area: str
    points: list[tuple[float, float]]


def assertion_tables(evaluation: AssertionEvaluation) -> list[ReportTable]:
    """Return the tables of scores by class, the confusion matrix, and any scores by group."""
    scores = evaluation.scores
    counts = dict(zip(scores.classes, scores.confusion, strict=True))
    rows = [[name, f"{sum(row):,}", *_measures(scores, name.lower())] for name, row in counts.items()]
    note = _INTERVALS + _UNDEFINED * (None in scores.values.values()) + _NO_PROBABILITIES * (not evaluation.trained)
    columns = ["", "Mentions", *_NAMES.values()]
    tables = [
        ReportTable(
            f"{'A trained model' if evaluation.trained else 'The cues'} on {scores.mentions:,} mentions",
            columns,
            [*rows, ["Macro mean", f"{scores.mentions:,}", *_measures(scores, "macro")]],
            note,
        ),
        ReportTable(
            "Confusion matrix",
            ["Label", *(f"Predicted {name}" for name in counts)],
            [[name, *(f"{count:,}" for count in row)] for name, row in counts.items()],
        ),
    ]
    f1 = {
        name: GroupScore(group["macro_f1"], group.intervals.get("macro_f1"), group.mentions)
        for name, group in evaluation.by.items()
    }
    groups = [
        [
            name or "(blank)",
            f"{f1[name].labels:,}",
            *_measures(evaluation.by[name], "macro"),
            f1[name].verdict(scores["macro_f1"]),
        ]
        for name in weakest_first(f1)
    ]
    by_group = ReportTable("Macro means by group, lowest F1 first", [*columns, ""], groups, GROUPS_NOTE)
    return [*tables, by_group] if groups else tables


def write_assertion_evaluation(evaluation: AssertionEvaluation, path: Path, origin: str = "") -> None:
    """Write the tables and the curves as an HTML page."""
    scores = evaluation.scores
    roc, precision = [], []
    for name, curves in scores.curves.items():
        points = [(0.0, 0.0), *zip(curves.false_positive_rate, curves.recall, strict=True)]
        roc.append(_ClassCurve(name, figure(scores[f"{name.lower()}_auc"]), points))
        precision.append(_ClassCurve(name, figure(scores[f"{name.lower()}_average_precision"]), _steps(curves)))
    tables = assertion_tables(evaluation)
    write_page("assertion_scores.html", path, origin, title="Evaluation", grids=tables, roc=roc, precision=precision)


def _measures(scores: ClassScores, prefix: str) -> list[str]:
    return [with_interval(scores[f"{prefix}_{name}"], scores.intervals.get(f"{prefix}_{name}")) for name in _NAMES]


def _steps(curves: Curves) -> list[tuple[float, float]]:
    """Return the precision-recall curve as a step function, whose area is the average precision."""
    steps = zip([0.0, *curves.recall], curves.recall, curves.precision, strict=False)
    return [(recall, precision) for start, end, precision in steps for recall in (start, end)]
