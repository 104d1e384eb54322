"""The demo's report."""

import shlex
from dataclasses import replace
from pathlib import Path

from crossward.assertion.labels import Reason
from crossward.demo import Demo
from crossward.reports.coded_notes import shaded
from crossward.reports.coding_scores import format_score
from crossward.reports.federation import site_answers, write_simulation
from crossward.reports.figures import ReportTable
from crossward.reports.forecasts import forecast_tables
from crossward.reports.pages import made_from, write_page

_NEXT_STEPS = {
    "Check the demo's codes as a coder would": "review {notes} --db review.db",
    "Try the trained coder": "code {test} --model {model} --out codes.html",
    "Code your own notes": "code YOUR-NOTES.csv --out codes.html",
    "Audit what you have billed": "audit YOUR-CODED-NOTES.csv --out audit.html",
    "List the diseases in your notes": "mentions YOUR-NOTES.csv --terms icd10cm --out mentions.xlsx",
    "Train on your coded notes": "train YOUR-CODED-NOTES.csv --out my-coder",
    "Measure that coder": "evaluate OTHER-CODED-NOTES.csv --model my-coder --out scores.html",
    "Forecast its score at another site": "forecast THEIR-NOTES.csv --model my-coder",
    "See what sites would gain by federating": (
        "federate simulate CODED-NOTES.csv --by site --test OTHER-CODED-NOTES.csv --out federation"
    ),
}


def next_steps(folder: Path) -> list[tuple[str, str]]:
    """Return what a newcomer may want to do after the demo in this folder, each with its command."""
    files = {name.partition(".")[0]: shlex.quote(str(folder / name)) for name in ("notes.csv", "test.csv", "model")}
    return [(purpose, f"crossward {command.format_map(files)}") for purpose, command in _NEXT_STEPS.items()]


def scores_table(demo: Demo) -> ReportTable:
    """Return the table of the built-in and the trained coder's scores."""
    measures = {"micro_precision": "Precision", "micro_recall": "Recall", "micro_f1": "Micro F1"}
    rows = [
        [name, *(format_score(result.codes, measure) for measure in measures)]
        for name, result in demo.evaluations.items()
    ]
    note = (
        "Precision is the share of assigned codes that are right, recall the share of true codes that are assigned, "
        "and F1 combines them. In brackets: 95% intervals. Scores on synthetic notes are no evidence of accuracy."
    )
    return ReportTable("Before and after training, on synthetic test notes", ["", *measures.values()], rows, note)


def write_demo(demo: Demo, path: Path) -> None:
    """Write the demo's HTML page, and the federation's report beside it."""
    write_simulation(demo.simulation, path.parent / "federation", made_from("train.csv", "test.csv"))
    first_mentions = {row["reason"]: row for row in reversed(demo.mentions)}
    write_page(
        "demo.html",
        path,
        title="What crossward does",
        origin=made_from(
            "notes.csv", "train.csv", "test.csv", model="the built-in rules, and a coder that the demo trained"
        ),
        notes=shaded(demo.coded),
        claim=demo.claim,
        mentions=[first_mentions[reason] for reason in Reason if reason in first_mentions],
        example=demo.example,
        scores=scores_table(demo),
        answers=site_answers(demo.simulation),
        forecast=[replace(next(forecast_tables(demo.forecast)), note=demo.forecast.assumption or "")],
        steps=next_steps(path.parent),
    )
