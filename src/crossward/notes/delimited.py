"""Reading CSV, TSV and the like, as spreadsheets and database clients write them."""

import csv
import re
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from crossward.errors import CrosswardError
from crossward.notes import columns
from crossward.notes.formats import HEADER_SEARCH_ROWS, HeaderScorer, Rows, header_row, rows_from_lists
from crossward.notes.limits import MAX_DOCUMENT_BYTES, too_long

_SEPARATORS = ",\t;|"
_MAX_CELL = MAX_DOCUMENT_BYTES // 5  # more than a note's limit, since a cell may hold markup and pictures
_RULE = re.compile(r"[\s,;|+]*+[-=]{2}[-=\s,;|+]*+")
_CLIENT_FOOTER = re.compile(r"\(\d+ rows?(\(s\))?( affected)?\)|\d+ rows? (selected|in set).*|Completion time: \S+")
_IDS = (*columns.ID, *columns.PATIENT, *columns.ADMISSION)
_NAME = re.compile(r' *"?[^\W\d][\w #]*"? *')
_DIGIT = re.compile(r"\d")
_QUOTE_FIX = "Put quotes around a cell that holds a quote, and double the one inside, or export .xlsx or .jsonl."


def is_table(first_lines: Sequence[str], score_header: HeaderScorer) -> bool:
    """Return whether the first lines of a text file are those of a table, and not of a note."""
    lines = [line.strip("\r\n") for line in first_lines if line.strip()]
    lines = [line for line in lines if not (_RULE.fullmatch(line) or _CLIENT_FOOTER.fullmatch(line.strip()))]
    for number, line in enumerate(lines):
        separator = max(_SEPARATORS, key=line.count)
        names, below = line.split(separator), lines[number + 1 :]
        if len(names) < 2 or ":" in line or any(len(name.split()) > 4 for name in names):
            continue
        full = [row.count(separator) >= len(names) - 1 or row.count('"') % 2 == 1 for row in below]
        if score_header(names) > 2 and (number == 0 or any(full[:1])):
            return True
        has_ids = any(columns.is_one_of(name, _IDS) for name in names) and all(map(_NAME.fullmatch, names))
        if has_ids and full and (all(full) or (full[0] and score_header(names) > 1)) and number < 3:
            return True
    return len(lines) > 1 and any(_are_unnamed_rows(lines, separator) for separator in "\t|")


def _are_unnamed_rows(lines: Sequence[str], separator: str) -> bool:
    """Whether every line has the same three or more cells, of which the first two look like ids."""
    rows = [line.split(separator) for line in lines]
    return all(
        len(row) == len(rows[0]) > 2 and all(re.fullmatch(r"[A-Za-z_-]{0,9}\d+", cell) for cell in row[:2])
        for row in rows
    )


def delimited(lines: Iterator[str], name: str, score_header: HeaderScorer) -> Rows:
    """Read CSV or TSV. The separator and the header row are detected from the first lines."""
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL))
    first_lines = list(islice(lines, HEADER_SEARCH_ROWS))
    separators = [max(_SEPARATORS, key=line.count) for line in first_lines]
    first_multiline_cell = next(
        (number + 1 for number, line in enumerate(first_lines) if line.count('"') % 2), len(first_lines)
    )
    start = header_row(list(map(str.split, first_lines[:first_multiline_cell], separators)), name, score_header)
    separator = separators[start]
    padded = 0 < first_lines[start].count(separator) == first_lines[start].count(separator + " ")
    records = _Records(_Lines(chain(first_lines[start:], lines), start), name, separator, padded)
    yield from rows_from_lists(records.read(score_header), name)


class _Lines:
    """An iterator over lines that keeps those of the current record, so that they can be read again."""

    def __init__(self, lines: Iterator[str], skipped: int) -> None:
        self._lines, self._returned = lines, deque[str]()
        self.record: list[str] = []
        self.number = skipped + 1
        """The number of the current record's first line."""

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        self.record.append(self._returned.popleft() if self._returned else next(self._lines))
        return self.record[-1]

    def start_record(self) -> None:
        self.number += len(self.record)
        self.record = []

    def keep_first(self) -> None:
        """End the current record after its first line. Its other lines are read again."""
        self._returned.extendleft(reversed(self.record[1:]))
        del self.record[1:]


