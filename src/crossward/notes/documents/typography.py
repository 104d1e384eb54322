"""Writing a note's headings and tables as plain text."""

import re
from collections.abc import Sequence
from itertools import pairwise

from crossward.errors import CrosswardError
from crossward.notes import columns

_TICK = re.compile(r"[xX✓✔√☒☑]|\[[xX]\]")
_ANSWER = re.compile(r"(?:yes|no|none|denies|denied|negative|positive|present|absent|s[ií])\.?", re.IGNORECASE)
_WHOLE_DENIAL = re.compile(r"(?:no|denies|negative for|without|sin|niega) .*\w(?<! of)(?<! for)(?<! de)", re.IGNORECASE)
_EMPTY_BOXES = ("☐", "[ ]")
_LABEL = re.compile(r"[^\W\d][^:.\n]{0,50}:?")
_FIELD = re.compile(r"[^\W\d][^:\n]{0,40}:")


def as_heading(text: str) -> str:
    """Return a heading with the colon that marks it as one. A denial gets none, or it would deny the lines below."""
    is_label = 0 < len(text) < 80 and text[-1] not in ":.,?!" and not _WHOLE_DENIAL.fullmatch(text)
    return text + ":" * is_label


class TableRows:
    """Writes the rows of one table, in order. `name` is the document's name in messages.

    Cells that make one statement share a line, as "Mother" and "Breast cancer" do. A new line starts after a statement
    that is complete, so that "No fever" does not deny the cell beside it. A tick is replaced with its column's heading.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._first_row: Sequence[str] = ()
        self._lists_notes = self._has_sections = False

    def text(self, cells: Sequence[str]) -> str:
        """Return the next row as text, given the text of each cell."""
        if self._lists_notes:
            raise CrosswardError(f"{self._name} holds a table of many notes, not one note. Save it as CSV or xlsx.")
        filled = [cell for cell in self._with_answers(cells) if cell]
        if not self._first_row:
            self._first_row, self._lists_notes = cells, _names_notes(cells)
        if len(filled) == 2 and _LABEL.fullmatch(filled[0]) and not _WHOLE_DENIAL.fullmatch(filled[0]):
            # Once a heading has several lines beside it, the table is taken to lay out the note's sections.
            self._has_sections |= "\n" in filled[1]
            if self._has_sections:
                return f"\n{filled[0].rstrip(':')}:\n{filled[1]}\n"
        answer_first = bool(filled and _ANSWER.fullmatch(filled[0]))
        joined = [_separator(before, cell, answer_first) + cell for before, cell in pairwise(filled)]
        return "".join(filled[:1] + joined) + "\n" * any("\n" in cell for cell in filled)

    def _with_answers(self, cells: Sequence[str]) -> Sequence[str]:
        if len(cells) != len(self._first_row):
            return cells
        return [
            (head if _TICK.fullmatch(cell) else "" if cell in _EMPTY_BOXES else cell)
            if _ANSWER.fullmatch(head)
            else cell
            for cell, head in zip(cells, self._first_row, strict=True)
        ]


def _separator(before: str, cell: str, answer_first: bool) -> str:
    """Return what goes between two cells. With `answer_first`, the row reads "No, Asthma" and not "Asthma, No"."""
    if before.endswith(":"):
        return "\n" if "\n" in cell else " "
    if "\n" in before or "\n" in cell:
        return "\n\n"
    if _ANSWER.fullmatch(cell if answer_first else before) or _FIELD.match(cell) or _WHOLE_DENIAL.fullmatch(before):
        return "\n"
    return ": " if _ANSWER.fullmatch(cell) and not before.isupper() and before[-1] != "?" else "\t"


def _names_notes(cells: Sequence[str]) -> bool:
    """Whether a row is the header of an exported table of notes."""
    names = [cell for cell in cells if len(cell) < 30]
    has_ids = any(columns.is_one_of(cell, (*columns.NOTE_ID, *columns.PATIENT, "id")) for cell in names)
    return has_ids and columns.header_score(names, columns.TEXT) > 3
