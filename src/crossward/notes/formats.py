"""What the readers of tables share, and the readers of Parquet and of tables in memory.

A reader yields a tuple of column names, then a dict for each row. Its `name` argument is the file's name in messages.
"""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, TypeAlias

from crossward.errors import CrosswardError
from crossward.notes.limits import MAX_DOCUMENT_BYTES, MAX_NOTE_CHARACTERS, too_large, too_long
from crossward.progress import counted, log

Row: TypeAlias = dict[str, str]
Rows: TypeAlias = Iterator[tuple[str, ...] | Row]
HeaderScorer: TypeAlias = Callable[[Iterable[str]], int]
"""Scores how likely a row is to be the header. See `columns.header_score`."""

HEADER_SEARCH_ROWS = 20
ENCODING_FIX = "Name its encoding with --encoding, such as windows-1252 or utf-16, or save it as UTF-8."
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a]")


def bounded_lines(stream: IO[str], name: str) -> Iterator[str]:
    """Yield a stream's lines without any byte-order mark, refusing binary data and a line that is over the limit."""
    for number, line in enumerate(iter(lambda: stream.readline(MAX_DOCUMENT_BYTES), ""), 1):
        if len(line) == MAX_DOCUMENT_BYTES:
            raise too_large(f"{name}, line {number},")
        if number == 1 and len(_CONTROL.findall(line[:1000].rstrip("\0") or line[:1000])) > len(line[:1000]) / 4:
            raise CrosswardError(f"{name} is binary, or text in another encoding.\n{ENCODING_FIX}")
        yield line.removeprefix("\ufeff") if number == 1 else line


def plain_text(lines: Iterable[str], name: str) -> str:
    """Join lines into one note, stopping with an error as soon as it passes the length limit."""
    kept, length = [], 0
    for line in lines:
        kept.append(line)
        if (length := length + len(line)) > MAX_NOTE_CHARACTERS:
            raise too_long(name)
    return "".join(kept)


def parquet(file: Path | IO[bytes], name: str) -> Rows:
    """Read a Parquet file in batches."""
    from pyarrow import ArrowException
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(file, buffer_size=1 << 20, pre_buffer=False) as table:
            yield tuple(table.schema_arrow.names)
            for batch in table.iter_batches(batch_size=512):
                yield from ({column: cell_text(value) for column, value in row.items()} for row in batch.to_pylist())
    except ArrowException:
        raise CrosswardError(f"{name} is cut short, damaged or not Parquet. Copy or export it again.") from None


def in_memory(table: Any) -> Rows:
    """Read a DataFrame, or an iterable of texts or of mappings."""
    if hasattr(table, "itertuples"):
        yield (columns := tuple(map(str, table.columns)))
        for values in table.astype(object).where(table.notna(), None).itertuples(index=False, name=None):
            yield dict(zip(columns, map(cell_text, values), strict=True))
    else:
        yield from rows_from_mappings((row if isinstance(row, Mapping) else {"text": row} for row in table), None)


def header_row(first_rows: Sequence[Sequence[str]], name: str, score_header: HeaderScorer) -> int:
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


def rows_from_lists(records: Iterator[list[str]], name: str) -> Rows:
    """Read lists of cells, of which the first is the header. Blank rows and repeats of the header are skipped."""
    columns = [cell.strip() for cell in next(records)]
    while columns and not columns[-1]:
        columns.pop()
    yield tuple(columns)
    number = 0
    for cells in records:
        if not any(map(str.strip, cells)) and (len(columns) > 1 or not cells):
            continue
        if len(columns) > 1 and [cell.strip("\ufeff ") for cell in cells[: len(columns)]] == columns:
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


def rows_from_mappings(records: Iterator[Mapping[str, Any]], name: str | None) -> Rows:
    """Read mappings as rows. The columns are the keys of the first 1,000 records."""
    first_rows = list(islice(records, 1000))
    if name and not first_rows:
        raise CrosswardError(f"{name} is empty. Export it again.")
    blank = {str(key): "" for record in first_rows for key in record} or {"text": ""}
    yield tuple(blank)
    for record in chain(first_rows, records):
        yield blank | {str(key): cell_text(value) for key, value in record.items()}


def cell_text(value: Any) -> str:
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
            return ";".join(map(cell_text, value))
    return str(value)
