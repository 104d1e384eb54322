"""Streaming notes from a table, and grouping them into records."""

import json
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, groupby
from typing import TypeVar

from crossward.errors import CrosswardError
from crossward.notes import columns
from crossward.notes.cleaning import Span
from crossward.notes.columns import Layout
from crossward.notes.dates import latest
from crossward.notes.documents.content import from_text
from crossward.notes.documents.document import EXTRACTED_FROM
from crossward.notes.formats import Row
from crossward.notes.limits import MAX_NOTE_CHARACTERS, too_long
from crossward.notes.pieces import PieceJoiner
from crossward.notes.repeated_ids import IdWatch
from crossward.notes.scratch import scratch_database
from crossward.notes.tables import Source, open_notes
from crossward.progress import counted, log

_Item = TypeVar("_Item")
_SEPARATOR = "\n\n"
_MISSING = {
    "NA",
    "N/A",
    "NULL",
    "null",
    "NaN",
    "nan",
    "None",
    "<NA>",
    "\\N",
}  # as R, SQL and pandas write a missing value


@dataclass(frozen=True, slots=True)
class Note:
    """A note, or a record made by joining several notes.

    Attributes:
        id: The note's id, or its row number if the table has no ids.
        text: The text as it was given, or as it was extracted from markup or a document.
        patient: The patient's id, or an empty string.
        date: The date as it was written, or an empty string. For an admission it is the discharge, or the last note's.
        codes: The true codes, if labels were read.
        fields: The row's cells, other than the text.
        parts: For a record, the id of each note in it and the offset at which that note starts.
        row: The row's number, counted from 1 below the header.
        site: The site's id, or an empty string.
        extracted_from: The format that the text was extracted from, such as "RTF", or an empty string.
        principal: The principal diagnosis among `codes`, if the labels name it. There are several if any would do.
    """

    id: str
    text: str = field(repr=False)
    patient: str = ""
    date: str = ""
    codes: tuple[str, ...] = ()
    fields: Row = field(default_factory=dict, repr=False)
    parts: tuple[tuple[str, int], ...] = ()
    row: int = 0
    site: str = ""
    extracted_from: str = ""
    principal: tuple[str, ...] = ()

    def part(self, span: Span) -> tuple[str | None, Span]:
        """Return the id of the note in this record that contains a span, and the span's offsets in that note.

        For a single note, the id is None and the span is unchanged.
        """
        if not self.parts:
            return None, span
        note_id, offset = self.parts[bisect_right(self.parts, span.start, key=lambda part: part[1]) - 1]
        return note_id, Span(span.start - offset, span.end - offset, span.text)

    def part_offset(self, note_id: str | None, start: int, words: str) -> int:
        """Return the offset in this record of the note that has this id, and these words at `start`.

        Several notes of a record may share an id. For a single note, the offset is 0.
        """
        offsets = (offset for name, offset in self.parts if name == note_id)
        return next((offset for offset in offsets if self.text.startswith(words, offset + start)), 0)


