"""The file formats. Each reader yields a tuple of column names, then a dict for each row."""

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
Likeness: TypeAlias = Callable[[Iterable[str]], int]
"""How like a header a row is, as `columns.header_likeness` counts."""

NOTE_LIMIT = 2_000_000
"""The most characters in one note or record: about 600 pages."""
_LINE_LIMIT = 16 * NOTE_LIMIT  # JSON may spell a character in twelve
_ROWS_SEARCHED = 20
_SEPARATORS = ",\t;|"
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a]")


def too_long(where: str) -> CrosswardError:
    return CrosswardError(f"{where} is over the limit of {NOTE_LIMIT:,} characters for one note. Split it into parts.")


def bounded_lines(stream: IO[str], name: str) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: stream.readline(_LINE_LIMIT), ""), 1):
        if len(line) == _LINE_LIMIT:
            raise too_long(f"{name}, line {number},")
        if number == 1 and len(_CONTROL.findall(line[:1000].rstrip("\0") or line[:1000])) > len(line[:1000]) / 4:
            raise CrosswardError(f"{name} is binary or UTF-16, not UTF-8 text. Save it as UTF-8.")
        yield line


def guess_format(first_line: str, likeness: Likeness) -> str:
    """What standard input or a .txt file holds."""
    if re.match(r'\s*\{\s*"', first_line):
        return "jsonl"
    cells = re.split(f"[{_SEPARATORS}]", first_line.strip())
    return (
        "csv"
        if likeness(cells) > 1 and all(len(cell.split()) <= 3 for cell in cells) and ":" not in first_line
        else "txt"
    )


def plain_text(lines: Iterable[str], name: str) -> str:
    kept, length = [], 0
    for line in lines:
        kept.append(line)
        if (length := length + len(line)) > NOTE_LIMIT:
            raise too_long(name)
    return "".join(kept)


def delimited(lines: Iterator[str], name: str, likeness: Likeness) -> Rows:
    csv.field_size_limit(max(csv.field_size_limit(), NOTE_LIMIT))
    top = list(islice(lines, _ROWS_SEARCHED))
    separators = [max(_SEPARATORS, key=line.count) for line in top]
    inside_a_cell = next((number + 1 for number, line in enumerate(top) if line.count('"') % 2), len(top))
    start = _header_row(list(map(str.split, top[:inside_a_cell], separators)), name, likeness)
    separator = separators[start]
    padded = 0 < top[start].count(separator) == top[start].count(separator + " ")
    reader = csv.reader(chain(top[start:], lines), delimiter=separator, skipinitialspace=padded, strict=True)
    try:
        yield from _named(reader, name)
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
        return _keyed(document_rows(chain(first, rest), name), name)
    return _keyed(chain(first, rest), name)


def spreadsheet(file: Path | IO[bytes], name: str, likeness: Likeness, sheet: str | None) -> Rows:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_object(file) as book:
            if sheet is not None and sheet not in book.sheet_names:
                raise CrosswardError(f"{name} has no sheet called {sheet}. It has: {', '.join(book.sheet_names)}.")
            titles = [sheet] if sheet else book.sheet_names
            sheets = {title: book.get_sheet_by_name(title, load_merged_cells=False) for title in titles}
    except CalamineError:
        raise CrosswardError(f"{name} is damaged, locked with a password or not a workbook. Save it again.") from None
    tops = {
        title: [[*map(_cell, row)] for row in each.to_python(nrows=_ROWS_SEARCHED)] for title, each in sheets.items()
    }
    fitting = [title for title, top in tops.items() if any(map(likeness, top))] or list(sheets)[:1]
    if len(fitting) > 1:
        raise CrosswardError(
            f"{name} has a table on each of these sheets: {', '.join(fitting)}.\nPick one with --sheet."
        )
    start = _header_row(tops[fitting[0]], name, likeness)
    yield from _named(([*map(_cell, row)] for row in sheets[fitting[0]].to_python()[start:]), name)


def parquet(file: Path | IO[bytes], name: str) -> Rows:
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
    """A DataFrame, or an iterable of texts or of mappings."""
    if hasattr(table, "itertuples"):
        yield (columns := tuple(map(str, table.columns)))
        for values in table.astype(object).where(table.notna(), None).itertuples(index=False, name=None):
            yield dict(zip(columns, map(_cell, values), strict=True))
    else:
        yield from _keyed((row if isinstance(row, Mapping) else {"text": row} for row in table), None)


def _header_row(top: Sequence[Sequence[str]], name: str, likeness: Likeness) -> int:
    """Exports often put a title or their own details above the table."""
    filled = [number for number, cells in enumerate(top) if "".join(cells).strip()]
    if not filled:
        raise CrosswardError(f"{name} is empty. Export it again.")
    start = max(filled, key=lambda number: likeness(top[number]))
    if likeness(top[start]) <= 1:
        start = filled[0]
    if above := filled.index(start):
        log.warning("%s: passed over %s above the column names.", name, counted(above, "line"))
    return start


def _named(records: Iterator[list[str]], name: str) -> Rows:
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


def _keyed(records: Iterator[Mapping[str, Any]], name: str | None) -> Rows:
    top = list(islice(records, 1000))
    if name and not top:
        raise CrosswardError(f"{name} is empty. Export it again.")
    blank = {str(key): "" for record in top for key in record} or {"text": ""}
    yield tuple(blank)
    for record in chain(top, records):
        yield blank | {str(key): _cell(value) for key, value in record.items()}


def _cell(value: Any) -> str:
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
