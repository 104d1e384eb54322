"""Readers for each file format.

A reader yields a tuple of column names, then a dict for each row. Its `name` argument is the file's name in messages.
"""

import csv
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, TypeAlias

from crossward.errors import CrosswardError
from crossward.notes.document_references import document_rows
from crossward.progress import counted, log

Row: TypeAlias = dict[str, str]
Rows: TypeAlias = Iterator[tuple[str, ...] | Row]
HeaderScorer: TypeAlias = Callable[[Iterable[str]], int]
"""Scores how likely a row is to be the header. See `columns.header_score`."""

MAX_NOTE_CHARACTERS = 2_000_000
"""The maximum number of characters in a note or record, about 600 pages."""
_MAX_LINE_CHARACTERS = 16 * MAX_NOTE_CHARACTERS  # JSON may escape one character as twelve
_HEADER_SEARCH_ROWS = 20
_SEPARATORS = ",\t;|"
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a]")


def too_long(where: str) -> CrosswardError:
    """Return the error for a note that is over the length limit."""
    return CrosswardError(
        f"{where} is over the limit of {MAX_NOTE_CHARACTERS:,} characters for one note. Split it into parts."
    )


def bounded_lines(stream: IO[str], name: str) -> Iterator[str]:
    """Yield a stream's lines, refusing binary data and any line too long to hold a valid note."""
    for number, line in enumerate(iter(lambda: stream.readline(_MAX_LINE_CHARACTERS), ""), 1):
        if len(line) == _MAX_LINE_CHARACTERS:
            raise too_long(f"{name}, line {number},")
        if number == 1 and len(_CONTROL.findall(line[:1000].rstrip("\0") or line[:1000])) > len(line[:1000]) / 4:
            raise CrosswardError(f"{name} is binary or UTF-16, not UTF-8 text. Save it as UTF-8.")
        yield line


def guess_format(first_line: str, score_header: HeaderScorer) -> str:
    """Return "jsonl", "csv" or "txt" for standard input or a .txt file, judging by its first line."""
    if re.match(r'\s*\{\s*"', first_line):
        return "jsonl"
    cells = re.split(f"[{_SEPARATORS}]", first_line.strip())
    return (
        "csv"
        if score_header(cells) > 1 and all(len(cell.split()) <= 3 for cell in cells) and ":" not in first_line
        else "txt"
    )


def plain_text(lines: Iterable[str], name: str) -> str:
    """Join lines into one note, stopping with an error as soon as it passes the length limit."""
    kept, length = [], 0
    for line in lines:
        kept.append(line)
        if (length := length + len(line)) > MAX_NOTE_CHARACTERS:
            raise too_long(name)
    return "".join(kept)


def delimited(lines: Iterator[str], name: str, score_header: HeaderScorer) -> Rows:
    """Read CSV or TSV. The separator and the header row are detected from the first lines."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_NOTE_CHARACTERS))
    first_lines = list(islice(lines, _HEADER_SEARCH_ROWS))
    separators = [max(_SEPARATORS, key=line.count) for line in first_lines]
    first_multiline_cell = next(
        (number + 1 for number, line in enumerate(first_lines) if line.count('"') % 2), len(first_lines)
    )
    start = _header_row(list(map(str.split, first_lines[:first_multiline_cell], separators)), name, score_header)
    separator = separators[start]
    padded = 0 < first_lines[start].count(separator) == first_lines[start].count(separator + " ")
    reader = csv.reader(chain(first_lines[start:], lines), delimiter=separator, skipinitialspace=padded, strict=True)
    try:
        yield from _rows_from_lists(reader, name)
    except csv.Error as error:
        where = f"{name}, near line {start + reader.line_num},"
        if "field limit" in str(error):
            raise CrosswardError(f"{too_long(where)}\nA quote that is never closed looks the same.") from None
        if "end of data" in str(error):
            raise CrosswardError(f"{name} ends inside a quoted cell: it is cut short. Export it again.") from None
        raise CrosswardError(
            f"{where} has a stray quote.\nPut quotes around a cell that holds a quote, and double the one inside."
        ) from None


def json_lines(lines: Iterator[str], name: str) -> Rows:
    """Read JSON Lines, whose objects are either table rows or FHIR resources."""

    def records() -> Iterator[Mapping[str, Any]]:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                record = json.loads(line, parse_int=str, parse_float=str, strict=False)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise CrosswardError(
                    f"{name}, line {number}, is not one whole JSON object.\n"
                    "JSON Lines has an object on each line, with no array, comma or comment around them."
                )
            yield record

    rest = records()
    first = list(islice(rest, 1))
    if first and "resourceType" in first[0]:
        return _rows_from_mappings(document_rows(chain(first, rest), name), name)
    return _rows_from_mappings(chain(first, rest), name)


def spreadsheet(file: Path | IO[bytes], name: str, score_header: HeaderScorer, sheet: str | None) -> Rows:
    """Read the named sheet of a workbook, or else the one sheet that has a recognizable header."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_object(file) as book:
            if sheet is not None and sheet not in book.sheet_names:
                raise CrosswardError(f"{name} has no sheet called {sheet}. It has: {', '.join(book.sheet_names)}.")
            titles = [sheet] if sheet else book.sheet_names
            sheets = {title: book.get_sheet_by_name(title, load_merged_cells=False) for title in titles}
    except CalamineError:
        raise CrosswardError(f"{name} is damaged, locked with a password or not a workbook. Save it again.") from None
    first_rows_by_sheet = {
        title: [[*map(_cell, row)] for row in worksheet.to_python(nrows=_HEADER_SEARCH_ROWS)]
        for title, worksheet in sheets.items()
    }
    candidates = [
        title for title, first_rows in first_rows_by_sheet.items() if any(map(score_header, first_rows))
    ] or list(sheets)[:1]
    if len(candidates) > 1:
        raise CrosswardError(
            f"{name} has a table on each of these sheets: {', '.join(candidates)}.\nPick one with --sheet."
        )
    start = _header_row(first_rows_by_sheet[candidates[0]], name, score_header)
    yield from _rows_from_lists(([*map(_cell, row)] for row in sheets[candidates[0]].to_python()[start:]), name)


