"""Opening any supported source as a header and a stream of rows whose cells are strings."""

import io
import os
import sys
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeAlias

from crossward.errors import CrosswardError
from crossward.notes import folders, formats, sources
from crossward.notes.brat import brat_rows
from crossward.notes.columns import TEXT, Header, Layout, header_score
from crossward.notes.delimited import delimited
from crossward.notes.documents.document import COLUMNS, document_rows
from crossward.notes.formats import HEADER_SEARCH_ROWS, HeaderScorer, Row, Rows
from crossward.notes.json_files import json_rows
from crossward.notes.sources import SINGLE_DOCUMENTS, SUFFIXES
from crossward.notes.sources import STANDARD_INPUT as STANDARD_INPUT
from crossward.notes.sources import format_of as format_of

Source: TypeAlias = str | Path | Iterable[Any]
"""A path, a DataFrame, or an iterable of texts or of mappings."""

FORMATS = tuple(SUFFIXES)


@dataclass(frozen=True, slots=True)
class Table:
    """A header and a one-pass iterator of (row number, row). Rows are numbered from 1 below the header.

    If the rows are the mentions in a folder of brat files, `annotated` is that folder, which can be read as notes too.
    """

    header: Header
    rows: Iterator[tuple[int, Row]]
    annotated: Path | None = None

    def __iter__(self) -> Iterator[Row]:
        """Yield the rows, which makes an open table a `Source` too."""
        return (row for _, row in self.rows)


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


def open_notes(source: Source, layout: Layout, *, mentions: bool = False) -> Table:
    """Open a source of notes. With `mentions`, a folder that has brat files is opened as a table of their mentions."""
    if isinstance(source, Table) and source.annotated and not mentions:
        source = source.annotated
    is_folder = mentions and isinstance(source, str | Path) and Path(source).is_dir()
    if is_folder and (files := [path for path in folders.files_in(Path(str(source))) if path.suffix == ".ann"]):
        folder = Path(str(source))
        return _table(str(source), _brat({folders.id_in(folder, path): path for path in files}, layout), folder)
    return open_table(source, layout.text or TEXT, layout)


def open_table(source: Source, wanted: Collection[str], layout: Layout | None = None) -> Table:
    """Open a source as a table.

    Args:
        source: A file, a folder of notes, `-` for standard input, a DataFrame, or texts or mappings.
        wanted: Column names that identify the header row, in case the file has a title above it.
        layout: The file's format, sheet and encoding, where they are not the defaults.
    """
    if isinstance(source, Table):
        return source
    if not isinstance(source, str | Path):
        return _table("the table", formats.in_memory(source))
    name = "standard input" if str(source) == STANDARD_INPUT else str(source)
    return _table(name, _read(Path(source), name, partial(header_score, wanted=wanted), layout or Layout()))


def _table(name: str, rows: Rows, annotated: Path | None = None) -> Table:
    columns = next(rows)
    assert isinstance(columns, tuple)
    return Table(Header(name, columns), enumerate((row for row in rows if isinstance(row, dict)), 1), annotated)


def _read(path: Path, name: str, score_header: HeaderScorer, layout: Layout) -> Rows:
    with sources.read_errors(name, layout.encoding):
        if path.is_dir():
            yield from folders.folder_rows(path, score_header, layout)
            return
        piped = str(path) == STANDARD_INPUT
        kind, file_id = _format(path, name, layout), "1" if piped else sources.stem_of(path)
        if kind == "xlsx":
            from crossward.notes.workbooks import spreadsheet

            file = io.BytesIO(sys.stdin.buffer.read()) if piped else path
            yield from spreadsheet(file, name, score_header, layout.sheet)
        elif kind == "parquet":
            yield from formats.parquet(io.BytesIO(sys.stdin.buffer.read()) if piped else path, name)
        elif kind == "ann":
            yield from _brat({file_id: path}, layout)
        elif kind in SINGLE_DOCUMENTS:
            documents = sources.with_ids(iter([sources.read_single(path, kind, name, layout)]), file_id)
            yield from document_rows(documents, _columns(kind))
        else:
            with sources.open_lines(path, name, layout) as lines:
                # A pipe's later lines may be slow to come, and JSON Lines can be told from its first.
                first = list(islice(lines, 1))
                if kind is None or (kind == "txt" and not layout.format):
                    first += islice(lines, 0 if "".join(first).startswith('{"') else HEADER_SEARCH_ROWS)
                    one_column = piped and score_header(first[:1]) > 1 and ":" not in first[0]
                    kind = "csv" if one_column else sources.guess_format(first, score_header)
                lines = chain(first, lines)
                if kind == "json":
                    yield from json_rows(lines, name, score_header, layout.keep_superseded)
                elif kind == "csv":
                    yield from delimited(lines, name, score_header)
                else:
                    documents = sources.with_ids(sources.documents_in_lines(lines, kind, name, layout), file_id)
                    yield from document_rows(documents, _columns(kind))


def _format(path: Path, name: str, layout: Layout) -> str | None:
    """Return the format that `--format` or the file's suffix names, or None for standard input without one."""
    if str(path) != STANDARD_INPUT:
        path.stat()
    elif not layout.format:
        return None
    suffix = layout.format.lower().lstrip(".") if layout.format else format_of(path)
    if suffix not in SUFFIXES:
        raise CrosswardError(
            f"{name} is not named as a format that crossward reads: csv, tsv, xlsx, json, jsonl, parquet, txt, rtf, "
            "html, docx, pdf, xml (C-CDA) or hl7.\nSave or unpack it as one of these, or say which it is with --format."
        )
    return SUFFIXES[suffix]


def _columns(kind: str) -> tuple[str, ...]:
    return COLUMNS if kind in ("cda", "hl7") else ("id", "text")


def _brat(files: dict[str, Path], layout: Layout) -> Rows:
    def read(path: Path) -> str:
        with sources.read_errors(str(path), layout.encoding), sources.open_lines(path, str(path), layout) as lines:
            return formats.plain_text(lines, str(path))

    return brat_rows(files, read)
