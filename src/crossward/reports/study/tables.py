"""A study's tables."""

import math
from collections import Counter

from crossward.reports.figures import ReportTable, figure
from crossward.reports.study.wording import (
    MEASURES,
    capital,
    class_name,
    cohort_name,
    column_name,
    groups_of,
    macro_name,
    p_value,
)
from crossward.transfer.study.description import FEWEST_TO_NAME, Description
from crossward.transfer.study.running import Study
from crossward.transfer.study.tables import measures_of

_MAX_NOTE_TYPES = 15


def composition(description: Description) -> ReportTable:
    """Return Table 1: how many training and test rows each set takes from each group."""
    groups = list(description.groups)
    rows = [
        [
            cohort_name(cohort, groups),
            *(
                f"{sizes['train'][group]:,} / {sizes['test'][group]:,}" if group in sizes["train"] else ""
                for group in groups
            ),
            f"{sum(sizes['train'].values()):,} / {sum(sizes['test'].values()):,}",
            f"model-{number}",
        ]
        for number, (cohort, sizes) in enumerate(description.composition.items(), 1)
    ]
    title = f"Table 1. Training / test {description.noun}s from each group"
    return ReportTable(title, ["Set", *groups, "In all", "Folder"], rows, "A set of k groups takes a kth of each.")


def contents(description: Description) -> ReportTable:
    """Return Table S1: each group's counts of rows, labels and note types."""
    groups = description.groups.values()
    counts = {f"{description.noun.capitalize()}s": [group.cases for group in groups]}
    if description.noun == "note":
        counts["Labels"] = [group.labels.total() for group in groups]
        counts["Distinct codes"] = [len(group.labels) for group in groups]
    else:
        counts["Distinct sentences"] = [group.texts for group in groups]
        counts |= {f"Labelled {name}": [group.labels[name] for group in groups] for name in ("Yes", "No", "Maybe")}
    types = sum((group.note_types for group in groups), Counter[str]())
    for name, _ in types.most_common(_MAX_NOTE_TYPES):
        counts[f"Note type: {name}"] = [group.note_types[name] for group in groups]
    rows = [[name, *(f"{count:,}" for count in row)] for name, row in counts.items()]
    note = f"The {_MAX_NOTE_TYPES} commonest of {len(types):,} note types." * (len(types) > _MAX_NOTE_TYPES)
    return ReportTable(
        "Table S1. What each group holds, training and test together", ["", *description.groups], rows, note
    )


def commonest(description: Description) -> ReportTable:
    """Return Table S4: each group's commonest diagnoses."""
    lists = [[f"{name} ({count:,})" for name, count in group.commonest] for group in description.groups.values()]
    ranks = range(max(map(len, lists)))
    rows = [[str(rank + 1), *(names[rank] if rank < len(names) else "" for names in lists)] for rank in ranks]
    note = f"One is named only if {FEWEST_TO_NAME} unrelated {description.noun}s of the group have it."
    return ReportTable(
        f"Table S4. The commonest diagnoses, with their {description.noun}s", ["Rank", *description.groups], rows, note
    )


def anovas(study: Study) -> ReportTable:
    """Return the table of repeated-measures ANOVAs, by relation and by the number of training groups."""
    rows = [
        [
            f"{capital(macro_name(measure))} by {factor}",
            f"{len(test.cells)} {subjects}",
            ", ".join(map(figure, test.means.values())) or "undefined",
            f"F({test.df[0]}, {test.df[1]}) = {test.f:.2f}" if test.df else "undefined",
            p_value(test.p),
            figure(test.epsilon),
            p_value(test.p_greenhouse_geisser),
        ]
        for factor, subjects, tests in (
            ("relation", "models", study.statistics.relation),
            ("number of training groups", "test sets", study.statistics.diversity),
        )
        for measure, test in tests.items()
    ]
    note = (
        "Means run from native to external, or from fewest groups to most. The Greenhouse-Geisser correction, by ε, "
        "drops the assumption that the differences between levels vary equally."
    )
    return ReportTable("Repeated-measures ANOVA", ["", "Subjects", "Means", "F", "p", "ε", "Corrected p"], rows, note)


def distance_tests(study: Study) -> ReportTable:
    """Return the table of tests on MCD."""
    tests = (
        ("By relation: one-way ANOVA", "F", study.statistics.mcd_by_relation),
        ("Within a set against native: two-sample t-test", "t", study.statistics.intra_vs_native),
    )
    rows = [
        [
            name,
            ", ".join(f"{level} {mean:.3f}" for level, mean in test.means.items()) or "undefined",
            "undefined" if test.statistic is None else f"{letter} = {test.statistic:.2f}",
            p_value(test.p),
        ]
        for name, letter, test in tests
    ]
    note = "The second needs the MCD within each set: give it with --intra." * (
        study.intra.empty and not study.description
    )
    return ReportTable("Tests of MCD", ["", "Mean MCD", "Statistic", "p"], rows, note)


def regressions(study: Study, measure: str, number: str) -> ReportTable:
    """Return the table of each class's regression of a measure on MCD."""
    rows = []
    for column in measures_of(study.pairs)[measure]:
        line = study.statistics.regression[column]
        fitted = ("undefined" if value is None else f"{value:.4f}" for value in (line.slope, line.intercept, line.r2))
        rows.append([class_name(column), str(line.pairs), *fitted, p_value(line.p)])
    title = f"Table {number}. Least squares of {MEASURES[measure]} on MCD"
    note = "Pairs share models and test sets, so they are not independent, and these p-values are too small."
    return ReportTable(title, ["", "Pairs", "Slope", "Intercept", "R²", "p"], rows, note)


def left_out(study: Study) -> ReportTable:
    """Return the table of the regression's errors on groups that were left out of its fit."""
    rows = [
        [
            capital(macro_name(name) if name in MEASURES else column_name(name)),
            str(errors.pairs),
            figure(errors.regression_error),
            figure(errors.constant_error),
        ]
        for name, errors in study.statistics.left_out.items()
    ]
    note = (
        "For each group in turn, a line and a mean are fitted on the pairs whose test set lacks it, and predict every "
        "model's score on that group's own test set. The figures are mean absolute errors."
    )
    return ReportTable(
        "Predicting a group left out of the fit", ["", "Pairs", "The line's error", "The mean's error"], rows, note
    )


def scores(study: Study, measure: str, number: str) -> ReportTable:
    """Return the table of each pair's MCD and scores."""
    columns, groups = measures_of(study.pairs)[measure], groups_of(study)
    rows = [
        [cohort_name(train, groups), cohort_name(test, groups), relation, *map(_figure, values)]
        for train, test, relation, *values in study.pairs[["train", "test", "relation", "mcd", *columns]].to_numpy()
    ]
    names = ["Trained on", "Tested on", "Relation", "MCD", *map(class_name, columns)]
    return ReportTable(f"Table {number}. MCD and {MEASURES[measure]} of each pair", names, rows)


def within(study: Study) -> ReportTable:
    """Return Table S3: the MCD within each training and test set."""
    found, groups = {(cohort, split): mcd for cohort, split, mcd in study.intra.to_numpy()}, groups_of(study)
    rows = [
        [cohort_name(cohort, groups), *(_figure(found.get((cohort, split), math.nan)) for split in ("train", "test"))]
        for cohort in study.intra["cohort"].unique()
    ]
    return ReportTable("Table S3. MCD within each set", ["Set", "Training", "Test"], rows)


def _figure(value: float) -> str:
    return figure(None if math.isnan(value) else value)
