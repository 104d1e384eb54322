"""Reading a sheet of a workbook."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from functools import lru_cache
from itertools import count, takewhile
from pathlib import Path
from typing import IO, Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from crossward.errors import CrosswardError
from crossward.notes.columns import continuation
from crossward.notes.documents.archives import ARCHIVE_ERRORS, check_archive, read_part, relationships
from crossward.notes.formats import HEADER_SEARCH_ROWS, HeaderScorer, Rows, cell_text, header_row, rows_from_lists

MAX_CELLS = 20_000_000
"""The maximum number of cells, filled or empty, between a sheet's first and last. All of them take memory."""
MAX_EMPTY_CELLS = 2_000_000
"""The same, for a sheet of which under 1% is filled."""
MAX_SHEET_CHARACTERS = 500_000_000

NumberFormats = dict[tuple[int, int], str]
"""The format of each number that is shown with leading zeros, by its row and column counted from 0."""

_CELL = re.compile(rb"<(?:\w+:)?(c|row)(\s[^<>]*|)(?<!/)>(?:\s*<(?:\w+:)?v>(\d{1,9})<)?")
_PLACE = re.compile(rb"""\br=["']([A-Za-z]{0,7})(\d{1,10})""")
_STYLE = re.compile(rb"""\bs=["'](\d{1,9})""")
_SHARED = re.compile(rb"""\bt=["']s["']""")
_ODS_TAG = re.compile(rb"<table:(table|table-row|table-cell|covered-table-cell)(\s[^<>]*|)>")
_REPEATED = re.compile(rb"""-repeated=["'](\d{1,18})""")
_ZERO_PADDED = re.compile(r"(?P<whole>[A-Za-z -]*0[0 -]*0)(?:\.(?P<decimals>0*#*))?")


def spreadsheet(file: Path | IO[bytes], name: str, score_header: HeaderScorer, sheet: str | None) -> Rows:
    """Read the named sheet of a workbook, or else the one sheet that has a recognizable header."""
    try:
        formats = _inspect(file, name, sheet) if zipfile.is_zipfile(file) else {}
        if not isinstance(file, Path):
            file.seek(0)
        with CalamineWorkbook.from_object(file) as book:
            if sheet is not None and sheet not in book.sheet_names:
                raise CrosswardError(f"{name} has no sheet called {sheet}. It has: {', '.join(book.sheet_names)}.")
            titles = [sheet] if sheet else book.sheet_names
            sheets = {title: book.get_sheet_by_name(title, load_merged_cells=False) for title in titles}
    except (CalamineError, *ARCHIVE_ERRORS):
        raise CrosswardError(f"{name} is damaged, locked with a password or not a workbook. Save it again.") from None
    first_rows = {
        title: [[*map(cell_text, row)] for row in worksheet.to_python(nrows=HEADER_SEARCH_ROWS)]
        for title, worksheet in sheets.items()
    }
    candidates = [title for title, rows in first_rows.items() if any(map(score_header, rows))] or list(sheets)[:1]
    if len(candidates) > 1:
        raise CrosswardError(
            f"{name} has a table on each of these sheets: {', '.join(candidates)}.\nPick one with --sheet."
        )
    (title,) = candidates
    start = header_row(first_rows[title], name, score_header)
    yield from _rejoined(rows_from_lists(_cells(sheets[title], start, formats.get(title, {})), name))


def _rejoined(rows: Rows) -> Rows:
    """Join the parts of long texts, which `write_table` spreads over several columns."""
    names = tuple(next(rows))
    parts = {
        name: later
        for name in names
        if (later := list(takewhile(names.__contains__, (continuation(name, part) for part in count(2)))))
    }
    added = {part for later in parts.values() for part in later}
    yield tuple(name for name in names if name not in added)
    for row in rows:
        assert isinstance(row, dict)
        for name, later in parts.items():
            row[name] += "".join(map(row.pop, later))
        yield row


def _cells(sheet: CalamineSheet, start: int, formats: NumberFormats) -> Iterator[list[str]]:
    """Yield a sheet's rows from the one that is `start` below its first filled row."""
    top, left = sheet.start or (0, 0)
    for number, row in enumerate(sheet.iter_rows()):  # It starts at the sheet's top, but at the first filled column.
        if number >= top + start and (len(row) == 1 or row.count("") < len(row)):
            yield [_as_shown(value, formats.get((number, column))) for column, value in enumerate(row, left)]


def _as_shown(value: Any, number_format: str | None) -> str:
    """Return a cell's text. A record number keeps the zeros that a format such as `00000000` puts before it."""
    padded = _ZERO_PADDED.fullmatch(number_format) if number_format else None
    if not padded or not isinstance(value, int | float) or value < 0:
        return cell_text(value)
    whole, _, fraction = cell_text(value).partition(".")
    first, *others = padded["whole"].split("0")
    digits = whole.zfill(len(others))
    extra = len(digits) - len(others)
    shown = first + digits[:extra] + "".join(map(str.__add__, digits[extra:], others))
    fraction = fraction.ljust((padded["decimals"] or "").count("0"), "0")
    return f"{shown}.{fraction}" if fraction else shown


