"""The text layer of a PDF. A scan has none, and is refused."""

import io
import logging
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import Any

import pypdf
from pypdf.errors import DependencyError, FileNotDecryptedError, LimitReachedError

from crossward.errors import CrosswardError
from crossward.notes.documents.typography import TableRows, as_heading
from crossward.notes.limits import MAX_ELEMENTS, MAX_NOTE_CHARACTERS, check_elements, too_long
from crossward.progress import counted, log

MAX_PAGES = 2000
MAX_STREAM_BYTES = 10_000_000
_MAX_STAMP = 200  # characters that a fax machine or a record system prints on a scanned page
_PARAGRAPH_GAP = 1.6  # times the usual distance between lines
_HEADING_SIZE = 1.15  # times the usual font size
_CELL_GAP = 1.0  # times the font size
_UNMAPPED = re.compile(r"[\x00-\x08\x0e-\x1f\ufffd]")

# pypdf's warnings can quote a document.
logging.getLogger("pypdf").addHandler(logging.NullHandler())
logging.getLogger("pypdf").propagate = False


def pdf_text(data: bytes, name: str) -> str:
    """Return the text of a PDF's pages, and of its filled form fields."""
    filters = ("zlib", "lzw", "run_length", "brotli", "array_based_stream")
    limits: dict[str, Any] = {f"{kind}_maximum_output_length": MAX_STREAM_BYTES for kind in filters}
    try:
        with pypdf.apply_configuration(**limits, stream_parsing_work_maximum_count=MAX_ELEMENTS):
            reader = pypdf.PdfReader(io.BytesIO(data))
            pages = _pages(reader, name)
            fields = [f"{label}: {value}" for label, value in (reader.get_form_text_fields() or {}).items() if value]
    except (CrosswardError, MemoryError):
        raise
    except (FileNotDecryptedError, DependencyError):
        raise CrosswardError(f"{name} is an encrypted PDF. Save it without a password.") from None
    except LimitReachedError:
        raise CrosswardError(
            f"{name} has a page over the limit of {MAX_STREAM_BYTES // 10**6} MB or {MAX_ELEMENTS:,} elements, or is "
            "nested too deeply. Print it to a new PDF."
        ) from None
    except Exception:  # pypdf raises errors of many built-in types for a damaged file.
        raise CrosswardError(f"{name} is cut short, damaged or not a PDF. Copy or export it again.") from None
    scanned = [number for number, page in enumerate(pages, 1) if page.is_scanned]
    if not fields and not any(page.text and not page.is_scanned for page in pages):
        raise CrosswardError(f"{name} is a PDF without a text layer, such as a scan. Run OCR on it first.")
    text = "\n".join(filter(None, (page.text for page in pages)))
    if len(_UNMAPPED.findall(text)) > len(text) / 5:
        raise CrosswardError(f"{name} is a PDF whose fonts do not say which letters they draw. Run OCR on it first.")
    if scanned:
        log.warning(
            "%s: could not read %s, starting with page %d. Run OCR on it.",
            name,
            counted(len(scanned), "scanned page"),
            scanned[0],
        )
    return "\n\n".join(filter(None, [text, "\n".join(fields)]))


def _pages(reader: pypdf.PdfReader, name: str) -> list["_Page"]:
    if len(reader.pages) > MAX_PAGES:
        raise CrosswardError(f"{name} is over the limit of {MAX_PAGES:,} pages. Split it into parts.")
    pages: list[_Page] = []
    length = operators = 0
    for page in reader.pages:
        pages.append(_Page(page, name))
        check_elements(operators := operators + pages[-1].operators, name)
        if (length := length + len(pages[-1].text)) > MAX_NOTE_CHARACTERS:
            raise too_long(name)
    return pages


@dataclass(slots=True)
class _Line:
    """A line of a page: its cells, which wide gaps divide, its height, its smallest font size, and where it ends."""

    cells: list[str]
    height: float
    size: float
    right: float = math.inf

    def add(self, text: str, left: float, size: float) -> None:
        if not text.strip():
            self.cells[-1] += text
            return
        if left > self.right + _CELL_GAP * size:
            self.cells.append("")
        self.cells[-1] += text
        self.size = min(self.size, size)
        # A generous estimate of the width, so that a change of font in mid-sentence is not taken for a new cell.
        self.right = left + size * sum(0.62 if character.islower() else 0.75 for character in text.strip())


class _Page:
    """A page's text, in the order in which it is drawn, with a blank line where the page leaves a gap."""

    def __init__(self, page: pypdf.PageObject, name: str) -> None:
        self.operators = 0
        self._picture_area, self._has_ocr = 0.0, False
        self._lines: list[_Line] = []
        self._line_ended = True
        drawn = page.extract_text(visitor_operand_before=self._see_operator, visitor_text=self._see_text)
        self.text = self._laid_out(drawn, name)
        covered = self._picture_area > abs(page.mediabox.width * page.mediabox.height) / 2
        stamped = covered and not self._has_ocr and len(self.text) < _MAX_STAMP
        self.is_scanned = stamped or (self._picture_area > 0 and not self.text)

    def _see_operator(self, operator: bytes, operands: Sequence[Any], matrix: Sequence[float], _: object) -> None:
        self.operators += 1
        if operator in (b"Do", b"INLINE IMAGE"):  # A picture is a unit square, scaled by the matrix.
            self._picture_area += abs(matrix[0] * matrix[3] - matrix[1] * matrix[2])
        self._has_ocr |= operator == b"Tr" and list(operands) == [3]  # invisible text

    def _see_text(self, text: str, page: Sequence[float], line: Sequence[float], _: object, size: float) -> None:
        height = line[4] * page[1] + line[5] * page[3] + page[5]
        left = line[4] * page[0] + line[5] * page[2] + page[4]
        size *= math.hypot(line[2], line[3]) * math.hypot(page[2], page[3])
        for number, piece in enumerate(text.split("\n")):
            self._line_ended |= number > 0
            if piece.strip() and self._line_ended:
                self._lines.append(_Line([""], height, size))
                self._line_ended = False
            if not self._line_ended:
                self._lines[-1].add(piece, left, size)

    def _laid_out(self, drawn: str, name: str) -> str:
        lines = self._lines
        if not lines or "".join(cell for line in lines for cell in line.cells).replace(" ", "") != re.sub(
            "[ \n]", "", drawn
        ):
            return drawn.strip()  # The text inside a form object is reported twice, so its places cannot be trusted.
        drops = [above.height - below.height for above, below in pairwise(lines)]
        usual = min((drop for drop, line in zip(drops, lines, strict=False) if drop > line.size * 0.8), default=0)
        body_size = median(line.size for line in lines for _ in "".join(line.cells).split())
        table, pieces = TableRows(name), []
        for line, drop in zip(lines, [*drops, 0], strict=True):
            if len(line.cells) > 1:
                text = table.text([cell.strip() for cell in line.cells])
            else:
                table, text = TableRows(name), line.cells[0].strip()
            is_heading = line.size > body_size * _HEADING_SIZE
            has_gap = not is_heading and (drop < -usual or drop > usual * _PARAGRAPH_GAP > 0)
            pieces.append((as_heading(text) if is_heading else text) + ("\n\n" if has_gap else "\n"))
        return "".join(pieces).strip()
