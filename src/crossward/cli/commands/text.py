"""`crossward text`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from crossward.cli import options
from crossward.cli.mention_rows import Out
from crossward.cli.terminal import print_json_lines
from crossward.notes.columns import Layout


@options.expanding(layout=options.layout_options)
def text(
    notes: Annotated[
        Path, Argument(metavar="NOTES", help="A table, a document, a folder of them, or - for standard input.")
    ],
    *,
    out: Out = None,
    layout: Layout,
) -> None:
    """Write each note's text as the other commands read it. Their offsets count in this text."""
    from crossward.notes.reading import NoteReader, report_left_out
    from crossward.notes.writing import write_table

    reader = NoteReader(notes, layout)
    kept = [column for column in reader.header.columns if column not in (*reader.text_columns, reader.id_column)]
    columns = dict.fromkeys(["id", *kept, "extracted_from", "text"], str)
    cells = (
        note.fields | {"id": note.id, "extracted_from": note.extracted_from, "text": note.text}
        for note in reader.ungrouped()
    )
    rows = ({column: row[column] for column in columns} for row in cells)
    if out:
        write_table(rows, out, columns)
    else:
        print_json_lines(rows)
    report_left_out(reader.left_out)
