"""`crossward classify`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from crossward.cli import options
from crossward.cli.mention_rows import Out, check_output, load_classifier, output_mentions
from crossward.notes.columns import Layout
from crossward.progress import log


@options.expanding(layout=options.layout_options)
def classify(
    mentions: Annotated[
        Path, Argument(metavar="MENTIONS", help="A table with text and disease, and perhaps start and end.")
    ],
    *,
    model: options.Model = None,
    out: Out = None,
    cues: options.CueSources = None,
    device: options.Device = None,
    layout: Layout,
) -> None:
    """Say of each given mention whether the patient has the disease: Yes, No or Maybe."""
    from crossward.assertion.classifier import Classified
    from crossward.assertion.mentions.reader import MentionReader

    check_output(mentions, out)
    reader = MentionReader(mentions, layout)
    table = Classified(reader, load_classifier(model, device, cues))
    shown = table.kept[reader.text_column], table.kept[reader.disease_column]
    log.info("Classified %s.", output_mentions(table, table.columns, out, *shown))
