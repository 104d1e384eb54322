"""`crossward compare`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from crossward.cli import options
from crossward.cli.terminal import print_grids
from crossward.errors import CrosswardError
from crossward.models.settings import Recipe, Settings, Vary
from crossward.notes.columns import Layout
from crossward.progress import log


@options.expanding(settings=options.training_options, layout=options.layout_options)
def compare(
    data: Annotated[Path, Argument(metavar="TRAIN", help="Coded notes to train on.")],
    *,
    test: Annotated[Path, Option(metavar="FILE", help="Coded notes to score on.")],
    vary: Annotated[Vary, Option(help="What differs between the models. For text, give --text-column twice.")],
    out: Annotated[Path, Option(metavar="DIR", help="A folder for the models and the table.")],
    encoder: Annotated[list[str] | None, Option(metavar="NAME|FOLDER", help="Repeat it with --vary encoder.")] = None,
    recipe: Annotated[Recipe, Option(help="The coding paper's model, or crossward's default.")] = Recipe.PAPER,
    labels: options.Labels = None,
    code_system: options.CodeSystemFile = None,
    icd_version: options.IcdVersion = None,
    settings: Callable[[Recipe, str | None], Settings],
    layout: Layout,
) -> None:
    """Run one of the coding paper's experiments, and print its scores as one table."""
    from crossward.reports.coding_scores import comparison_table, write_comparison
    from crossward.reports.pages import made_from
    from crossward.tasks.evaluate import ablation

    encoders = encoder or []
    if len(encoders) > 1 and vary != Vary.ENCODER:
        raise CrosswardError("Give one --encoder, or use --vary encoder.")
    result = ablation.compare(
        data,
        test,
        vary,
        out,
        settings(recipe, next(iter(encoders), None)),
        encoders=encoders,
        labels=labels,
        layout=layout,
        code_system=code_system,
        icd_version=icd_version,
    )
    write_comparison(result, out, made_from(data, test, labels, model="one for each row below"))
    print_grids([comparison_table(result)])
    log.info("Wrote report.html, report.json and table.csv in %s.", out)