class NoteReader:
    """A one-pass iterable over the notes of a table. `left_out` counts the skipped rows, by reason.

    Args:
        source: A path, a DataFrame, or an iterable of texts or of mappings.
        layout: Which columns and rows to read. By default, columns are found by their usual names.
        mentions: Whether each row is a mention. Ids may then repeat, and no text is joined or extracted.
    """

    def __init__(self, source: Source, layout: Layout | None = None, *, mentions: bool = False) -> None:
        self.layout = layout = layout or Layout()
        self._table, self._mentions = open_notes(source, layout, mentions=mentions), mentions
        self.header = header = self._table.header
        self.text_columns = [header.named(name, "--text-column") for name in layout.text] or [
            header.required(None, columns.TEXT, "--text-column", "note text")
        ]
        self._line_column = None if mentions else header.find(columns.LINE)
        if self._line_column in self.text_columns:
            self._line_column = None
        ids = (*columns.NOTE_ID, *columns.ID, *columns.ADMISSION) if self._line_column else columns.ID
        self.id_column = header.optional(layout.id, ids, "--id-column")
        self.patient_column = header.optional(layout.patient, columns.PATIENT, "--patient-column")
        self.group_column = header.optional(layout.group_by, (), "--group-by")
        discharge = None if layout.date else header.find(columns.DISCHARGE)
        self._date_columns = [*filter(None, [discharge, header.optional(layout.date, columns.DATE, "--date-column")])]
        self._site_column = header.optional(layout.site, columns.SITE, "--site-column")
        self._error_column = header.find(columns.IS_ERROR)
        self._where = {
            header.named(name, "--where"): {values} if isinstance(values, str) else set(values)
            for name, values in layout.where.items()
        }
        self.left_out: Counter[str] = Counter()

    def __iter__(self) -> Iterator[Note]:
        return grouped(self.ungrouped(), self.group_column) if self.group_column else self.ungrouped()

    def ungrouped(self) -> Iterator[Note]:
        """Yield a note for each row that passes the filters, ignoring `layout.group_by`."""
        extracted: Counter[str] = Counter()
        for note in self._notes() if self._mentions or not self.id_column else self._watched(self.id_column):
            extracted[note.extracted_from] += 1
            yield note
        del extracted[""]
        if extracted:
            log.info(
                "Extracted the text of %s from %s. Offsets count in that text, which `crossward text` writes.",
                counted(extracted.total(), "note"),
                ", ".join(extracted),
            )

    def _watched(self, id_column: str) -> Iterator[Note]:
        """Yield the notes, and then warn of ids that are blank or repeated."""
        repeats_for_codes = self.layout.codes or self.header.find(columns.CODES)
        with scratch_database() as database:
            ids = IdWatch(database, self.header.source, id_column)
            for note in self._notes():
                content = (note.patient, note.text) if repeats_for_codes else note.row
                blank = not note.fields.get(id_column, note.id).strip()
                ids.see(note.id, None if self.group_column == id_column else content, note.row, blank=blank)
                yield note
            ids.warn()

    def _notes(self) -> Iterator[Note]:
        for number, row in self._rows():
            if any(row[column].strip() not in values for column, values in self._where.items()):
                self.left_out["not matching --where"] += 1
            elif self._error_column and key_of(row[self._error_column]).lower() in ("1", "true"):
                self.left_out["marked as an error"] += 1
            elif self._is_total(row):
                self.left_out["a row of totals"] += 1
            else:
                yield self._note(number, row)

    def _is_total(self, row: Row) -> bool:
        if any(row[column].strip() for column in self.text_columns):
            return False
        return any(columns.is_one_of(cell, ("total", "totals", "grand total")) for cell in row.values())

    def _rows(self) -> Iterator[tuple[int, Row]]:
        if self._line_column and self.id_column:
            described = self._line_column, self.id_column, self.text_columns, self.patient_column, self.layout.codes
            return PieceJoiner(self.header, *described).join(self._table.rows)
        if self._line_column:
            log.warning(
                "%s has a column %s but no note ids, so each row is read as a whole note. To join a note's lines, "
                "name its id with --id-column.",
                self.header.source,
                self._line_column,
            )
        return self._table.rows

    def _note(self, number: int, row: Row) -> Note:
        where = f"{self.header.source}, row {number},"
        texts, extracted_from = [row[column] for column in self.text_columns], row.pop(EXTRACTED_FROM, "")
        if not (extracted_from or self._mentions):
            documents = [from_text(text, where) for text in texts]
            texts = [document.text for document in documents]
            extracted_from = max(document.extracted_from for document in documents)
        text = _SEPARATOR.join(filter(None, texts))
        if len(text) > MAX_NOTE_CHARACTERS:
            raise too_long(where)
        return Note(
            id=(self.id_column and row[self.id_column].strip()) or str(number),
            text=text,
            patient=key_of(row[self.patient_column]) if self.patient_column else "",
            date=next(filter(None, (key_of(row[column]) for column in self._date_columns)), ""),
            fields={column: cell for column, cell in row.items() if column not in self.text_columns},
            row=number,
            site=key_of(row[self._site_column]) if self._site_column else "",
            extracted_from=extracted_from,
        )


