"""A forecast in words and tables, for the terminal and as a page. The verdict comes first."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from crossward.progress import counted
from crossward.reports.figures import ReportTable, figure, interval
from crossward.reports.pages import write_page
from crossward.transfer.forecast.estimates import Estimate
from crossward.transfer.forecast.results import Forecast, Verdict

_HEADLINES = {
    Verdict.AS_GOOD: "Expect it to do about as well here as it did in validation, or better.",
    Verdict.WORSE: "Expect it to do worse here than it did in validation.",
    Verdict.MEASURED: "Your labelled notes show how it does here.",
    Verdict.UNSURE: "There is too little to go on.",
    Verdict.TOO_FAR: "These {noun}s are too unlike its training data to tell how it will do.",
}


class NextStep(NamedTuple):
    """What to do next, and the commands that do it."""

    advice: str
    commands: tuple[str, ...] = ()


def next_step(forecast: Forecast, pick_command: str, forecast_command: str) -> NextStep:
    """Return the advice that follows from a forecast.

    Args:
        forecast: The forecast.
        pick_command: The command that draws a sample to label.
        forecast_command: The command that forecasts with that sample.
    """
    rows, commands = f"{_noun(forecast)}s", (pick_command, forecast_command)
    if forecast.labelled and forecast.verdict is not Verdict.UNSURE:
        return NextStep(f"If this is not good enough, train on {rows} of your own. More labels narrow the interval.")
    if forecast.labelled:
        return NextStep(
            f"Label a larger sample. The first command picks the {rows}, and the second scores them.", commands
        )
    purpose = "To get a figure" if forecast.estimate is None else "To check the figure"
    how = "in a spreadsheet or with crossward review"
    return NextStep(
        f"{purpose}, pick {rows} with the first command, label every row {how}, and run the second.", commands
    )


def forecast_lines(forecast: Forecast, step: NextStep) -> list[str]:
    """Return the verdict, the figure, the reasons and the next step, as lines for the terminal."""
    return [
        f"Verdict: {forecast.verdict}.",
        _summary(forecast),
        *(f"- {reason}" for reason in forecast.reasons),
        *([f"- {forecast.assumption}"] if forecast.assumption else []),
        "",
        f"Next: {step.advice}",
        *(f"  {command}" for command in step.commands),
        "",
    ]


def forecast_tables(forecast: Forecast) -> Iterator[ReportTable]:
    """Yield the tables of expected scores, of comparisons with the training data and of shifted labels."""
    if forecast.precision and forecast.recall and (main := _main_score(forecast)):
        scores = {_metric(forecast): main, "Precision": forecast.precision, "Recall": forecast.recall}
        scores |= {f"F1 on {name}": score for name, score in forecast.classes.items()}
        yield ReportTable(
            f"Forecast for {counted(forecast.rows, _noun(forecast))}"
            + f", {forecast.labelled:,} of them labelled" * bool(forecast.labelled),
            ["", "Expected", "90% interval"],
            [[name, figure(score.estimate), interval((score.low, score.high))] for name, score in scores.items()],
        )
    if forecast.checks:
        mcd = f"The Median Cosine Distance is about {figure(forecast.mcd)} from the training data, and "
        yield ReportTable(
            "Differences from the training data",
            ["Check", "Difference", "Limit", "Result"],
            [
                [check.name, figure(check.value), f"{check.limit:g}", "passed" if check.passed else "failed"]
                for check in forecast.checks
            ],
            "" if forecast.mcd is None else f"{mcd}{figure(forecast.training_mcd)} within it.",
        )
    if forecast.shifted:
        yield ReportTable(
            f"{_groups(forecast)} that have shifted",
            ["Share of labels", "In training", "Expected here"],
            [[shift.name, f"{shift.training:.1%}", f"{shift.here:.1%}"] for shift in forecast.shifted],
        )


def risk_table(forecast: Forecast) -> ReportTable:
    """Return the chapters or classes at risk, with the reason for each."""
    rows = [[risk.name, risk.reason] for risk in forecast.at_risk]
    return ReportTable(f"{_groups(forecast)} at risk", ["", "Why"], rows, "" if rows else "None stands out.")


def write_forecast(forecast: Forecast, step: NextStep, path: Path, origin: str) -> None:
    """Write a forecast as one HTML page, which quotes no note. `origin` is the line that names the input."""
    write_page(
        "forecast.html",
        path,
        origin=origin,
        title="Will it work here?",
        forecast=forecast,
        headline=_HEADLINES[forecast.verdict].format(noun=_noun(forecast)),
        summary=_summary(forecast),
        metric=_metric(forecast),
        step=step,
        risks=risk_table(forecast),
        grids=forecast_tables(forecast),
    )


def _summary(forecast: Forecast) -> str:
    metric, score = _metric(forecast), _main_score(forecast)
    summary = "No figure is given."
    if score:
        summary = f"Expected {metric.replace('M', 'm')}: {score.estimate:.3f}, "
        summary += f"with a 90% interval from {score.low:.3f} to {score.high:.3f}."
    if forecast.validation is None:
        return summary
    caution = "" if score else ", which may not hold here"
    return f"{summary} On its own validation data the model scored {forecast.validation:.3f}{caution}."


def _main_score(forecast: Forecast) -> Estimate | None:
    if forecast.estimate is None or forecast.low is None or forecast.high is None:
        return None
    return Estimate(forecast.estimate, forecast.low, forecast.high)


def _metric(forecast: Forecast) -> str:
    return "Micro-F1" if forecast.metric == "micro_f1" else "Macro-F1"


def _noun(forecast: Forecast) -> str:
    return "note" if forecast.metric == "micro_f1" else "mention"


def _groups(forecast: Forecast) -> str:
    return "Chapters" if forecast.metric == "micro_f1" else "Classes"
