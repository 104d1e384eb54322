"""Turning the rows of a table into the items of a review."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from crossward.assertion.labels import Label
from crossward.assertion.mentions.reader import MentionReader
from crossward.exports.origins import MENTION_NOTE_ID, OriginReader
from crossward.icd.spelling import looks_like_a_code
from crossward.icd.system import CodeSystem
from crossward.notes import columns
from crossward.notes.columns import Layout, plain
from crossward.notes.labels import split_codes
from crossward.notes.reading import Note, NoteReader, grouped, key_of, report_left_out
from crossward.progress import counted, log
from crossward.review.storage.annotations import Item

_LABELS = {label.casefold(): label for label in Label}


def note_items(reader: NoteReader, system: CodeSystem) -> Iterator[Item]:
    """Yield a review item for each note or record, with any codes that the table has for it."""
    header, group_column = reader.header, reader.group_column
    origins = OriginReader(header, reader.layout)
    codes_column = header.optional(reader.layout.codes, columns.CODES_OR_FIRST_CODE, "--codes-column")
    code_columns = header.with_numbered(codes_column) if codes_column else []
    heading_columns = header.optional(reader.layout.date, columns.DATE, "--date-column"), header.find(columns.NOTE_TYPE)
    headings: dict[str, list[str]] = defaultdict(list)

    rows_with_words: set[int] = set()

    def codes_of(note: Note) -> list[str]:
        typed = split_codes(";".join(note.fields[column] for column in code_columns), system.icd_version)
        spelled = map(system.spell, typed)
        codes = [code for code in spelled if system.entry(code) or looks_like_a_code(code, system.icd_version)]
        if len(codes) < len(typed):
            rows_with_words.add(note.row)
        return codes

    def with_headings(notes: Iterator[Note], column: str) -> Iterator[Note]:
        for note in notes:
            heading = " · ".join(filter(None, (key_of(note.fields[name]) for name in heading_columns if name)))
            headings[key_of(note.fields[column])].append(_storable(heading))
            yield note

    notes = reader.ungrouped()
    if codes_column:
        notes = _merged(replace(note, codes=tuple(codes_of(note))) for note in notes)
    for note in grouped(with_headings(notes, group_column), group_column) if group_column else notes:
        cells = {_storable(column): _storable(cell) for column, cell in note.fields.items()}
        if codes_column and set(note.codes) != set(codes_of(note)):  # The cells are those of its first row only.
            cells[_storable(codes_column)] = _storable(";".join(note.codes))
        group = group_column and key_of(note.fields[group_column])
        yield Item(
            origins.of_note(cells, _storable(note.id), _storable(note.patient)),
            _storable(note.text),
            cells,
            _storable(note.date),
            parts=tuple((_storable(name), offset) for name, offset in note.parts),
            headings=tuple(headings.pop(group)) if group else (),
            given=tuple(map(_storable, dict.fromkeys(note.codes))),
        )
    report_left_out(reader.left_out)
    if rows_with_words:
        rows, first = counted(len(rows_with_words), "row"), min(rows_with_words)
        log.warning("Skipped words that are not codes in %s of %s, from row %d on.", rows, codes_column, first)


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


def _merged(notes: Iterator[Note]) -> Iterator[Note]:
    """Merge consecutive rows that repeat one note's id and text with another code, as a database join writes them."""
    for _, rows in groupby(notes, lambda note: (note.id, note.patient, note.text)):
        first, *others = rows
        codes = tuple(code for row in (first, *others) for code in row.codes)
        yield from (first, *others) if set(codes) == set(first.codes) else [replace(first, codes=codes)]


def _storable(text: str) -> str:
    """Return text that SQLite can store.

    Each lone surrogate becomes one question mark, so that offsets are unchanged.
    """
    return text if text.isascii() else text.encode(errors="replace").decode()
