"""Turning the rows of a table into the items of a review."""

from collections import defaultdict
from collections.abc import Iterator

from crossward.assertion.labels import Label
from crossward.assertion.mentions.reader import MentionReader
from crossward.exports.origins import MENTION_NOTE_ID, OriginReader
from crossward.icd.system import CodeSystem
from crossward.notes import columns
from crossward.notes.columns import Layout, plain
from crossward.notes.labels import codes_column_names
from crossward.notes.reading import Note, NoteReader, grouped, key_of, report_left_out
from crossward.review.given_codes import GivenCodes, principal_first
from crossward.review.storage.annotations import Item

_LABELS = {label.casefold(): label for label in Label}


def note_items(reader: NoteReader, system: CodeSystem) -> Iterator[Item]:
    """Yield a review item for each note or record, with any codes that the table has for it."""
    header, group_column = reader.header, reader.group_column
    origins = OriginReader(header, reader.layout)
    codes_column = header.optional(reader.layout.codes, codes_column_names(system.icd_version), "--codes-column")
    given = GivenCodes(header, codes_column, system) if codes_column else None
    heading_columns = header.optional(reader.layout.date, columns.DATE, "--date-column"), header.find(columns.NOTE_TYPE)
    headings: dict[str, list[str]] = defaultdict(list)

    def with_headings(notes: Iterator[Note], column: str) -> Iterator[Note]:
        for note in notes:
            heading = " · ".join(filter(None, (key_of(note.fields[name]) for name in heading_columns if name)))
            headings[key_of(note.fields[column])].append(_storable(heading))
            yield note

    notes = given.attach(reader.ungrouped()) if given else reader.ungrouped()
    for note in grouped(with_headings(notes, group_column), group_column) if group_column else notes:
        cells = {_storable(column): _storable(cell) for column, cell in note.fields.items()}
        if given and set(note.codes) != set(given.of_row(note)):  # The cells are those of its first row only.
            cells[_storable(given.column)] = _storable(";".join(note.codes))
        group = group_column and key_of(note.fields[group_column])
        yield Item(
            origins.of_note(cells, _storable(note.id), _storable(note.patient)),
            _storable(note.text),
            cells,
            _storable(note.date),
            parts=tuple((_storable(name), offset) for name, offset in note.parts),
            headings=tuple(headings.pop(group)) if group else (),
            given=tuple(map(_storable, principal_first(note))),
        )
    report_left_out(reader.left_out)
    if given:
        given.report_skipped()


def mention_items(reader: MentionReader, layout: Layout) -> Iterator[Item]:
    """Yield a review item for each mention. The label column is stored as `label`, whatever its name."""
    origins = OriginReader(reader.header, layout, MENTION_NOTE_ID)
    mention_columns = {reader.text_column, reader.disease_column, reader.label_column, *reader.offset_columns}
    for number, mention in enumerate(reader, 1):
        kept = {column: cell for column, cell in mention.cells.items() if column not in mention_columns}
        kept |= {"label": mention.cells[reader.label_column]} if reader.label_column else {}
        cells = {_storable(column): _storable(cell) for column, cell in kept.items()}
        origin, label = origins.of(cells, str(number)), label_in(cells, "label")
        given = (label.value,) if label else ()
        yield Item(origin, _storable(mention.text), cells, disease=(mention.start, mention.end), given=given)
    reader.report()


def label_in(cells: dict[str, str], column: str) -> Label | None:
    """Return the label in one of a row's columns, or None if there is no such column or it holds no label."""
    return next((_LABELS.get(cell.strip().casefold()) for name, cell in cells.items() if plain(name) == column), None)


def _storable(text: str) -> str:
    """Return text that SQLite can store.

    Each lone surrogate becomes one question mark, so that offsets are unchanged.
    """
    return text if text.isascii() else text.encode(errors="replace").decode()
