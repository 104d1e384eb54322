"""What a study shows, in plain words."""

from itertools import pairwise

from crossward.progress import counted
from crossward.reports.figures import Finding
from crossward.reports.study.wording import class_name, column_name, listed, macro_name, p_value
from crossward.transfer.study.running import Study
from crossward.transfer.study.statistics import LeftOut, MeansTest, Regression, RepeatedMeasures
from crossward.transfer.study.tables import measures_of

_SIGNIFICANCE_LEVEL = 0.05
_MAX_ERROR_RATIO = 0.9
"""A regression is said to help if its error is under this share of a constant's."""


def findings(study: Study) -> list[Finding]:
    """Return a study's conclusions for its first measure, then a summary for each other measure."""
    statistics, measures = study.statistics, measures_of(study.pairs)
    measure, *others = measures
    name, lines = macro_name(measure), {column: statistics.regression[column] for column in measures[measure]}
    found = [
        _relation(statistics.relation[measure], name),
        _diversity(statistics.diversity[measure], name),
        _distance(statistics.mcd_by_relation, statistics.intra_vs_native),
        _regression(lines),
        _left_out(statistics.left_out[measure], name),
    ]
    for other in others:
        answers = (
            _relation(statistics.relation[other], ""),
            _diversity(statistics.diversity[other], ""),
            _regression({column: statistics.regression[column] for column in measures[other]}),
            _left_out(statistics.left_out[other], ""),
        )
        found.append(Finding(f"By {macro_name(other)} instead:", " ".join(finding.answer for finding in answers)))
    return found + _undefined(study)


def _relation(test: RepeatedMeasures, name: str) -> Finding:
    if not {"native", "external"} <= set(test.means):
        return Finding(
            "Whether models generalize is undefined.", "No single-group model has native and external scores."
        )
    test_sets = {"native": "its own group", "partial": "mixes that include it", "external": "other groups"}
    means = listed([f"{mean:.3f} on {test_sets[relation]}" for relation, mean in test.means.items()])
    if not _significant(test.p):
        answer = "No loss on other groups is established."
    elif test.means["external"] < test.means["native"]:
        answer = "Models do worse on groups that they were not trained on."
    else:
        answer = "Models do no worse on other groups than on their own."
    return Finding(answer, f"The {name} of a model of one group averages {means} ({_tested(test, 'model')}).")


def _diversity(test: RepeatedMeasures, name: str) -> Finding:
    if len(test.means) < 2:
        return Finding("Whether mixing groups helps is undefined.", "Too few kinds of model have scores.")
    means = listed([f"{mean:.3f} from {counted(int(size), 'group')}" for size, mean in test.means.items()])
    rising = sum(all(fewer < more for fewer, more in pairwise(row.values())) for row in test.cells.values())
    first, *_, last = test.means.values()
    if not _significant(test.p):
        answer = "No gain from training on more groups is established."
    elif last > first:
        answer = "Training on more groups helps."
    else:
        answer = "Training on more groups does not help."
    return Finding(
        answer,
        f"Over the test sets, the {name} averages {means} ({_tested(test, 'test set')}). "
        f"It rises at every step on {rising} of {counted(len(test.cells), 'test set')}. "
        "A model of more groups has more often seen a test set's own, which may be all of any gain.",
    )


def _distance(test: MeansTest, intra: MeansTest) -> Finding:
    if not {"native", "external"} <= set(test.means):
        return Finding("Whether distance tells the groups apart is undefined.", "The pairs have no MCD to compare.")
    farther = _significant(test.p) and test.means["external"] > test.means["native"]
    means = listed([f"{mean:.3f} for {relation}" for relation, mean in test.means.items()])
    grounds = f"MCD averages {means} pairs (p = {p_value(test.p)})."
    if intra.p is not None:
        verdict = "which differs from" if _significant(intra.p) else "not measurably different from"
        grounds += f" Within a set it is {intra.means['intra']:.3f}, {verdict} native pairs (p = {p_value(intra.p)})."
    answer = (
        "Distance grows as the groups differ." if farther else "Distance is not shown to grow as the groups differ."
    )
    return Finding(answer, grounds)


def _regression(lines: dict[str, Regression]) -> Finding:
    fitted = {column: line for column, line in lines.items() if line.slope is not None and line.r2 is not None}
    if not fitted:
        return Finding("Whether scores fall with distance is undefined.", "No score varies along with an MCD.")
    falling = [column for column, line in fitted.items() if _significant(line.p) and (line.slope or 0) < 0]
    which = f" for {listed([*map(class_name, falling)])}" * (len(falling) < len(lines))
    changes = [
        f"{column_name(column)} by {(line.slope or 0) / 100:+.3f} (R² = {line.r2:.2f}, p = {p_value(line.p)})"
        for column, line in fitted.items()
    ]
    return Finding(
        f"Scores fall with distance{which}." if falling else "Scores are not shown to fall with distance.",
        f"Each 0.01 of MCD goes with a change in {listed(changes)}.",
    )


def _left_out(errors: LeftOut, name: str) -> Finding:
    if errors.regression_error is None or errors.constant_error is None:
        return Finding("How well distance predicts a new group is undefined.", "Too few pairs are left to fit a line.")
    helps = errors.regression_error < _MAX_ERROR_RATIO * errors.constant_error
    return Finding(
        f"For a new group, distance predicts the score {'better' if helps else 'little or no better'} than a constant.",
        f"Fitted without a group's test sets, the line misses the {name} on that group by "
        f"{errors.regression_error:.3f} on average. Guessing the mean misses it by {errors.constant_error:.3f}.",
    )


def _undefined(study: Study) -> list[Finding]:
    measures = measures_of(study.pairs)
    gaps = int(study.pairs[[column for columns in measures.values() for column in columns]].isna().any(axis=1).sum())
    if not gaps:
        return []
    grounds = "A class needs cases in the training set, and in the test set both cases of its own and others."
    if "micro_f1" in measures:
        grounds = "Their training or test set has no code, or the training set is of one patient."
    elif kept := study.statistics.macro_of[next(iter(measures))]:
        grounds += f" So that pairs compare, macro scores are over {listed([*map(class_name, kept)])}."
    return [Finding(f"Scores are undefined in {gaps} of {counted(len(study.pairs), 'pair')}.", grounds)]


def _significant(p: float | None) -> bool:
    return p is not None and p < _SIGNIFICANCE_LEVEL


def _tested(test: RepeatedMeasures, subject: str) -> str:
    if test.p is None:
        return "p is undefined"
    doubt = ", which leaves it in doubt" * (_significant(test.p) and not _significant(test.p_greenhouse_geisser))
    corrected = f"{p_value(test.p_greenhouse_geisser)} with the Greenhouse-Geisser correction{doubt}"
    return f"{counted(len(test.cells), subject)}; p = {p_value(test.p)}, or {corrected}"
