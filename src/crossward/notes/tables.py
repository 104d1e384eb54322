"""Opening any supported source as a header and a stream of rows whose cells are strings."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, TypeAlias

from crossward.errors import CrosswardError
from crossward.notes import formats
from crossward.notes.columns import Header, header_score
from crossward.notes.formats import HeaderScorer, Row, Rows
from crossward.progress import counted, log

Source: TypeAlias = str | Path | Iterable[Any]
"""A path, a DataFrame, or an iterable of texts or of mappings."""

STANDARD_INPUT = "-"
_DELIMITED = ("csv", "tsv")
_JSON_LINES = ("jsonl", "ndjson", "json")
_PLAIN = ("txt", "text", "md")
_SHEETS = ("xlsx", "xlsm", "xls", "ods")
FORMATS = (*_DELIMITED, *_JSON_LINES, *_PLAIN, *_SHEETS, "parquet")


@dataclass(frozen=True, slots=True)
class Table:
    """A header and a one-pass iterator of (row number, row). Rows are numbered from 1 below the header."""

    header: Header
    rows: Iterator[tuple[int, Row]]

    def __iter__(self) -> Iterator[Row]:
        """Yield the rows, which makes an open table a `Source` too."""
        return (row for _, row in self.rows)


def format_of(path: Path) -> str:
    """Return a file's suffix in lower case, without the dot and ignoring `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix.lstrip(".")


def text_or_source(notes: Source) -> Source:
    """Wrap a string in a list if it is a note's text. Return a path or any other source unchanged.

    A string is a path if it names a folder, or is a single line that ends in a known file suffix.
    """
    if not isinstance(notes, str):
        return notes
    if os.sep in notes and os.path.isdir(notes):  # noqa: PTH112  (Path raises on a text too long to be a name)
        return notes
    looks_like_a_file = "\n" not in notes and format_of(Path(notes)) in FORMATS
    return notes if looks_like_a_file and (" " not in notes or os.path.exists(notes)) else [notes]  # noqa: PTH110


def open_table(
    source: Source, wanted: Collection[str], *, format: str | None = None, sheet: str | None = None
) -> Table:
    """Open a source as a table.

    Args:
        source: A file, a folder of .txt files, `-` for standard input, a DataFrame, or texts or mappings.
        wanted: Column names that identify the header row, in case the file has a title above it.
        format: A suffix such as `csv`, to use in place of the file's own.
        sheet: The sheet to read from a workbook.
    """
    if isinstance(source, Table):
        return source
    score_header = partial(header_score, wanted=wanted)
    if isinstance(source, str | Path):
        name = "standard input" if str(source) == STANDARD_INPUT else str(source)
        rows = _with_read_errors(name, _read(Path(source), name, score_header, format, sheet))
    else:
        name, rows = "the table", formats.in_memory(source)
    columns = next(rows)
    assert isinstance(columns, tuple)
    return Table(Header(name, columns), enumerate((row for row in rows if isinstance(row, dict)), 1))


def _read(path: Path, name: str, score_header: HeaderScorer, kind: str | None, sheet: str | None) -> Rows:
    if path.is_dir():
        yield from _folder(path)
        return
    piped = str(path) == STANDARD_INPUT
    if not piped:
        path.stat()
    format_given = kind is not None
    kind = kind.lower().lstrip(".") if kind else None if piped else format_of(path)
    if kind not in FORMATS and not (piped and kind is None):
        raise CrosswardError(
            f"{name} is not named as a format that crossward reads: csv, tsv, xlsx, jsonl, parquet or txt.\n"
            "Save it as one of these, or say which it is with --format."
        )
    if kind in _SHEETS:
        yield from formats.spreadsheet(
            io.BytesIO(sys.stdin.buffer.read()) if piped else path, name, score_header, sheet
        )
    elif kind == "parquet":
        yield from formats.parquet(io.BytesIO(sys.stdin.buffer.read()) if piped else path, name)
    else:
        with _open_text(path) as stream:
            lines = formats.bounded_lines(stream, name)
            first = list(islice(lines, 1))
            if kind is None or (
                kind == "txt" and not format_given and "\t" in "".join(first)
            ):  # Excel's "tab-delimited text"
                kind = formats.guess_format("".join(first), score_header)
            lines = chain(first, lines)
            if kind in _PLAIN:
                yield ("id", "text")
                yield {"id": "1" if piped else _stem(path), "text": formats.plain_text(lines, name)}
            elif kind in _JSON_LINES:
                yield from formats.json_lines(lines, name)
            else:
                yield from formats.delimited(lines, name, score_header)


def _folder(folder: Path) -> Rows:
    """Read each .txt file under a folder as one note, with its relative path as its id."""
    visible = (
        path for path in folder.rglob("*") if not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
    files = sorted(filter(Path.is_file, visible))
    notes = [path for path in files if format_of(path) == "txt"]
    if not notes:
        raise CrosswardError(f"{folder} holds no .txt file. Give a folder with one text file a note, or a table.")
    if len(notes) < len(files):
        log.warning("%s: skipped %s whose name does not end in .txt.", folder, counted(len(files) - len(notes), "file"))
    yield ("id", "text")
    for path in notes:
        with _read_errors(str(path)), _open_text(path) as stream:
            text = formats.plain_text(formats.bounded_lines(stream, str(path)), str(path))
        yield {"id": path.relative_to(folder).with_name(_stem(path)).as_posix(), "text": text}


def _stem(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def _open_text(path: Path) -> IO[str]:
    """Open a file as UTF-8 text. Line ends are not translated, since offsets count them."""
    if str(path) == STANDARD_INPUT:
        return io.TextIOWrapper(sys.stdin.buffer, encoding="utf-8-sig", newline="")
    if path.suffix.lower() == ".gz":
        return gzip.open(path, "rt", encoding="utf-8-sig", newline="")
    return path.open(encoding="utf-8-sig", newline="")


def _with_read_errors(name: str, rows: Rows) -> Rows:
    with _read_errors(name):
        yield from rows


@contextmanager
def _read_errors(name: str) -> Iterator[None]:
    """Turn the errors of reading a file into messages that give the cause and the fix."""
    try:
        yield
    except UnicodeDecodeError:
        raise CrosswardError(
            f"{name} is not UTF-8 text: it is binary, or in another encoding.\n"
            "Save it as UTF-8 (in Excel, as 'CSV UTF-8')."
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise CrosswardError(f"{name} is cut short, damaged or not gzipped. Copy or export it again.") from None
    except OSError as error:
        raise CrosswardError(f"{name} could not be read: {error.strerror or 'it is damaged'}.") from None