def _inspect(file: Path | IO[bytes], name: str, sheet: str | None) -> dict[str, NumberFormats]:
    """Check a workbook's limits before calamine loads it, and return each sheet's formats, which calamine omits."""
    with zipfile.ZipFile(file) as archive:
        check_archive(archive, name)
        parts = set(archive.namelist())
        if "content.xml" in parts:
            _scan_ods(_blocks(archive, "content.xml", b">"), name)
        if "xl/workbook.xml" not in parts:
            return {}
        targets = {key: target for key, _, target in relationships(archive, "xl/workbook.xml", name)}
        styles = _padding_styles(archive, name) if "xl/styles.xml" in parts else {}
        shared = [
            len(string)
            for part in parts
            if posixpath.basename(part).lower() == "sharedstrings.xml"
            for block in _blocks(archive, part, b"si>")
            for string in re.split(rb"</(?:\w+:)?si>", block)[:-1]
        ]
        formats = {}
        for element in read_part(archive, "xl/workbook.xml", name).iter("{*}sheet"):
            title = element.get("name", "")
            part = next((targets.get(str(key)) for kind, key in element.items() if str(kind).endswith("}id")), None)
            if part and sheet in (None, title):
                formats[title] = _scan(_blocks(archive, part, b"row>"), f"{name}, sheet {title},", styles, shared)
        return formats


def _padding_styles(archive: zipfile.ZipFile, name: str) -> dict[int, str]:
    """Return the number format of each cell style that pads with zeros, by the style's index."""
    styles = read_part(archive, "xl/styles.xml", name)
    codes = {
        element.get("numFmtId"): re.sub(r'["\\]|;.*', "", element.get("formatCode", ""))
        for element in styles.iter("{*}numFmt")
    }
    used = (codes.get(style.get("numFmtId"), "") for style in styles.iterfind("{*}cellXfs/{*}xf"))
    return {index: code for index, code in enumerate(used) if _ZERO_PADDED.fullmatch(code)}


def _blocks(archive: zipfile.ZipFile, part: str, tag_end: bytes) -> Iterator[bytes]:
    """Yield a part's XML in blocks, each cut after a tag that ends in `tag_end`."""
    pending: list[bytes] = []
    with archive.open(part) as stream:
        while block := stream.read(1 << 20):
            before, found, after = block.rpartition(tag_end)
            if found:
                yield b"".join([*pending, before, found])
                pending = []
            pending.append(after)
    yield b"".join(pending)


def _scan(blocks: Iterator[bytes], where: str, styles: dict[int, str], shared: list[int]) -> NumberFormats:
    """Return the formats of a sheet's padded numbers, or raise an error if the sheet is over a limit."""
    formats: NumberFormats = {}
    filled = characters = row = column = last_row = last_column = 0
    for block in blocks:
        for tag, attributes, value in _CELL.findall(block):
            place = _PLACE.search(attributes)  # Without one, a row or a cell follows the one before it.
            if tag == b"row":
                row, column = int(place[2]) if place else row + 1, 0
                continue
            row, column = (int(place[2]), _column_number(place[1])) if place else (row, column + 1)
            filled, last_row, last_column = filled + 1, max(last_row, row), max(last_column, column)
            if value and int(value) < len(shared) and _SHARED.search(attributes):
                characters += shared[int(value)]
            if styles and (style := _STYLE.search(attributes)) and int(style[1]) in styles:
                formats[row - 1, column - 1] = styles[int(style[1])]
        if filled > MAX_CELLS or characters > MAX_SHEET_CHARACTERS:
            raise CrosswardError(
                f"{where} is over the limit of {MAX_CELLS:,} cells or {MAX_SHEET_CHARACTERS:,} characters. "
                "Save it as CSV."
            )
    _check_area(last_row, last_column, filled, where)
    return formats


def _scan_ods(blocks: Iterator[bytes], name: str) -> None:
    """Raise an error if a sheet of an ODS file is over the limit. A repeated cell counts as filled only once."""
    filled = row = column = last_row = last_column = 0
    for block in blocks:
        for tag, attributes in _ODS_TAG.findall(block):
            repeats = int(repeated[1]) if (repeated := _REPEATED.search(attributes)) else 1
            if tag == b"table":
                _check_area(last_row, last_column, filled, name)
                filled = row = column = last_row = last_column = 0
            elif tag == b"table-row":
                row, column = row + repeats, 0
            else:
                column += repeats
                if b"value" in attributes:
                    filled, last_row, last_column = filled + 1, row, max(last_column, column)
    _check_area(last_row, last_column, filled, name)


def _check_area(rows: int, columns: int, filled: int, where: str) -> None:
    if rows * columns > (limit := MAX_CELLS if filled > rows * columns / 100 else MAX_EMPTY_CELLS):
        raise CrosswardError(
            f"{where} reaches to row {rows:,} and column {columns:,}, which is over the limit of {limit:,} cells, "
            "filled or empty.\nDelete any stray cell far from the table, or save the table as CSV."
        )


@lru_cache(1024)
def _column_number(letters: bytes) -> int:
    """Return the number of a column such as AB, counted from 1."""
    return sum(26**power * (letter - 64) for power, letter in enumerate(letters.upper()[::-1]))
