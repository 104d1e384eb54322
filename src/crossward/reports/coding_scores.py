"""A coder's evaluation, and a comparison of coders, as tables."""

from pathlib import Path

from crossward.files import write_json
from crossward.metrics.coding import RANKS, Scores
from crossward.models.settings import Vary
from crossward.notes.writing import write_table
from crossward.reports.figures import GROUPS_NOTE, GroupScore, ReportTable, figure, weakest_first, with_interval
from crossward.reports.pages import write_page
from crossward.tasks.evaluate.ablation import Comparison
from crossward.tasks.evaluate.coding import Evaluation

_INTERVALS = "In brackets: 95% intervals, from resampling patients."
_TERMS = (
    "Precision is the share of assigned codes that are right, recall the share of true codes (labels) that are "
    "assigned, and F1 combines them. Micro scores count every label alike, and macro scores every distinct code. MAP "
    "and precision at k score the ranking, whatever the threshold. A category is a code's first three characters. A "
    "score is undefined if there is nothing to divide by. This page quotes no note."
)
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
    counted_in = "training notes had the code" if evaluation.trained else "notes have the code or were assigned it"
    tables = [
        ReportTable(title, ["", "Full codes", "Categories"], overall, _INTERVALS),
        _groups_table("By chapter, weakest first", evaluation.by_chapter, evaluation.codes),
        _groups_table(f"By how many {counted_in}", evaluation.by_frequency, evaluation.codes, keep_order=True),
        _groups_table("By group, weakest first", evaluation.by, evaluation.codes),
    ]
    return [table for table in tables if table.rows]


def _groups_table(title: str, groups: dict[str, Scores], overall: Scores, *, keep_order: bool = False) -> ReportTable:
    f1 = {
        name: GroupScore(scores["micro_f1"], scores.intervals.get("micro_f1"), max(scores.labels, scores.assigned))
        for name, scores in groups.items()
    }

    def row(name: str) -> list[str]:
        scores = groups[name]
        sizes = (f"{size:,}" for size in (scores.notes, scores.labels, scores.assigned))
        return [name or "(blank)", *sizes, *_micro(scores), f1[name].verdict(overall["micro_f1"])]

    columns = ["", "Notes", "Labels", "Assigned", "Precision", "Recall", "Micro F1", ""]
    return ReportTable(title, columns, [*map(row, groups if keep_order else weakest_first(f1))], GROUPS_NOTE)


def comparison_table(comparison: Comparison) -> ReportTable:
    """Return a table with a row for each model of a comparison."""
    rows = [
        [arm.name, str(arm.mean_tokens or ""), *_micro(arm.scores), format_score(arm.scores, "map")]
        for arm in comparison.arms
    ]
    title = f"{_VARIED[comparison.vary]}: {comparison.recipe} recipe, {comparison.code_system}"
    return ReportTable(title, ["", "Mean tokens", "Precision", "Recall", "Micro F1", "MAP"], rows, _INTERVALS)


def write_evaluation(evaluation: Evaluation, path: Path, origin: str = "") -> None:
    """Write the tables of an evaluation as an HTML page."""
    write_page("tables.html", path, origin, title="Evaluation", lead=_TERMS, grids=evaluation_tables(evaluation))


def write_comparison(comparison: Comparison, folder: Path, origin: str = "") -> None:
    """Write `report.html`, `report.json` and `table.csv` into a folder."""
    data = comparison.to_data()
    columns = {"name": str, "mean_tokens": float, **dict.fromkeys(_NAMES, float)}
    write_table(data["rows"], folder / "table.csv", columns)
    write_json(data, folder / "report.json")
    write_page(
        "tables.html",
        folder / "report.html",
        origin,
        title="Comparison",
        lead=_TERMS,
        grids=[comparison_table(comparison)],
    )


def _micro(scores: Scores) -> list[str]:
    return [figure(scores["micro_precision"]), figure(scores["micro_recall"]), format_score(scores, "micro_f1")]
