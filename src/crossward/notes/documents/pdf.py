"""The text layer of a PDF. A scan has none, and is refused."""

import io
import logging
import math
import re
from collections.abc import Sequence
from typing import Any

import pypdf
from pypdf.errors import DependencyError, FileNotDecryptedError, LimitReachedError

from crossward.errors import CrosswardError
from crossward.notes.limits import MAX_ELEMENTS, MAX_NOTE_CHARACTERS, check_elements, too_long
from crossward.progress import counted, log

MAX_PAGES = 2000
MAX_STREAM_BYTES = 10_000_000
_MAX_STAMP = 200  # characters that a fax machine or a record system prints on a scanned page
_PARAGRAPH_GAP = 1.6  # times the usual distance between lines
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
        pages.append(_Page(page))
        check_elements(operators := operators + pages[-1].operators, name)
        if (length := length + len(pages[-1].text)) > MAX_NOTE_CHARACTERS:
            raise too_long(name)
    return pages


class _Page:
    """A page's text, in the order in which it is drawn, with a blank line where the page leaves a gap."""

    def __init__(self, page: pypdf.PageObject) -> None:
        self.operators = 0
        self._picture_area, self._has_ocr = 0.0, False
        self._lines: list[tuple[str, float, float]] = []  # text, height on the page, and font size
        self._line_ended = True
        drawn = page.extract_text(visitor_operand_before=self._see_operator, visitor_text=self._see_text)
        self.text = self._with_gaps(drawn)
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
        scale = math.hypot(line[2], line[3]) * math.hypot(page[2], page[3])
        for number, piece in enumerate(text.split("\n")):
            self._line_ended |= number > 0
            if piece.strip() and self._line_ended:
                self._lines.append((piece.strip(), height, size * scale))
                self._line_ended = False

    def _with_gaps(self, drawn: str) -> str:
        lines = [line.strip() for line in drawn.split("\n") if line.strip()]
        if len(lines) != len(self._lines):  # A form's text is reported twice, so the heights cannot be matched.
            return drawn.strip()
        drops = [above[1] - below[1] for above, below in zip(self._lines, self._lines[1:], strict=False)]
        usual = min((drop for drop, line in zip(drops, self._lines, strict=False) if drop > line[2] * 0.8), default=0)
        gaps = ["\n\n" if drop < -usual or drop > usual * _PARAGRAPH_GAP > 0 else "\n" for drop in drops]
        return "".join(map(str.__add__, lines, [*gaps, ""]))
