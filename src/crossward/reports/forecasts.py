"""A forecast as tables."""

from collections.abc import Iterator

from crossward.progress import counted
from crossward.reports.figures import ReportTable, figure, interval
from crossward.transfer.forecast.estimates import Estimate
from crossward.transfer.forecast.forecasting import Forecast, Verdict

_SLIGHT = 0.01


def forecast_grids(forecast: Forecast) -> Iterator[ReportTable]:
    of_notes = forecast.metric == "micro_f1"
    metric, rows = (
        ("Micro-F1", counted(forecast.rows, "note")) if of_notes else ("Macro-F1", counted(forecast.rows, "mention"))
    )
    scores = {
        metric: Estimate(forecast.estimate, forecast.low, forecast.high),
        "Precision": forecast.precision,
        "Recall": forecast.recall,
        **{f"F1 on {name}": each for name, each in forecast.classes.items()},
    }
    caveat = "" if forecast.labelled else f" {_on_labelling(forecast)}"
    yield ReportTable(
        f"Forecast for {rows}" + f", {forecast.labelled:,} of them labelled" * bool(forecast.labelled),
        ["", "Expected", "90% interval"],
        [[name, figure(each.estimate), interval((each.low, each.high))] for name, each in scores.items()],
        f"{metric} on the model's own validation data was {forecast.validation:.3f}.{caveat}",
    )
    if forecast.mcd is not None:
        distances = {"From the training data": forecast.mcd, "Within the training data": forecast.training_mcd}
        yield ReportTable(
            "Median Cosine Distance", ["", "Estimate"], [[name, figure(each)] for name, each in distances.items()]
        )
    yield ReportTable(
        f"{'Chapters' if of_notes else 'Classes'} that have shifted",
        ["Share of labels", "In training", "Expected here"],
        [[each.name, f"{each.training:.1%}", f"{each.here:.1%}"] for each in forecast.shifted],
        "" if forecast.shifted else "None.",
    )
    in_doubt = forecast.verdict in (Verdict.TOO_FAR, Verdict.UNSURE)
    advice = "Draw some with `crossward pick --for forecast`, label them, and give them as --labelled."
    yield ReportTable(f"Verdict: {forecast.verdict}.", [], [], advice * in_doubt)


def _on_labelling(forecast: Forecast) -> str:
    cost, share = forecast.new_site_cost, forecast.new_site_share
    if cost is None:
        return "Only labels can show whether you label as its training data was labelled."
    if cost < _SLIGHT:
        return "Its training sites served each other well. Only labels can show whether you code as they do."
    return (
        f"Its training sites' habits differed, which suggests a loss of {cost:.3f} at a new one. The forecast takes "
        f"off {share:.0%} of that: all where the notes' site column names a new site, and half where it names none."
    )
