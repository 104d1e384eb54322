"""Forecasts of sites and corpora that a model never saw, against its true scores there.

python -m benchmarks.transfer.backtest [sites] [foreign] [unseen] [mentions] [encoder] [builtin]
"""

from collections import Counter
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.harness import arguments, kept
from benchmarks.transfer import backtest_targets as targets
from crossward import Layout
from crossward.transfer.forecast.billed import BilledCodes
from crossward.transfer.forecast.estimates import f1
from crossward.transfer.forecast.expectation import expect
from crossward.transfer.forecast.forecasting import builtin_forecast, forecast_from
from crossward.transfer.forecast.models import load_predictor
from crossward.transfer.forecast.sampling import draw_sample, scale_weights
from crossward.transfer.forecast.target import summarize_target

TRIALS = {name: getattr(targets, name) for name in ("sites", "foreign", "unseen", "mentions", "encoder")}
LABELLED = {"note": (20,), "mention": (20, 100)}
DRAWS = 50


def scored_rows(predictor, table):
    return list(predictor.rows(table.replace({"codes": {"": "none"}}), Layout(), labelled=True))


def true_score(rows):
    """As `evaluate` gives it: a class that no row has is left out."""
    predicted, outcome = sum(row.expected.predicted for row in rows), sum(row.outcome for row in rows)
    return float(f1(predicted, outcome)[outcome.reshape(2, -1).sum(0) > 0].mean())


def with_labels(forecast, target, rows, noun):
    """The mean error, the share of intervals that hold, and their mean width, over many draws of a sample."""
    results, true = {}, true_score(rows)
    for count in LABELLED[noun]:
        samples = (scale_weights(len(rows), target.texts, draw_sample(rows, count, seed)) for seed in range(DRAWS))
        estimate, low, high = np.array(
            [(result.estimate, result.low, result.high) for result in map(forecast, samples)]
        ).T
        results[f"error {count}"] = abs(estimate - true).mean()
        results[f"held {count}"] = ((low <= true) & (true <= high)).mean()
        results[f"width {count}"] = (high - low).mean()
    return results


def with_billed_codes(predictor, rows):
    """Half of the notes are forecast, with the codes of the other half as last year's."""
    notes, earlier = rows[::2], rows[1::2]
    codes = Counter(code for row in earlier for code in {*map(predictor.system.spell, row.cells["codes"].split(";"))})
    del codes[predictor.system.spell("none")]
    expected = expect(predictor, summarize_target(notes, "note"), BilledCodes(len(earlier), codes))
    return {"billed error": expected.scores and expected.scores.f1.estimate - true_score(notes)}


def measure(predictor, table):
    rows = scored_rows(predictor, table)
    target = summarize_target(rows, predictor.noun)
    forecast = partial(forecast_from, predictor, target, expect(predictor, target))
    result = forecast([])
    return {
        **{name: getattr(result, name) for name in ("metric", "rows", "validation", "estimate", "low", "high")},
        "true": true_score(rows),
        "unchecked": f1(target.total.predicted, target.total.outcome)[list(predictor.trained_classes.values())].mean(),
        "checks": {check.name: check.value for check in result.checks},
        "failed": ", ".join(check.name for check in result.checks if not check.passed),
        **(with_billed_codes(predictor, rows) if predictor.system else {}),
        **with_labels(forecast, target, rows, predictor.noun),
    }


def measure_builtin(predictor, table):
    rows = scored_rows(predictor, table)
    target = summarize_target(rows, "note")
    return with_labels(partial(builtin_forecast, predictor, target), target, rows, "note")


def report(results):
    """Print each target, and then the summary of one kind of target for one task."""
    checks = pd.DataFrame(results["checks"].tolist(), results.index)
    print(
        results.drop(columns=["checks", "kind", "metric"]).join(checks).dropna(axis=1, how="all").round(3).to_string()
    )
    for method in ("estimate", "unchecked", "validation"):
        print(f"{method}: {summary(results[method] - results['true'])}")
    given = results.dropna(subset="estimate")
    held, width = given["true"].between(given["low"], given["high"]).sum(), (given["high"] - given["low"]).mean()
    if len(given):
        print(f"{held} of {len(given)} intervals hold the truth, at a mean width of {width:.3f}.")
    if results["metric"].eq("micro_f1").all():
        print(f"with billed codes: {summary(results['billed error'])}")
    report_labelled(results)


def summary(errors):
    sizes = errors.dropna().abs()
    of_errors = f", mean error {sizes.mean():.3f}, worst {sizes.max():.3f}" if len(sizes) else ""
    return f"{len(sizes)} of {len(errors)} figures{of_errors}"


def report_labelled(results):
    for count in LABELLED["mention"]:
        if f"held {count}" in results.dropna(axis=1):
            error, held, width = (results[f"{name} {count}"] for name in ("error", "held", "width"))
            coverage = f"{held.mean():.0%} held (least {held.min():.0%})"
            print(f"with {count} labelled: mean error {error.mean():.3f}, {coverage}, mean width {width.mean():.3f}")
    print()


def main():
    data, parts = arguments(__doc__, [*TRIALS, "builtin"])
    results = {}
    for trial in (trial for part in parts if part in TRIALS for trial in TRIALS[part](data)):
        predictor = load_predictor(trial.model())
        for (kind, name), table in trial.targets.items():
            result = kept(targets.OUT / f"{trial.name} on {name}.json", partial(measure, predictor, table))
            results[trial.name, name] = result | {
                "kind": kind + ", with an encoder" * (trial.settings.encoder != "none")
            }
    if results:
        for title, group in pd.DataFrame.from_dict(results, orient="index").groupby(["metric", "kind"]):
            print(*title)
            report(group)
    if "builtin" in parts:
        corpora, predictor = targets.coded_corpora(data), load_predictor(None)
        measured = [
            kept(targets.OUT / f"builtin on {name}.json", partial(measure_builtin, predictor, corpora[name][1]))
            for name in ("codiesp", "transcriptions", "visits")
        ]
        print("The built-in coder")
        report_labelled(pd.DataFrame(measured))


if __name__ == "__main__":
    main()
