"""Coded notes as JSON Lines, as a table with a row for each code, or as a page that shades the evidence."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from crossward.coding.results import CodedNote
from crossward.notes.reading import Note
from crossward.notes.writing import TABLE_FORMATS, output_format, write_table

FORMATS = (*TABLE_FORMATS, "html")
_COLUMNS: dict[str, type] = {
    "id": str,
    "code": str,
    "description": str,
    "probability": float,
    "assigned": bool,
    "billable": bool,
    "assertion": str,
    "checks": str,
    "evidence": str,
    "start": int,
    "end": int,
    "note": str,
    "code_system": str,
}


class Piece(NamedTuple):
    """A run of a note's text, and the weight that it has for each code, by the code's place in the result."""

    text: str
    weights: dict[int, float]


def write_coded_notes(results: Iterable[tuple[Note, CodedNote]], path: Path, code_system: str) -> None:
    kind = output_format(path, FORMATS)
    if kind == "html":
        from crossward.reports.pages import write_page

        write_page("coded_notes.html", path, title="Suggested codes", code_system=code_system, notes=shaded(results))
    elif kind == "jsonl":
        write_table((coded.to_data() for _, coded in results), path, {})
    else:
        write_table((row for _, coded in results for row in _rows(coded)), path, _COLUMNS)


def shaded(results: Iterable[tuple[Note, CodedNote]]) -> Iterator[tuple[CodedNote, list[Piece]]]:
    return ((coded, _pieces(note, coded)) for note, coded in results)


def _rows(coded: CodedNote) -> Iterator[dict[str, Any]]:
    """The offsets are the strongest evidence's. A note without codes has one row, so that none goes missing."""
    about = {"id": coded.id, "code_system": coded.code_system}
    for code in coded.to_data()["codes"] or [{"checks": [], "evidence": []}]:
        yield (
            about
            | code
            | next(iter(code["evidence"]), {})
            | {
                "checks": " ".join(check["message"] for check in code["checks"]),
                "evidence": " | ".join(dict.fromkeys(each["text"] for each in code["evidence"])),
            }
        )


def _pieces(note: Note, coded: CodedNote) -> list[Piece]:
    offsets = dict(note.parts)
    opening, closing = defaultdict(list), defaultdict(list)
    for place, suggestion in enumerate(coded.codes):
        for evidence in suggestion.evidence:
            offset = offsets.get(evidence.note or "", 0)
            opening[offset + evidence.start].append((place, evidence.weight))
            closing[offset + evidence.end].append((place, evidence.weight))
    pieces: list[Piece] = []
    current: list[tuple[int, float]] = []
    for start, end in pairwise(sorted({0, len(note.text), *opening, *closing})):
        current += opening[start]
        for each in closing[start]:
            current.remove(each)
        pieces.append(Piece(note.text[start:end], dict(sorted(current))))
    return pieces
