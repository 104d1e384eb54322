"""`crossward train`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from crossward.cli import options
from crossward.models.settings import Recipe, Settings
from crossward.notes.columns import Layout
from crossward.progress import log


@options.expanding(settings=options.training_options, layout=options.layout_options)
def train(
    data: Annotated[
        Path, Argument(metavar="DATA", help="Coded notes: a table, or a folder of text files with --labels.")
    ],
    *,
    out: Annotated[Path, Option(metavar="DIR", help="The model folder to write.")],
    labels: options.Labels = None,
    validation: Annotated[
        Path | None, Option(metavar="FILE", help="Notes to choose the epoch and threshold on.")
    ] = None,
    recipe: Annotated[Recipe, Option(help="Ours, or the paper's as written.")] = Recipe.DEFAULT,
    encoder: options.Encoder = None,
    code_system: options.CodeSystemFile = None,
    icd_version: options.IcdVersion = None,
    settings: Callable[[Recipe, str | None], Settings],
    layout: Layout,
) -> None:
    """Train a model on your own labelled notes. After a kill, the same command resumes."""
    from crossward.tasks import training

    facts = training.train(
        data,
        out,
        settings(recipe, encoder),
        labels=labels,
        validation=validation,
        layout=layout,
        code_system=code_system,
        icd_version=icd_version,
    ).facts
    log.info(
        "Wrote %s. On validation notes its micro-F1 is %.3f, at a threshold of %s.",
        out,
        facts["validation_micro_f1"],
        facts["threshold"],
    )