def parquet(file: Path | IO[bytes], name: str) -> Rows:
    """Read a Parquet file in batches."""
    from pyarrow import ArrowException
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(file, buffer_size=1 << 20, pre_buffer=False) as table:
            yield tuple(table.schema_arrow.names)
            for batch in table.iter_batches(batch_size=512):
                yield from ({column: _cell(value) for column, value in row.items()} for row in batch.to_pylist())
    except ArrowException:
        raise CrosswardError(f"{name} is cut short, damaged or not Parquet. Copy or export it again.") from None


def in_memory(table: Any) -> Rows:
    """Read a DataFrame, or an iterable of texts or of mappings."""
    if hasattr(table, "itertuples"):
        yield (columns := tuple(map(str, table.columns)))
        for values in table.astype(object).where(table.notna(), None).itertuples(index=False, name=None):
            yield dict(zip(columns, map(_cell, values), strict=True))
    else:
        yield from _rows_from_mappings((row if isinstance(row, Mapping) else {"text": row} for row in table), None)


def _header_row(first_rows: Sequence[Sequence[str]], name: str, score_header: HeaderScorer) -> int:
    """Return the index of the header among a table's first rows. Exports often put a title above it."""
    filled = [number for number, cells in enumerate(first_rows) if "".join(cells).strip()]
    if not filled:
        raise CrosswardError(f"{name} is empty. Export it again.")
    start = max(filled, key=lambda number: score_header(first_rows[number]))
    if score_header(first_rows[start]) <= 1:
        start = filled[0]
    if above := filled.index(start):
        log.warning("%s: skipped %s above the column names.", name, counted(above, "line"))
    return start


def _rows_from_lists(records: Iterator[list[str]], name: str) -> Rows:
    """Read lists of cells, of which the first is the header. Blank rows are skipped."""
    columns = [cell.strip() for cell in next(records)]
    while columns and not columns[-1]:
        columns.pop()
    yield tuple(columns)
    number = 0
    for cells in records:
        if not any(map(str.strip, cells)) and (len(columns) > 1 or not cells):
            continue
        number += 1
        if len(cells) < len(columns):
            raise CrosswardError(
                f"{name}, row {number}, has {counted(len(cells), 'cell')} under {len(columns)} column names.\n"
                "The file is cut short, or a cell with a line break in it is not in quotes. Export it again."
            )
        if any(map(str.strip, cells[len(columns) :])):
            raise CrosswardError(
                f"{name}, row {number}, has {len(cells)} cells under {counted(len(columns), 'column name')}.\n"
                "Name every column, and put quotes around a cell that holds the separator."
            )
        yield dict(zip(columns, cells, strict=False))


def _rows_from_mappings(records: Iterator[Mapping[str, Any]], name: str | None) -> Rows:
    """Read mappings as rows. The columns are the keys of the first 1,000 records."""
    first_rows = list(islice(records, 1000))
    if name and not first_rows:
        raise CrosswardError(f"{name} is empty. Export it again.")
    blank = {str(key): "" for record in first_rows for key in record} or {"text": ""}
    yield tuple(blank)
    for record in chain(first_rows, records):
        yield blank | {str(key): _cell(value) for key, value in record.items()}


def _cell(value: Any) -> str:
    """Return any cell's value as a string. A missing value is empty, and a list is joined with semicolons."""
    match value:
        case str():
            return value
        case None:
            return ""
        case float():
            return "" if math.isnan(value) else str(int(value)) if value.is_integer() else str(value)
        case bytes():
            return value.decode(errors="backslashreplace")
        case date():
            return value.isoformat()
        case Mapping():
            return json.dumps(value, ensure_ascii=False, default=str)
        case Iterable():
            return ";".join(map(_cell, value))
    return str(value)
