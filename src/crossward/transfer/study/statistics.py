"""The generalization paper's statistical tests on a table of pairs. A statistic that is undefined is None."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from pandas import DataFrame, Series
from scipy import stats
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.anova import AnovaRM

from crossward.transfer.study.cohorts import Relation, members
from crossward.transfer.study.tables import measures_of

_TOLERANCE = 1e-12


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
    """The means of several samples, with a one-way ANOVA's F or a two-sample t."""

    means: dict[str, float]
    statistic: float | None = None
    p: float | None = None


@dataclass(frozen=True, slots=True)
class Regression:
    """A least-squares line of score on MCD, fitted to this many `pairs`."""

    pairs: int
    slope: float | None = None
    intercept: float | None = None
    r2: float | None = None
    p: float | None = None


@dataclass(frozen=True, slots=True)
class LeftOut:
    """Leave-one-group-out mean absolute errors, of the regression on MCD and of a constant prediction."""

    pairs: int
    regression_error: float | None = None
    constant_error: float | None = None


@dataclass(frozen=True, slots=True)
class Statistics:
    """All the tests of a study.

    `relation` and `diversity` test each macro score against the pair's relation and the number of training groups.
    `regression` has an entry for each column of scores, and `left_out` for those and the macro scores.
    """

    macro_of: dict[str, list[str]]
    """The columns that each macro score averages: those defined for every scored pair, so that pairs are comparable."""
    relation: dict[str, RepeatedMeasures]
    diversity: dict[str, RepeatedMeasures]
    mcd_by_relation: MeansTest
    intra_vs_native: MeansTest
    regression: dict[str, Regression]
    left_out: dict[str, LeftOut]

    def to_data(self) -> dict[str, Any]:
        """Return the statistics as JSON values."""
        return {"format_version": 1, **asdict(self)}


def analyse(pairs: DataFrame, intra: DataFrame) -> Statistics:
    """Run every test on a study's tables."""
    measures = measures_of(pairs)
    macro_of = {name: _always_defined(pairs[columns]) for name, columns in measures.items()}
    macros = {name: pairs[columns].mean(axis=1) for name, columns in macro_of.items()}
    scores = {column: pairs[column] for columns in measures.values() for column in columns}
    size = pairs["train"].map(lambda cohort: len(members(cohort)))
    single_group, relations = pairs[size == 1], [relation.value for relation in Relation]
    distances = {name: pairs["mcd"][pairs["relation"] == name].dropna() for name in relations}
    return Statistics(
        macro_of,
        {
            name: repeated_measures(values, single_group["train"], single_group["relation"], relations)
            for name, values in macros.items()
        },
        {name: repeated_measures(values, pairs["test"], size, sorted(set(size))) for name, values in macros.items()},
        _compare_means(stats.f_oneway, distances),
        _compare_means(stats.ttest_ind, {"intra": intra["mcd"].dropna(), "native": distances[Relation.NATIVE]}),
        {column: regress(values, pairs["mcd"]) for column, values in scores.items()},
        {name: _leave_one_group_out(values, pairs) for name, values in (macros | scores).items()},
    )


def repeated_measures(scores: Series, subjects: Series, levels: Series, order: list[Any]) -> RepeatedMeasures:
    """Run a repeated-measures ANOVA of `scores` on `levels`, with the Greenhouse-Geisser correction."""
    long = DataFrame({"score": scores, "subject": subjects, "level": levels}).dropna()
    wide = long.pivot_table("score", "subject", "level", sort=False).reindex(long["subject"].unique())
    wide = wide[[level for level in order if level in wide]].dropna().rename(columns=str)
    cells = {str(subject): {str(level): float(mean) for level, mean in row.items()} for subject, row in wide.iterrows()}
    means = {str(level): float(wide[level].mean()) for level in wide if cells}
    if min(wide.shape) < 2:
        return RepeatedMeasures(cells, means)
    contrasts = wide.to_numpy() - wide.to_numpy().mean(1, keepdims=True)
    covariance = np.cov(contrasts, rowvar=False)
    if np.trace(covariance) < _TOLERANCE**2:
        return RepeatedMeasures(cells, means)
    table = wide.melt(var_name="level", value_name="score", ignore_index=False).reset_index(names="subject")
    f, numerator_df, denominator_df, p = map(
        float, AnovaRM(table, "score", "subject", ["level"]).fit().anova_table.iloc[0]
    )
    epsilon = float(np.trace(covariance) ** 2 / (numerator_df * np.sum(covariance**2)))
    corrected = float(stats.f.sf(f, numerator_df * epsilon, denominator_df * epsilon))
    return RepeatedMeasures(cells, means, f, (round(numerator_df), round(denominator_df)), p, epsilon, corrected)


def regress(scores: Series, distances: Series) -> Regression:
    """Regress scores on distances, over the pairs that have both."""
    y, x = DataFrame({"y": scores, "x": distances}).dropna().to_numpy(float).T
    if len(x) < 3 or np.ptp(x) < _TOLERANCE:
        return Regression(len(x))
    if np.ptp(y) < _TOLERANCE:
        return Regression(len(x), 0.0, float(y[0]))
    fit = OLS(y, np.column_stack([x, np.ones(len(x))])).fit()
    return Regression(len(x), float(fit.params[0]), float(fit.params[1]), float(fit.rsquared), float(fit.pvalues[0]))


def _always_defined(scores: DataFrame) -> list[str]:
    scored = scores.dropna(how="all")
    return [column for column in scores.columns if len(scored) and scored[column].notna().all()]


def _compare_means(test: Any, samples: dict[str, Series]) -> MeansTest:
    samples = {name: sample for name, sample in samples.items() if len(sample)}
    means = {name: float(sample.mean()) for name, sample in samples.items()}
    if len(samples) < 2 or all(np.ptp(sample) < _TOLERANCE for sample in samples.values()):
        return MeansTest(means)
    result = test(*samples.values())
    return MeansTest(means, float(result.statistic), float(result.pvalue))


def _leave_one_group_out(scores: Series, pairs: DataFrame) -> LeftOut:
    known = pairs.assign(score=scores).dropna(subset=["score", "mcd"])
    errors = []
    for group in (cohort for cohort in known["test"].unique() if len(members(cohort)) == 1):
        fitted, held_out = (
            known[[group not in members(tested) for tested in known["test"]]],
            known[known["test"] == group],
        )
        line = regress(fitted["score"], fitted["mcd"])
        if line.slope is not None and line.intercept is not None:
            predicted = line.intercept + line.slope * held_out["mcd"]
            errors += list(zip(predicted - held_out["score"], fitted["score"].mean() - held_out["score"], strict=True))
    return LeftOut(len(errors), *np.abs(errors).mean(0).tolist()) if errors else LeftOut(0)
