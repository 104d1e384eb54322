"""Writing rows to a file in the format of its suffix. The file appears whole or not at all."""

import csv
import gzip
import io
import json
import pickle
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import date, datetime
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, TypeVar

from crossward.errors import CrosswardError
from crossward.files import replacing
from crossward.notes.columns import continuation
from crossward.notes.sources import format_of

TABLE_FORMATS = ("csv", "tsv", "jsonl", "ndjson", "xlsx", "parquet")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_XLSX_ROWS, _XLSX_CELL_LENGTH = 1_048_576, 32_767
_Row = TypeVar("_Row")


def output_format(path: Path, formats: Sequence[str] = TABLE_FORMATS) -> str:
    """Return the format that a path's suffix asks for, or raise an error if it is not one of `formats`.

    Call it before long work, so that a bad file name fails early.
    """
    kind = format_of(path)
    if kind not in formats or (path.suffix.lower() == ".gz" and kind not in ("csv", "tsv", "jsonl", "ndjson")):
        raise CrosswardError(f"{path} names no format that this command writes. End it in .{', .'.join(formats)}.")
    if path.is_dir():
        raise CrosswardError(f"{path} is a folder. Name a file.")
    return "jsonl" if kind == "ndjson" else kind


def json_line(row: Mapping[str, Any]) -> bytes:
    """Return a row as one line of JSON. Unicode's other line separators are escaped, so that no reader splits it."""
    line = json.dumps(row, ensure_ascii=False)
    for end in "\x85\u2028\u2029":
        line = line.replace(end, f"\\u{ord(end):04x}")
    return (line + "\n").encode("utf-8", "backslashreplace")


def write_table(rows: Iterable[Mapping[str, Any]], path: Path, columns: Mapping[str, type]) -> None:
    """Write rows to a file, replacing it atomically.

    Args:
        rows: The rows, which are read once.
        path: The file. Its suffix picks the format.
        columns: Each column's name and type: `str`, `int`, `float`, `bool`, or `date` or `datetime` for cells in ISO
            8601. JSON Lines ignores this and writes whole rows.
    """
    kind = output_format(path)
    with replacing(path) as draft:
        if kind == "xlsx":
            _write_xlsx(_cells(rows, columns), draft)
        elif kind == "parquet":
            _write_parquet(iter(rows), draft, columns)
        else:
            with gzip.open(draft, "wb") if path.suffix.lower() == ".gz" else draft.open("wb") as stream:
                if kind == "jsonl":
                    stream.writelines(map(json_line, rows))
                else:
                    _write_delimited(_cells(rows, columns), stream, "," if kind == "csv" else "\t")


@contextmanager
def spooled(rows: Iterable[_Row], folder: Path) -> Iterator[Iterator[_Row]]:
    """The same rows, after all of them have been produced. They wait in an unnamed, private file in `folder`."""
    with tempfile.TemporaryFile(dir=folder) as spool:
        count = 0
        for row in rows:
            pickle.dump(row, spool)
            count += 1
        spool.seek(0)
        yield (pickle.load(spool) for _ in range(count))


def unguarded(cell: str) -> str:
    """Remove the apostrophe that CSV output puts before a cell that a spreadsheet would run as a formula."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell


def _cells(rows: Iterable[Mapping[str, Any]], columns: Iterable[str]) -> Iterator[list[Any]]:
    return chain([list(columns)], ([_encodable(row.get(column)) for column in columns] for row in rows))


def _encodable(cell: Any) -> Any:
    """Replace each lone surrogate, as in a truncated emoji, with one question mark, so that offsets stay valid."""
    return cell.encode(errors="replace").decode() if isinstance(cell, str) and not cell.isascii() else cell


def _write_delimited(rows: Iterable[list[Any]], stream: IO[bytes] | gzip.GzipFile, separator: str) -> None:
    # Excel reads a CSV file as UTF-8 only if it starts with a byte-order mark.
    with io.TextIOWrapper(stream, encoding="utf-8-sig", newline="") as text:
        csv.writer(text, delimiter=separator).writerows(
            [f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell for cell in row]
            for row in rows
        )


def _write_xlsx(rows: Iterator[list[Any]], draft: Path) -> None:
    """Write a workbook. A text that is too long for one cell continues in columns added after the last."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    names = next(rows)
    extra = [0] * len(names)

    def measured() -> Iterator[list[list[Any]]]:
        for number, row in enumerate(rows, 1):
            if number == _XLSX_ROWS:
                raise CrosswardError(f"xlsx holds only {_XLSX_ROWS:,} rows. Write .csv or .jsonl instead.")
            cells = [_xlsx_parts(cell) for cell in row]
            extra[:] = (max(count, len(parts) - 1) for count, parts in zip(extra, cells, strict=True))
            yield cells

    with spooled(measured(), draft.parent) as body:
        places = [(column, 0) for column in range(len(names))]
        places += [(column, part) for column, count in enumerate(extra) for part in range(1, count + 1)]
        header = [
            [name, *(continuation(name, part + 2) for part in range(count))]
            for name, count in zip(names, extra, strict=True)
        ]
        with tempfile.TemporaryDirectory(dir=draft.parent) as scratch:
            options = {"constant_memory": True, "tmpdir": scratch, "nan_inf_to_errors": True, "use_zip64": True}
            book = Workbook(draft, options)
            sheet = book.add_worksheet()
            sheet.freeze_panes(1, 0)
            try:
                for number, cells in enumerate(chain([header], body)):
                    for place, (column, part) in enumerate(places):
                        cell = cells[column][part] if part < len(cells[column]) else None
                        (sheet.write_string if isinstance(cell, str) and cell else sheet.write)(number, place, cell)
                book.close()
            except FileCreateError as error:
                raise error.args[0] from None
            finally:
                with suppress(OSError):
                    sheet.row_data_fh.close()


def _xlsx_parts(cell: Any) -> list[Any]:
    """Split a text into parts that each fit in a cell. Excel counts a character such as an emoji as two."""
    if not isinstance(cell, str) or len(cell) <= _XLSX_CELL_LENGTH // 2:
        return [cell]
    length = _XLSX_CELL_LENGTH // 2 if max(cell) > "\uffff" else _XLSX_CELL_LENGTH
    return [cell[start : start + length] for start in range(0, len(cell), length)]


def _write_parquet(rows: Iterator[Mapping[str, Any]], draft: Path, columns: Mapping[str, type]) -> None:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    types = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
    types |= {date: pa.date32(), datetime: pa.timestamp("us")}
    schema = pa.schema({name: types[kind] for name, kind in columns.items()})

    def typed(cell: Any, kind: type) -> Any:
        return kind.fromisoformat(cell) if cell and issubclass(kind, date) else _encodable(cell)

    with ParquetWriter(draft, schema) as writer:
        while batch := list(islice(rows, 10_000)):
            cells = [{name: typed(row.get(name), kind) for name, kind in columns.items()} for row in batch]
            writer.write_table(pa.Table.from_pylist(cells, schema))
