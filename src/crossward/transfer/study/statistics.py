"""The paper's tests on a table of pairs. What the table cannot decide is None."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from pandas import DataFrame, Series
from scipy import stats
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.anova import AnovaRM

from crossward.transfer.study.cohorts import Relation, members
from crossward.transfer.study.tables import measures_of

_NO_SPREAD = 1e-12


@dataclass(frozen=True, slots=True)
class RepeatedMeasures:
    """A one-way repeated-measures ANOVA over the subjects that have every level."""

    cells: dict[str, dict[str, float]]
    """Each subject's mean at each level."""
    means: dict[str, float]
    f: float | None = None
    df: tuple[int, int] | None = None
    p: float | None = None
    epsilon: float | None = None
    p_greenhouse_geisser: float | None = None


@dataclass(frozen=True, slots=True)
class MeansTest:
    """A one-way ANOVA's F, or a two-sample t."""

    means: dict[str, float]
    statistic: float | None = None
    p: float | None = None


@dataclass(frozen=True, slots=True)
class Regression:
    pairs: int
    slope: float | None = None
    intercept: float | None = None
    r2: float | None = None
    p: float | None = None


@dataclass(frozen=True, slots=True)
class LeftOut:
    """Mean absolute errors on a group's own test set, of a line and of a mean fitted on the test sets without it."""

    pairs: int
    regression_error: float | None = None
    constant_error: float | None = None


@dataclass(frozen=True, slots=True)
class Statistics:
    """`macro_of`, `relation` and `diversity` are by measure, `regression` by column, and `left_out` by both."""

    macro_of: dict[str, list[str]]
    """The columns that a macro score is the mean of: those that every scored pair has, so that pairs compare."""
    relation: dict[str, RepeatedMeasures]
    diversity: dict[str, RepeatedMeasures]
    mcd_by_relation: MeansTest
    intra_vs_native: MeansTest
    regression: dict[str, Regression]
    left_out: dict[str, LeftOut]

    def to_data(self) -> dict[str, Any]:
        return {"format_version": 1, **asdict(self)}


def analyse(pairs: DataFrame, intra: DataFrame) -> Statistics:
    measures = measures_of(pairs)
    macro_of = {name: _always_defined(pairs[columns]) for name, columns in measures.items()}
    macros = {name: pairs[columns].mean(axis=1) for name, columns in macro_of.items()}
    scores = {column: pairs[column] for columns in measures.values() for column in columns}
    size = pairs["train"].map(lambda cohort: len(members(cohort)))
    alone, relations = pairs[size == 1], [each.value for each in Relation]
    distances = {name: pairs["mcd"][pairs["relation"] == name].dropna() for name in relations}
    return Statistics(
        macro_of,
        {name: repeated_measures(each, alone["train"], alone["relation"], relations) for name, each in macros.items()},
        {name: repeated_measures(each, pairs["test"], size, sorted(set(size))) for name, each in macros.items()},
        _compared(stats.f_oneway, distances),
        _compared(stats.ttest_ind, {"intra": intra["mcd"].dropna(), "native": distances[Relation.NATIVE]}),
        {column: regress(each, pairs["mcd"]) for column, each in scores.items()},
        {name: _left_out(each, pairs) for name, each in (macros | scores).items()},
    )


def repeated_measures(scores: Series, subjects: Series, levels: Series, order: list[Any]) -> RepeatedMeasures:
    long = DataFrame({"score": scores, "subject": subjects, "level": levels}).dropna()
    wide = long.pivot_table("score", "subject", "level", sort=False).reindex(long["subject"].unique())
    wide = wide[[level for level in order if level in wide]].dropna().rename(columns=str)
    cells = {str(subject): {str(level): float(mean) for level, mean in row.items()} for subject, row in wide.iterrows()}
    means = {str(level): float(wide[level].mean()) for level in wide if cells}
    if min(wide.shape) < 2:
        return RepeatedMeasures(cells, means)
    contrasts = wide.to_numpy() - wide.to_numpy().mean(1, keepdims=True)
    spread = np.cov(contrasts, rowvar=False)
    if np.trace(spread) < _NO_SPREAD**2:
        return RepeatedMeasures(cells, means)
    table = wide.melt(var_name="level", value_name="score", ignore_index=False).reset_index(names="subject")
    f, above, below, p = map(float, AnovaRM(table, "score", "subject", ["level"]).fit().anova_table.iloc[0])
    epsilon = float(np.trace(spread) ** 2 / (above * np.sum(spread**2)))
    corrected = float(stats.f.sf(f, above * epsilon, below * epsilon))
    return RepeatedMeasures(cells, means, f, (round(above), round(below)), p, epsilon, corrected)


def regress(scores: Series, distances: Series) -> Regression:
    y, x = DataFrame({"y": scores, "x": distances}).dropna().to_numpy(float).T
    if len(x) < 3 or np.ptp(x) < _NO_SPREAD:
        return Regression(len(x))
    if np.ptp(y) < _NO_SPREAD:
        return Regression(len(x), 0.0, float(y[0]))
    fit = OLS(y, np.column_stack([x, np.ones(len(x))])).fit()
    return Regression(len(x), float(fit.params[0]), float(fit.params[1]), float(fit.rsquared), float(fit.pvalues[0]))


def _always_defined(scores: DataFrame) -> list[str]:
    scored = scores.dropna(how="all")
    return [column for column in scores.columns if len(scored) and scored[column].notna().all()]


def _compared(test: Any, samples: dict[str, Series]) -> MeansTest:
    samples = {name: each for name, each in samples.items() if len(each)}
    means = {name: float(each.mean()) for name, each in samples.items()}
    if len(samples) < 2 or all(np.ptp(each) < _NO_SPREAD for each in samples.values()):
        return MeansTest(means)
    result = test(*samples.values())
    return MeansTest(means, float(result.statistic), float(result.pvalue))


def _left_out(scores: Series, pairs: DataFrame) -> LeftOut:
    known = pairs.assign(score=scores).dropna(subset=["score", "mcd"])
    errors = []
    for group in (cohort for cohort in known["test"].unique() if len(members(cohort)) == 1):
        fitted, own = known[[group not in members(each) for each in known["test"]]], known[known["test"] == group]
        line = regress(fitted["score"], fitted["mcd"])
        if line.slope is not None and line.intercept is not None:
            predicted = line.intercept + line.slope * own["mcd"]
            errors += list(zip(predicted - own["score"], fitted["score"].mean() - own["score"], strict=True))
    return LeftOut(len(errors), *np.abs(errors).mean(0).tolist()) if errors else LeftOut(0)
