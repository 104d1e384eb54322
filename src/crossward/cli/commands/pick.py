"""`crossward pick`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from crossward.cli import options
from crossward.cli.mention_rows import check_output, load_classifier, output_mentions
from crossward.errors import CrosswardError
from crossward.models.settings import Purpose
from crossward.notes.columns import Layout
from crossward.notes.writing import write_table
from crossward.progress import counted, log

_NEXT = {
    Purpose.TRAINING: "Confirm or correct each label in %s, then give it to `train --task assertion`.",
    Purpose.FORECAST: "Label every row of %s, by hand or with `review`, then give it to `forecast --labelled`.",
    Purpose.DIVERSITY: "%s is sorted by how much diversity each row would add.",
}


@options.expanding(layout=options.layout_options)
def pick(
    pools: Annotated[
        list[Path], Argument(metavar="POOL...", help="Notes or mentions to choose from, or several tables to rank.")
    ],
    *,
    count: Annotated[int | None, Option(min=1, metavar="N", help="How many to pick.")] = None,
    out: Annotated[Path, Option(metavar="FILE", help="The table to label: .csv, .tsv, .xlsx, .jsonl or .parquet.")],
    purpose: Annotated[
        Purpose | None,
        Option("--for", help="By default: training for mentions, forecast with a coder, and otherwise diversity."),
    ] = None,
    model: options.Model = None,
    labelled: Annotated[
        Path | None, Option(metavar="FILE", help="What you have labelled already. Nothing like it is picked.")
    ] = None,
    encoder: Annotated[str | None, Option(metavar="NAME|FOLDER", help="The encoder that measures diversity.")] = None,
    seed: Annotated[int, Option(min=0, metavar="N", help="The same seed and pool give the same picks.")] = 0,
    cues: options.CueSources = None,
    device: options.Device = None,
    layout: Layout,
) -> None:
    """Pick what is most worth labelling: to train on, to correct a forecast, or for diversity."""
    from crossward.selection.run import pick_rows, usual_purpose
    from crossward.tasks.datasets.tables import open_once

    for source in filter(None, (*pools, labelled)):
        check_output(source, out)
    pool = open_once(pools[0], layout) if len(pools) == 1 else {str(path): path for path in pools}
    purpose = purpose or usual_purpose(pool, model, layout)
    if cues and purpose is not Purpose.TRAINING:
        raise CrosswardError("--cues goes with --for training.")
    picking_model = load_classifier(model, device, cues) if purpose is Purpose.TRAINING else model
    picked = pick_rows(pool, picking_model, count, purpose, labelled, encoder, seed, layout, device)
    if purpose is Purpose.TRAINING:
        log.info("Picked %s.", output_mentions(picked.rows, picked.columns, out))
    else:
        write_table(picked.rows, out, picked.columns)
        log.info("Wrote %s.", counted(len(picked.rows), "row"))
    log.info(_NEXT[purpose], out)
