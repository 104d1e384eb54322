"""`crossward forecast`."""

import inspect
import shlex
from dataclasses import fields
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from crossward.cli import options
from crossward.cli.terminal import print_grids, print_json, print_lines
from crossward.files import write_json
from crossward.notes.columns import Layout
from crossward.notes.writing import output_format
from crossward.progress import log

_SAMPLE_SIZES = {"micro_f1": 20, "macro_f1": 100}


@options.expanding(layout=options.layout_options)
def forecast(
    notes: Annotated[Path, Argument(metavar="NOTES", help="Your own notes, or mentions. They need no labels.")],
    *,
    model: Annotated[
        Path | None, Option(metavar="DIR", help="A trained model. Without one, the built-in coder, given --labelled.")
    ] = None,
    labelled: Annotated[
        Path | None, Option(metavar="FILE", help="A labelled sample from `pick`, which measures the scores.")
    ] = None,
    billed: Annotated[
        Path | None, Option(metavar="FILE", help="Codes that you billed, or their counts. They need no notes.")
    ] = None,
    billed_records: Annotated[
        int | None, Option(min=1, metavar="N", help="How many admissions or visits a table of counts covers.")
    ] = None,
    setting: options.Setting = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Also write the forecast as .html or .json.")] = None,
    as_json: options.AsJson = False,
    device: options.Device = None,
    layout: Layout,
) -> None:
    """Forecast how well a model will do on your notes, or say why only labels can tell."""
    from crossward.reports import forecasts
    from crossward.reports.pages import made_from
    from crossward.transfer.forecast import forecasting

    kind = out and output_format(out, ["html", "json"])
    for source in filter(None, (notes, labelled, billed)):
        options.refuse_to_overwrite(source, out)
    result = forecasting.forecast(
        notes,
        model,
        labelled=labelled,
        billed=billed,
        billed_records=billed_records,
        setting=setting,
        layout=layout,
        device=device,
    )
    arguments = [str(notes), *(["--model", str(model)] if model else []), *_as_options(layout)]
    count = max(_SAMPLE_SIZES[result.metric], 3 * result.labelled)
    sample = f"to-label-{count}.xlsx" if result.labelled else "to-label.xlsx"
    step = forecasts.next_step(
        result,
        shlex.join(["crossward", "pick", *arguments, "--for", "forecast", "--count", str(count), "--out", sample]),
        shlex.join(
            ["crossward", "forecast", *arguments, *(["--setting", setting] if setting else []), "--labelled", sample]
        ),
    )
    data = result.to_data() | {"next_step": step.advice, "next_commands": step.commands}
    if as_json:
        print_json(data)
    else:
        print_lines(forecasts.forecast_lines(result, step))
        print_grids([forecasts.risk_table(result)], numbers=False)
        print_grids(forecasts.forecast_tables(result))
    if out:
        if kind == "json":
            write_json(data, out)
        else:
            origin = made_from(notes, labelled, billed, model=model.resolve().name if model else "the built-in coder")
            forecasts.write_forecast(result, step, out, origin)
        log.info("Wrote %s.", out)


def _as_options(layout: Layout) -> list[str]:
    """Return the command-line options that describe a layout."""
    declared, words = inspect.signature(options.layout_options).parameters, []
    for field in fields(layout):
        name = f"{field.name}_column" if f"{field.name}_column" in declared else field.name
        values = getattr(layout, field.name) or ()
        if field.name == "where":
            values = [f"{column}={value}" for column, wanted in layout.where.items() for value in wanted]
        option = f"--{name.replace('_', '-')}"
        if values is True:
            words.append(option)
        else:
            words += [word for value in ([values] if isinstance(values, str) else values) for word in (option, value)]
    return words