def left_out_lines(counts: Mapping[str, int], noun: str = "note") -> list[str]:
    """Return a message for each reason that rows were skipped."""
    return [f"Left out {counted(count, noun)}: {reason}." for reason, count in counts.items()]


def report_left_out(counts: Mapping[str, int], noun: str = "note") -> None:
    """Log a warning for each reason that rows were skipped."""
    for line in left_out_lines(counts, noun):
        log.warning("%s", line)


def chunked(notes: Iterable[Note], max_notes: int = 256, max_characters: int = 60_000) -> Iterator[list[Note]]:
    """Yield notes in chunks large enough to batch well, and small enough that the first results come quickly."""
    return batched(notes, lambda note: len(note.text), max_notes, max_characters)


def batched(
    notes: Iterable[_Item], length: Callable[[_Item], int], max_notes: int = 256, max_characters: int = 60_000
) -> Iterator[list[_Item]]:
    """Like `chunked`, for items of any type. `length` gives an item's number of characters."""
    chunk: list[_Item] = []
    characters = 0
    for note in notes:
        chunk.append(note)
        characters += length(note)
        if len(chunk) == max_notes or characters >= max_characters:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk


def key_of(cell: str) -> str:
    """Normalize an id for comparison.

    A marker of a missing value becomes empty. `142345.0`, which pandas writes in a column that has gaps, becomes
    `142345`.
    """
    key = "" if cell.strip() in _MISSING else cell.strip()
    return key[:-2] if key.endswith(".0") and key[:-2].isdigit() else key


def grouped(notes: Iterable[Note], column: str) -> Iterator[Note]:
    """Yield one record for each value of `column`, in order of first appearance.

    A note with no value is a record by itself. The notes are sorted in a private temporary SQLite database, so that
    memory use does not grow with their number.
    """
    with scratch_database() as database:
        database.execute("CREATE TABLE notes (key TEXT, note TEXT)")
        rows = ((key_of(note.fields[column]) or None, _to_json(note)) for note in notes)
        database.executemany("INSERT INTO notes VALUES (?, ?)", rows)
        ordered = database.execute(
            "SELECT iif(key IS NULL, rowid, min(rowid) OVER (PARTITION BY key)) AS first, key, note "
            "FROM notes ORDER BY first, rowid"
        )
        for (_, key), members in groupby(ordered, lambda row: row[:2]):
            yield _join_notes(key, [Note(**json.loads(note)) for _, _, note in members], column)


def _to_json(note: Note) -> str:
    return json.dumps({name: getattr(note, name) for name in Note.__slots__})


def _join_notes(key: str | None, notes: Sequence[Note], column: str) -> Note:
    text = _SEPARATOR.join(note.text for note in notes)
    if len(text) > MAX_NOTE_CHARACTERS:
        raise too_long(f"The {column} of row {notes[0].row}, with all its notes,")
    if len({note.patient for note in notes} - {""}) > 1:
        raise CrosswardError(
            f"The {column} of row {notes[0].row} has notes of several patients.\n"
            "Group by a column that names one patient's admission."
        )
    offsets = accumulate((len(note.text) + len(_SEPARATOR) for note in notes), initial=0)
    return replace(
        notes[0],
        id=key or notes[0].id,
        text=text,
        patient=next(filter(None, (note.patient for note in notes)), ""),
        date=latest(note.date for note in notes),
        codes=tuple(dict.fromkeys(code for note in notes for code in note.codes)),
        principal=tuple(next(filter(None, (note.principal for note in notes)), ())),
        parts=tuple(zip((note.id for note in notes), offsets, strict=False)),
        extracted_from=", ".join(dict.fromkeys(note.extracted_from for note in notes if note.extracted_from)),
    )
