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
    "principal": bool,
    "setting": str,
    "route": str,
}


class TextSegment(NamedTuple):
    """A segment of a note's text, with its evidence weight for each code, keyed by the code's index in the result."""

    text: str
    weights: dict[int, float]


def write_coded_notes(results: Iterable[tuple[Note, CodedNote]], path: Path, origin: str = "") -> None:
    """Write coded notes in the format that the suffix of `path` names. A page names its `origin`."""
    kind = output_format(path, FORMATS)
    if kind == "html":
        from crossward.reports.pages import write_page

        write_page("coded_notes.html", path, origin, title="Suggested codes", notes=shaded(results))
    elif kind == "jsonl":
        write_table((coded.to_data() for _, coded in results), path, {})
    else:
        write_table((row for _, coded in results for row in _rows(coded)), path, _COLUMNS)


def shaded(results: Iterable[tuple[Note, CodedNote]]) -> Iterator[tuple[CodedNote, list[TextSegment]]]:
    """Yield each result with its note's text split into segments for shading."""
    return ((coded, _segments(note, coded)) for note, coded in results)


def _rows(coded: CodedNote) -> Iterator[dict[str, Any]]:
    """Yield a row for each code, with the offsets of its strongest evidence. A note without codes gets one row."""
    note_cells = {"id": coded.id, "code_system": coded.code_system, "setting": coded.setting}
    note_checks = [check.message for check in coded.checks]
    for code in coded.to_data()["codes"] or [{"checks": [], "evidence": []}]:
        yield (
            note_cells
            | code
            | next(iter(code["evidence"]), {})
            | {
                "checks": " ".join([*(check["message"] for check in code["checks"]), *note_checks]),
                "route": " ".join(code.get("route", ())),
                "evidence": " | ".join(dict.fromkeys(span["text"] for span in code["evidence"])),
            }
        )


def _segments(note: Note, coded: CodedNote) -> list[TextSegment]:
    """Split a note's text wherever a span of evidence starts or ends."""
    opening, closing = defaultdict(list), defaultdict(list)
    for index, suggestion in enumerate(coded.codes):
        for evidence in suggestion.evidence:
            offset = note.part_offset(evidence.note, evidence.start, evidence.text)
            opening[offset + evidence.start].append((index, evidence.weight))
            closing[offset + evidence.end].append((index, evidence.weight))
    segments: list[TextSegment] = []
    current: list[tuple[int, float]] = []
    for start, end in pairwise(sorted({0, len(note.text), *opening, *closing})):
        current += opening[start]
        for ended in closing[start]:
            current.remove(ended)
        segments.append(TextSegment(note.text[start:end], dict(sorted(current))))
    return segments
