"""A coder's evaluation, and a comparison of coders, as tables."""

from pathlib import Path

from crossward.files import write_json
from crossward.metrics.coding import RANKS, Scores
from crossward.models.settings import Vary
from crossward.notes.writing import write_table
from crossward.reports.figures import ReportTable, figure, with_interval
from crossward.reports.pages import write_page
from crossward.tasks.evaluate.ablation import Comparison
from crossward.tasks.evaluate.coding import Evaluation

_INTERVALS = "In brackets: 95% intervals, from resampling patients."
_NAMES = {
    **{
        f"{mean}_{name.lower()}": f"{mean.capitalize()} {name}"
        for mean in ("micro", "macro")
        for name in ("precision", "recall", "F1")
    },
    "map": "MAP",
    **{f"precision_at_{k}": f"Precision at {k}" for k in RANKS},
}
_VARIED = {
    Vary.ENCODER: "Encoders",
    Vary.PREPROCESSING: "Punctuation and Chinese characters",
    Vary.ATTENTION: "Attention",
    Vary.TEXT: "Text",
}


def format_score(scores: Scores, name: str) -> str:
    """Return one score with its interval, as text."""
    return with_interval(scores[name], scores.intervals.get(name))


def evaluation_tables(evaluation: Evaluation) -> list[ReportTable]:
    """Return the table of overall scores, then those by chapter, code frequency and group."""
    overall = [
        [title, format_score(evaluation.codes, name), format_score(evaluation.categories, name)]
        for name, title in _NAMES.items()
    ]
    title = f"{evaluation.codes.notes:,} notes, {evaluation.code_system}, threshold {evaluation.threshold}"
    parts = {
        "By chapter": evaluation.by_chapter,
        "By code frequency": evaluation.by_frequency,
        "By group": evaluation.by,
    }
    return [
        ReportTable(title, ["", "Full codes", "Categories"], overall, _INTERVALS),
        *(
            ReportTable(
                heading,
                ["", "Labels", "Precision", "Recall", "Micro F1"],
                [[name, f"{scores.labels:,}", *_micro(scores)] for name, scores in part.items()],
            )
            for heading, part in parts.items()
            if part
        ),
    ]


def comparison_table(comparison: Comparison) -> ReportTable:
    """Return a table with a row for each model of a comparison."""
    rows = [
        [arm.name, str(arm.mean_tokens or ""), *_micro(arm.scores), format_score(arm.scores, "map")]
        for arm in comparison.arms
    ]
    title = f"{_VARIED[comparison.vary]}: {comparison.recipe} recipe, {comparison.code_system}"
    return ReportTable(title, ["", "Mean tokens", "Precision", "Recall", "Micro F1", "MAP"], rows, _INTERVALS)


def write_evaluation(evaluation: Evaluation, path: Path) -> None:
    """Write the tables of an evaluation as an HTML page."""
    write_page("tables.html", path, title="Evaluation", lead="", grids=evaluation_tables(evaluation))


def write_comparison(comparison: Comparison, folder: Path) -> None:
    """Write `report.html`, `report.json` and `table.csv` into a folder."""
    data = comparison.to_data()
    columns = {"name": str, "mean_tokens": float, **dict.fromkeys(_NAMES, float)}
    write_table(data["rows"], folder / "table.csv", columns)
    write_json(data, folder / "report.json")
    write_page("tables.html", folder / "report.html", title="Comparison", lead="", grids=[comparison_table(comparison)])


def _micro(scores: Scores) -> list[str]:
    return [figure(scores["micro_precision"]), figure(scores["micro_recall"]), format_score(scores, "micro_f1")]
