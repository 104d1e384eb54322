"""`crossward train`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from crossward.cli import options
from crossward.models.settings import Recipe, Settings, Task
from crossward.notes.columns import Layout
from crossward.progress import log

_VALIDATED = {
    Task.CODES: "On validation notes its micro-F1 is {validation_micro_f1:.3f}, at a threshold of {threshold}.",
    Task.ASSERTION: "On {validation_mentions:,} validation mentions its macro-F1 is {validation_macro_f1:.3f}.",
}


@options.expanding(settings=options.training_options, layout=options.layout_options)
def train(
    data: Annotated[
        Path, Argument(metavar="DATA", help="Coded notes or labelled mentions: a table, or text files with --labels.")
    ],
    *,
    out: Annotated[Path, Option(metavar="DIR", help="The model folder to write.")],
    task: Annotated[Task, Option(help="ICD codes for notes, or Yes, No and Maybe for mentions.")] = Task.CODES,
    labels: options.Labels = None,
    validation: Annotated[
        Path | None, Option(metavar="FILE", help="Rows to choose the epoch, calibration and threshold on.")
    ] = None,
    recipe: Annotated[Recipe, Option(help="crossward's model, or that of the task's paper.")] = Recipe.DEFAULT,
    encoder: options.Encoder = None,
    code_system: options.CodeSystemFile = None,
    icd_version: options.IcdVersion = None,
    settings: Callable[[Recipe, str | None], Settings],
    layout: Layout,
) -> None:
    """Train a model on your own labelled notes or mentions. If interrupted, run it again to resume."""
    from crossward.tasks.train import distributed, run, summary

    distributed.quieten_followers()
    metadata = run.train(
        data,
        out,
        settings(recipe, encoder),
        task=task,
        labels=labels,
        validation=validation,
        layout=layout,
        code_system=code_system,
        icd_version=icd_version,
    ).facts
    log.info("Wrote %s. %s", out, _VALIDATED[task].format_map(metadata))
    for sentence in summary.findings(metadata):
        log.info("%s", sentence)
