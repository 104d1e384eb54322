"""`report.html`: what a study shows, then the figures and tables behind it."""

from pathlib import Path

from crossward.notes.reading import left_out_lines
from crossward.progress import counted
from crossward.reports.figures import Finding
from crossward.reports.plots import Findings, Part, write_plots
from crossward.reports.study import charts, tables
from crossward.reports.study.curves import curve_plots
from crossward.reports.study.findings import findings
from crossward.reports.study.wording import MEASURES, capital, groups_of, listed
from crossward.transfer.study.cohorts import MOST_IN_FULL
from crossward.transfer.study.description import Description
from crossward.transfer.study.running import Study
from crossward.transfer.study.tables import measures_of

_NUMBERS = {"auc": ("2", "3", "2", "S2"), "micro_f1": ("2", "3", "2", "S2"), "ppv": ("S6", "S7", "S6", "S5")}
"""For each measure, the generalization paper's numbers for its bar chart, scatter plot, regressions and scores."""


def write_study(study: Study, folder: Path, origin: str = "") -> None:
    """Write a study's findings, figures and tables to `report.html` in a folder."""
    design, groups = study.description, groups_of(study)
    parts: list[Part] = [Findings("What it shows", findings(study))]
    if design:
        parts += [Findings("How it was run", _method(design)), tables.composition(design)]
    for measure in measures_of(study.pairs):
        bars, scatter, regressions, scores = _NUMBERS[measure]
        parts += [
            capital(MEASURES[measure]),
            *charts.bars(study, measure, bars),
            *charts.scatter(study, measure, scatter),
        ]
        parts += [tables.regressions(study, measure, regressions), tables.scores(study, measure, scores)]
    parts += ["Statistics", tables.anovas(study), tables.distance_tests(study), tables.left_out(study)]
    if not study.intra.empty:
        parts.append(tables.within(study))
    if design:
        parts += ["Curves", *curve_plots(study)]
        parts += [
            "The groups",
            tables.contents(design),
            tables.commonest(design),
            charts.lengths(design),
        ]
    lead = (
        f"{counted(len(study.pairs), 'pair')} of a model and a test set, from {listed(groups)}. Figures and tables are "
        "numbered as in “Quantification of BERT Diagnosis Generalizability Across Medical Specialties Using Semantic "
        "Dataset Distance”. This page quotes no note."
    )
    if not design:
        lead += " It was made from a table of pairs, so it has no curves and no description of the groups."
    write_plots(
        folder / "report.html", f"Generalization across {design.by if design else 'groups'}", lead, parts, origin=origin
    )


def _method(design: Description) -> list[Finding]:
    split = f"Each group was split 70/30, with training and test kept apart by {listed(design.kept_apart_by)}."
    if "patient" not in design.kept_apart_by:
        unnamed = "patients" if "note" in design.kept_apart_by else "patients or notes"
        split += f" The table names no {unnamed}, so one may be on both sides, which would flatter native pairs."
    models = f"Each of the {len(design.composition)} combinations of groups has a model and a test set."
    if len(design.groups) > MOST_IN_FULL:
        models = (
            f"All {2 ** len(design.groups) - 1:,} combinations would be too many, so this is a smaller design of "
            f"{len(design.composition)}: each group alone, all but each, and all together."
        )
    distance = "There was no encoder, so there are no distances."
    if design.encoder:
        distance = (
            f"MCD is the median cosine distance between distinct {design.text_noun}s, under {design.encoder} untuned."
        )
    once = "There is one split and one model a set. Another --seed shows how much of a difference is chance."
    lines = [split, models, distance, once, " ".join(left_out_lines(design.left_out, design.noun))]
    return [Finding("", line) for line in lines if line]
