"""`crossward pick`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from crossward.cli import options
from crossward.cli.mention_rows import check_output, chosen_classifier, send
from crossward.notes.columns import Layout
from crossward.progress import log


@options.expanding(layout=options.layout_options)
def pick(
    pool: Annotated[Path, Argument(metavar="POOL", help="Mentions to choose from, such as `mentions` writes.")],
    *,
    count: Annotated[int, Option(min=1, metavar="N", help="How many to pick.")],
    out: Annotated[Path, Option(metavar="FILE", help="The table to label: .csv, .tsv, .xlsx, .jsonl or .parquet.")],
    model: options.Model = None,
    labelled: Annotated[
        Path | None, Option(metavar="FILE", help="Mentions already labelled. None like them is picked.")
    ] = None,
    seed: Annotated[int, Option(min=0, metavar="N", help="The same seed and pool give the same picks.")] = 0,
    cues: options.CueSources = None,
    device: options.Device = None,
    layout: Layout,
) -> None:
    """Pick the mentions most worth labelling: those called No or Maybe, and those in most doubt."""
    from crossward.tasks.picking import draw

    for source in filter(None, (pool, labelled)):
        check_output(source, out)
    picked = draw(pool, chosen_classifier(model, device, cues), count, labelled, seed, layout)
    log.info("Picked %s.", send(picked.rows, picked.columns, out))
    log.info("Confirm or correct each label in %s, then give it to `train --task assertion`.", out)
