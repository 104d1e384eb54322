"""Joining the rows of notes that were exported in pieces, as Epic's `LINE` and Cerner's `BLOB_SEQ_NUM` number them."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from crossward.errors import CrosswardError
from crossward.notes import columns
from crossward.notes.columns import Header
from crossward.notes.formats import Row
from crossward.notes.limits import MAX_DOCUMENT_BYTES, too_long
from crossward.notes.scratch import scratch_database
from crossward.progress import counted, log

_LONGER_THAN_A_LINE = 200
_NUMBER = re.compile(r"\s*\d{1,9}(\.\d*)?([eE]\+?0?\d)?\s*")


class PieceJoiner:
    """Joins the rows that share a note's id, in the order of their line numbers, wherever they stand in the table.

    Args:
        header: The table's header.
        line: The column of line numbers.
        note_id: The column of note ids.
        texts: The columns of text.
        patient: The column of patient ids, if there is one.
        codes: The column of codes, if the user named one.
    """

    def __init__(
        self, header: Header, line: str, note_id: str, texts: Sequence[str], patient: str | None, codes: str | None
    ) -> None:
        self._source, self._line, self._id, self._texts, self._patient = header.source, line, note_id, texts, patient
        self._version = header.find(columns.NOTE_VERSION)
        named_codes = header.find([codes] if codes else columns.CODES)
        self._codes = header.with_numbered(named_codes) if named_codes else []
        self._with_gaps: list[int] = []

    def join(self, rows: Iterator[tuple[int, Row]]) -> Iterator[tuple[int, Row]]:
        """Yield a row for each note, with the number of its first row."""
        with scratch_database() as database:
            database.execute("CREATE TABLE pieces (number INTEGER PRIMARY KEY, key TEXT, cells TEXT)")
            keyed = ((number, self._key(number, row), json.dumps(row)) for number, row in rows)
            database.executemany("INSERT INTO pieces VALUES (?, ?, ?)", keyed)
            ordered = database.execute(
                "SELECT min(number) OVER (PARTITION BY key) AS first, number, cells FROM pieces ORDER BY first, number"
            )
            for first, members in groupby(ordered, lambda member: member[0]):
                pieces, size = [], 0
                for _, number, cells in members:
                    if (size := size + len(cells)) > MAX_DOCUMENT_BYTES:
                        raise too_long(f"{self._source}, the note of row {first},")
                    pieces.append((number, json.loads(cells)))
                yield first, self._joined(pieces)
        if self._with_gaps:
            log.warning(
                "%s: in %s, such as that of row %d, numbers are missing from %s. Some text may not have been exported.",
                self._source,
                counted(len(self._with_gaps), "note"),
                self._with_gaps[0],
                self._line,
            )

    def _key(self, number: int, row: Row) -> str:
        note_id = row[self._id].strip()
        return json.dumps([note_id, self._version and row[self._version].strip()] if note_id else number)

    def _joined(self, pieces: Sequence[tuple[int, Row]]) -> Row:
        if len(pieces) == 1:
            return pieces[0][1]
        by_line: dict[float, tuple[int, Row]] = {}
        patients: dict[str, int] = {}
        for number, row in pieces:
            if not _NUMBER.fullmatch(row[self._line]):
                raise self._error(f"row {number}, continues a note, but its {self._line} is not a number")
            earlier, other = by_line.setdefault(float(row[self._line]), (number, row))
            if self._patient and (patient := row[self._patient].strip()) not in ("", "NULL"):
                patients.setdefault(patient, number)
            if len(patients) > 1:
                raise self._error(f"rows {min(patients.values())} and {number}, have one {self._id} but two patients")
            if any(row[column] != other[column] for column in self._texts):
                raise self._error(f"rows {earlier} and {number}, have one {self._id} and {self._line} but two texts")
        if min(by_line) > 1 or max(by_line) - min(by_line) >= len(by_line):
            self._with_gaps.append(pieces[0][0])
        rows = [by_line[line][1] for line in sorted(by_line)]
        joined = {column: next((row[column] for row in rows if row.get(column)), "") for column in rows[0]}
        for column in self._codes:
            joined[column] = ";".join(dict.fromkeys(row[column] for _, row in pieces if row[column]))
        return joined | {column: join_text([row[column] for row in rows]) for column in self._texts}

    def _error(self, problem: str) -> CrosswardError:
        return CrosswardError(
            f"{self._source}, {problem}.\nExport one version of each note, or name its id with --id-column. "
            f"If each row is a whole note, rename {self._line}."
        )


def join_text(pieces: Sequence[str]) -> str:
    """Join a note's pieces, with a line end between two unless they were cut at a fixed width or in mid-sentence."""
    pieces = ["" if piece == "NULL" else piece for piece in pieces]
    width = len(pieces[0])
    same_width = all(len(piece) == width for piece in pieces[:-1]) and len(pieces[-1]) <= width
    round_width = width % 50 == 0 or width + 1 & width == 0 or width & width - 1 == 0 or width == 254
    padded = all(piece.endswith("  ") for piece in pieces[:-1])
    cut = (width >= _LONGER_THAN_A_LINE and (round_width or len(pieces) > 2)) or (width >= 10 and len(pieces) > 4)
    if same_width and cut and not padded:
        return "".join(pieces)
    is_rtf, is_html = pieces[0].lstrip().startswith("{\\rtf"), pieces[0].lstrip().startswith("<")
    joined = list(pieces[:1])
    for before, piece in pairwise(pieces):
        spaced = before.endswith(" ") or piece.startswith(" ")
        if is_rtf:
            touching = not re.search(r"\\(par|pard|line|tab)$", before[-6:])
        else:
            touching = (
                before.endswith(("\n", "\r"))
                or piece.startswith(("\n", "\r"))
                or (is_html and before.rfind("<") > before.rfind(">"))
                or (spaced and not padded and (len(before) >= _LONGER_THAN_A_LINE or piece.lstrip()[:1].islower()))
            )
        joined.append(piece if touching else "\n" + piece)
    return "".join(joined)
