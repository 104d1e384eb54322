"""`crossward forecast`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from crossward.cli import options
from crossward.cli.terminal import print_grids, print_json
from crossward.notes.columns import Layout


@options.expanding(layout=options.layout_options)
def forecast(
    notes: Annotated[Path, Argument(metavar="NOTES", help="Your own notes, or mentions. They need no labels.")],
    *,
    model: Annotated[Path, Option(metavar="DIR", help="A model that `train` or `federate` wrote.")],
    labelled: Annotated[
        Path | None, Option(metavar="FILE", help="A labelled sample from `pick`, to correct the forecast.")
    ] = None,
    as_json: options.AsJson = False,
    device: options.Device = None,
    layout: Layout,
) -> None:
    """Forecast how well a model will do on your notes, before anyone labels them."""
    from crossward.reports.forecasts import forecast_tables
    from crossward.transfer.forecast import forecasting

    found = forecasting.forecast(notes, model, labelled=labelled, layout=layout, device=device)
    if as_json:
        print_json(found.to_data())
    else:
        print_grids(forecast_tables(found))
