"""`crossward mentions`."""

import logging
import sys
from collections.abc import Iterator
from contextlib import closing, redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from crossward.cli import options
from crossward.cli.exported import Export, check_export, output_diagnoses
from crossward.cli.mention_rows import Out, Row, check_output, load_classifier, output_mentions
from crossward.cli.terminal import print_grids
from crossward.models.settings import Recipe
from crossward.notes.columns import Header, Layout
from crossward.progress import counted, log


@options.expanding(layout=options.layout_options)
def mentions(
    notes: Annotated[
        Path, Argument(metavar="NOTES", help="A table, a text file, a folder of them, or - for standard input.")
    ],
    *,
    model: options.Model = None,
    terms: Annotated[
        list[str] | None,
        Option(
            metavar="NAME|FILE",
            help="oncology, cardiology, pulmonology, icd10cm, or a file of one name a line. Repeat for more. "
            "The first three, if left out.",
        ),
    ] = None,
    out: Out = None,
    export: Export = None,
    recipe: Annotated[
        Recipe, Option(help="Every mention, or unique sentences as in the generalization paper.")
    ] = Recipe.DEFAULT,
    workers: options.Workers = None,
    cues: options.CueSources = None,
    device: options.Device = None,
    layout: Layout,
) -> None:
    """Find the diseases that notes mention, and say of each whether the patient has it."""
    from crossward.exports.diagnoses import mentioned_diagnosis
    from crossward.exports.model_names import model_name
    from crossward.exports.origins import MENTION_NOTE_ID, OriginReader
    from crossward.notes.reading import NoteReader
    from crossward.parallel import usable_cores
    from crossward.reports.mention_summary import summary_tables
    from crossward.tasks.mentions.run import MentionListing

    options.refuse_to_overwrite(notes, out)
    check_export(export, out, layout)
    check_output(notes, None if export else out)
    reader, classifier = NoteReader(notes, layout), load_classifier(model, device, cues)
    listing = MentionListing(reader, classifier, terms or (), recipe, workers or usable_cores())

    def write_exported(rows: Iterator[Row]) -> None:
        assert export
        header, name = Header(reader.header.source, tuple(listing.columns)), model_name(model)
        origins = OriginReader(header, layout, MENTION_NOTE_ID if reader.id_column else ())
        origins.require_patients()
        output_diagnoses((mentioned_diagnosis(row, origins.of(row, row["id"]), name) for row in rows), export, out)

    with closing(iter(listing)) as rows:
        found = output_mentions(rows, listing.columns, out, writer=write_exported if export else None)
    if listing.summary.specialties and log.isEnabledFor(logging.INFO):
        with redirect_stdout(sys.stderr):
            print_grids(summary_tables(listing.summary))
    log.info("Read %s and found %s.", counted(listing.summary.notes, "note"), found)