class _Records:
    """Splits lines into cells. Many exports quote nothing, so a quote that starts a cell may be the note's own."""

    def __init__(self, lines: _Lines, name: str, separator: str, padded: bool) -> None:
        self._lines, self._name, self._separator, self._padded = lines, name, separator, padded
        self._width = self._text = 0

    def read(self, score_header: HeaderScorer) -> Iterator[list[str]]:
        """Yield the header's cells, and then each row's."""
        reader = csv.reader(self._lines, delimiter=self._separator, skipinitialspace=self._padded, strict=True)
        previous: list[str] = []
        starts_with_id = False
        while True:
            self._lines.start_record()
            try:
                cells = next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                cells = self._without_quoting(str(error))
            first, *others = self._lines.record
            if not self._width:
                self._width, starts_with_id = len(cells), columns.is_one_of(cells[0], _IDS)
                self._text = max(range(len(cells)), key=lambda index: score_header([cells[index]]))
            elif others and self._are_rows(first, others):
                raise self._error(
                    f"opens a quote that closes on line {self._lines.number + len(others)}, and the lines between "
                    f"look like rows of their own. A stray quote would merge them into one note.\n{_QUOTE_FIX}"
                )
            elif self._is_decoration(cells, is_first=not previous):
                continue
            elif len(cells) > 1:
                if starts_with_id and previous and self._continues(previous, cells, first):
                    raise self._error(
                        "starts with words in place of an id, so it seems to continue the note above it.\n"
                        "Put quotes around a cell that holds a line break, or export .xlsx or .jsonl."
                    )
                previous = cells
            yield cells

    def _is_decoration(self, cells: Sequence[str], *, is_first: bool) -> bool:
        """Whether a row is the dashes that a database client prints under the header, or its count of rows."""
        filled = [cell for cell in cells if cell]
        if is_first and self._width > 1 and any("-" in cell or "=" in cell for cell in filled):
            return not any(cell.strip("-=+ ") for cell in cells[: max(self._text, 1) + 1])
        return len(filled) == 1 and bool(_CLIENT_FOOTER.fullmatch(filled[0].strip()))

    def _without_quoting(self, problem: str) -> list[str]:
        """Return the cells of a line that is not valid CSV, if it is a whole row when its quotes are read as text."""
        if "field limit" in problem:
            where = f"{self._name}, near line {self._lines.number},"
            raise CrosswardError(f"{too_long(where)}\nA quote that is never closed looks the same.") from None
        unclosed = "end of data" in problem
        if len(self._lines.record) == 1:
            next(self._lines, None)
        first, *others = self._lines.record
        cells = first.rstrip("\r\n").split(self._separator)
        below = [line for line in others if line.strip() and not _CLIENT_FOOTER.fullmatch(line.strip())]
        if len(cells) == self._width and (self._are_rows(first, below) if below else not unclosed):
            self._lines.keep_first()
            return [cell[1:-1] if re.fullmatch('"[^"]*"', cell) else cell for cell in cells]
        if unclosed:
            raise CrosswardError(f"{self._name} ends inside a quoted cell: it is cut short. Export it again.") from None
        raise self._error(f"has a stray quote.\n{_QUOTE_FIX}") from None

    def _are_rows(self, first: str, others: Sequence[str]) -> bool:
        """Whether each of the `others` lines is a row like `first`: as many cells, and an id of the same shape."""
        shape = self._shape(first)
        return shape is not None and all(self._shape(line) == shape for line in others if line.strip())

    def _shape(self, line: str) -> str | None:
        """Return the pattern of letters and digits in a line's first cell beside the text, or None if it is no row."""
        text_is_last = self._text == self._width - 1
        cells = line.rstrip("\r\n").split(self._separator, self._width - 1 if text_is_last else -1)
        if len(cells) != self._width or self._width < 2:
            return None
        if (
            self._separator in ",;"
            and not self._padded
            and re.match(r" |\d{3}\b" if self._width == 2 else " ", cells[1])
        ):
            return None  # prose, as in "2019, had gout" and "12,000 a day"
        key = cells[1 if self._text == 0 else 0].strip('" ')
        if not _DIGIT.search(key) and (self._separator in ",;" or " " in key or not key):
            return None
        return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", key)) if len(key) < 16 else key.count(" ") * " " + "long"

    def _continues(self, previous: Sequence[str], cells: Sequence[str], line: str) -> bool:
        """Whether a row is the rest of a note that has a line break outside quotes."""
        if self._separator not in ",;" or '"' in line[:1] or not re.fullmatch(r"\S*\d\S*", previous[0].strip()):
            return False
        prose = cells[1].startswith(" ") and not previous[1].startswith(" ")
        key = cells[0].strip()
        return bool(key) and not _DIGIT.search(key) and (prose or " " in key) and any(map(str.strip, cells[1:]))

    def _error(self, problem: str) -> CrosswardError:
        return CrosswardError(f"{self._name}, line {self._lines.number}, {problem}")
