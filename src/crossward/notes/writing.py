"""Writing rows to a file in the format of its suffix. The file appears whole or not at all."""

import csv
import gzip
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from crossward.errors import CrosswardError
from crossward.files import replacing
from crossward.notes.tables import format_of

TABLE_FORMATS = ("csv", "tsv", "jsonl", "ndjson", "xlsx", "parquet")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_XLSX_ROWS, _XLSX_CELL_LENGTH = 1_048_576, 32_767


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
        columns: Each column's name and type: `str`, `int`, `float` or `bool`. JSON Lines ignores this and writes whole
            rows.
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


def _write_xlsx(rows: Iterable[list[Any]], draft: Path) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    try:
        with Workbook(draft, {"constant_memory": True, "tmpdir": draft.parent, "nan_inf_to_errors": True}) as book:
            sheet = book.add_worksheet()
            sheet.freeze_panes(1, 0)
            for number, row in enumerate(rows):
                if number == _XLSX_ROWS or any(isinstance(cell, str) and len(cell) > _XLSX_CELL_LENGTH for cell in row):
                    raise CrosswardError(
                        f"Row {number} does not fit in xlsx, which holds {_XLSX_ROWS:,} rows and "
                        f"{_XLSX_CELL_LENGTH:,} characters a cell.\nWrite .csv or .jsonl instead."
                    )
                for column, cell in enumerate(row):
                    (sheet.write_string if isinstance(cell, str) and cell else sheet.write)(number, column, cell)
    except FileCreateError as error:
        raise error.args[0] from None


def _write_parquet(rows: Iterator[Mapping[str, Any]], draft: Path, columns: Mapping[str, type]) -> None:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    types = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
    schema = pa.schema({name: types[kind] for name, kind in columns.items()})
    with ParquetWriter(draft, schema) as writer:
        while batch := list(islice(rows, 10_000)):
            writer.write_table(
                pa.Table.from_pylist([{name: _encodable(row.get(name)) for name in columns} for row in batch], schema)
            )
