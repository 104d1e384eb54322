"""Reading a sheet of a workbook."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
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

_CELL = re.compile(rb"<(?:\w+:)?c\s([^<>]*)(?<!/)>(?:\s*<(?:\w+:)?v>(\d{1,9})<)?")
_PLACE = re.compile(rb"""\br=["']([A-Za-z]{1,7})(\d{1,10})""")
_STYLE = re.compile(rb"""\bs=["'](\d{1,9})""")
_SHARED = re.compile(rb"""\bt=["']s["']""")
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
        if number >= top + start:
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
    column_numbers: dict[bytes, int] = {}
    filled = characters = last_row = 0
    for block in blocks:
        for attributes, value in _CELL.findall(block):
            filled += 1
            if value and int(value) < len(shared) and _SHARED.search(attributes):
                characters += shared[int(value)]
            if place := _PLACE.search(attributes):
                letters, row = place[1].upper(), int(place[2])
                if letters not in column_numbers:
                    column_numbers[letters] = sum(26**i * (letter - 64) for i, letter in enumerate(letters[::-1]))
                last_row = max(last_row, row)
                if styles and (style := _STYLE.search(attributes)) and int(style[1]) in styles:
                    formats[row - 1, column_numbers[letters] - 1] = styles[int(style[1])]
        if filled > MAX_CELLS or characters > MAX_SHEET_CHARACTERS:
            raise CrosswardError(
                f"{where} is over the limit of {MAX_CELLS:,} cells or {MAX_SHEET_CHARACTERS:,} characters. "
                "Save it as CSV."
            )
    area = last_row * max(column_numbers.values(), default=0)
    if area > (limit := MAX_CELLS if filled > area / 100 else MAX_EMPTY_CELLS):
        corner = f"{max(column_numbers, key=column_numbers.__getitem__).decode()}{last_row}"
        raise CrosswardError(
            f"{where} reaches to cell {corner}, which is over the limit of {limit:,} cells, filled or empty.\n"
            "Delete any stray cell far from the table, or save the table as CSV."
        )
    return formats
