"""A forecast as tables."""

from collections.abc import Iterator

from crossward.progress import counted
from crossward.reports.figures import ReportTable, figure, interval
from crossward.transfer.forecast.estimates import Estimate
from crossward.transfer.forecast.forecasting import Forecast, Verdict

_NEGLIGIBLE_COST = 0.01


def forecast_tables(forecast: Forecast) -> Iterator[ReportTable]:
    """Yield the tables of expected scores, distances and shifted labels, and then the verdict."""
    of_notes = forecast.metric == "micro_f1"
    metric, rows = (
        ("Micro-F1", counted(forecast.rows, "note")) if of_notes else ("Macro-F1", counted(forecast.rows, "mention"))
    )
    scores = {
        metric: Estimate(forecast.estimate, forecast.low, forecast.high),
        "Precision": forecast.precision,
        "Recall": forecast.recall,
        **{f"F1 on {name}": score for name, score in forecast.classes.items()},
    }
    caveat = "" if forecast.labelled else f" {_labelling_caveat(forecast)}"
    yield ReportTable(
        f"Forecast for {rows}" + f", {forecast.labelled:,} of them labelled" * bool(forecast.labelled),
        ["", "Expected", "90% interval"],
        [[name, figure(score.estimate), interval((score.low, score.high))] for name, score in scores.items()],
        f"{metric} on the model's own validation data was {forecast.validation:.3f}.{caveat}",
    )
    if forecast.mcd is not None:
        distances = {"From the training data": forecast.mcd, "Within the training data": forecast.training_mcd}
        yield ReportTable(
            "Median Cosine Distance", ["", "Estimate"], [[name, figure(mcd)] for name, mcd in distances.items()]
        )
    yield ReportTable(
        f"{'Chapters' if of_notes else 'Classes'} that have shifted",
        ["Share of labels", "In training", "Expected here"],
        [[shift.name, f"{shift.training:.1%}", f"{shift.here:.1%}"] for shift in forecast.shifted],
        "" if forecast.shifted else "None.",
    )
    in_doubt = forecast.verdict in (Verdict.TOO_FAR, Verdict.UNSURE)
    advice = "Draw some with `crossward pick --for forecast`, label them, and give them as --labelled."
    yield ReportTable(f"Verdict: {forecast.verdict}.", [], [], advice * in_doubt)


def _labelling_caveat(forecast: Forecast) -> str:
    """Return the caveat that a forecast without labels cannot see this site's coding practice."""
    cost, share = forecast.new_site_cost, forecast.new_site_share
    if cost is None:
        return "Only labels can show whether you label as its training data was labelled."
    if cost < _NEGLIGIBLE_COST:
        return "Its training sites coded alike. Only labels can show whether you code as they do."
    return (
        f"Its training sites coded differently, which suggests a loss of {cost:.3f} at a new site. The forecast "
        f"subtracts {share:.0%} of that: all of it for notes from a new site, and half for notes that name no site."
    )
