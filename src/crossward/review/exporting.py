"""A review's finished notes or mentions, as a table to train on or for the record system."""

import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from crossward.assertion.labels import Reason
from crossward.assertion.mentions.reader import kept_as
from crossward.errors import CrosswardError
from crossward.exports.diagnoses import Coding, Diagnosis, Quote, Verdict, mentioned_diagnosis
from crossward.exports.standards import ExportFormat, Standard
from crossward.exports.writing import check_path, write_records
from crossward.models.settings import Task
from crossward.notes.columns import ICD_VERSION, plain
from crossward.notes.writing import output_format, write_table
from crossward.progress import counted, log
from crossward.review.storage.annotations import AnnotationState, Decision, Item, Line
from crossward.review.storage.store import Store

_SIGNED = ("query", "reviewer", "reviewed_at", "model")
_OF_NOTES = ("text", "codes", "principal", "present_on_admission", "rejected", "overrides", *_SIGNED, "code_system")
_OF_MENTIONS = ("text", "disease", "start", "end", "label", *_SIGNED)


def export_review(db: str | Path, out: str | Path, format: ExportFormat | str = ExportFormat.CSV) -> int:
    """Write every finished note or mention of a review, which may still be open. Gives their number."""
    if format not in list(ExportFormat):
        raise CrosswardError(f"The format is one of: {', '.join(ExportFormat)}.")
    out, standard = Path(out), None if format == ExportFormat.CSV else Standard(format)
    if out.exists() and Path(db).exists() and out.samefile(db):
        raise CrosswardError(f"--out would overwrite the review, {db}. Name another file.")
    if standard:
        check_path(out, standard)
    else:
        output_format(out)
    with closing(Store(Path(db))) as store:
        noun = "note" if store.task is Task.CODES else "mention"
        finished, queried, started = store.freeze()
        if not finished:
            raise CrosswardError(f"{db} has no finished {noun} yet. In `crossward review`, Enter finishes one.")
        if standard:
            write_records((each for pair in store.finished() for each in _diagnoses(*pair)), standard, out)
        else:
            _write_rows(store, out)
    log.info("Exported %s to %s.", counted(finished, f"finished {noun}"), out)
    if started:
        log.warning("Left out %s: begun, but not finished.", counted(started, noun))
    if queried:
        log.warning("Exported %s with an open query to the physician.", counted(queried, noun))
    return finished


def _write_rows(store: Store, out: Path) -> None:
    """The table's other columns come along, so that `--by site` works on the export. They are found in a first pass."""
    of_notes = store.task is Task.CODES
    given: dict[str, None] = {}
    any_patient = False
    for item, _ in store.finished():
        given |= dict.fromkeys(column for column in item.cells if not _is_rewritten(column, item))
        any_patient |= bool(item.origin.patient)
    # To `train`, a column of blank patients would make every note one patient's.
    own = [*["id"] * of_notes, *["patient"] * any_patient, *(_OF_NOTES if of_notes else _OF_MENTIONS)]
    read_as_labels = [*ICD_VERSION, *(column for column in given if re.fullmatch(r"codes\d+", plain(column)))]
    kept = kept_as(given, [*own, *read_as_labels], "given_")
    columns: dict[str, type] = {name: int if name in ("start", "end") else str for name in own}
    columns |= dict.fromkeys(kept.values(), str)

    def rows() -> Iterator[dict[str, Any]]:
        for item, decision in store.finished():
            cells = _cells(item, decision) | {name: item.cells.get(column, "") for column, name in kept.items()}
            yield {name: cells[name] for name in columns}

    write_table(rows(), out, columns)


def _is_rewritten(column: str, item: Item) -> bool:
    """Whether the export's own column of this name says the same, or is the label that a person has now given."""
    name, cell = plain(column), item.cells[column].strip()
    if name == "patient":
        return cell == item.origin.patient or not item.origin.patient
    return name == "label" if item.disease else (name == "id" and cell in (item.origin.note, ""))


def _cells(item: Item, decision: Decision) -> dict[str, Any]:
    sheet, (start, end) = decision.sheet, item.disease or (0, 0)
    marks = [line.present_on_admission for line in sheet.accepted]
    return {
        "id": item.origin.note,
        "patient": item.origin.patient,
        "text": item.text,
        "codes": ";".join(sheet.codes),
        "principal": sheet.principal or "",
        "present_on_admission": ";".join(marks) if any(marks) else "",
        "rejected": ";".join(line.code for line in sheet.rejected),
        "overrides": " | ".join(f"{name}: {why}" if why else name for name, why in sheet.overrides.items()),
        "disease": item.text[start:end],
        "start": start,
        "end": end,
        "label": sheet.label and sheet.label.value,
        "query": "" if sheet.query is None else sheet.query or "Flagged",
        "reviewer": decision.reviewer,
        "reviewed_at": decision.at,
        "model": decision.source.model,
        "code_system": decision.source.code_system,
    }


def _diagnoses(item: Item, decision: Decision) -> Iterator[Diagnosis]:
    sheet, source, queried = decision.sheet, decision.source, decision.sheet.query is not None
    if item.disease:
        row: dict[str, Any] = {name: item.cells.get(name, "") for name in ("name", "note_start")}
        row |= {"text": item.text, "start": item.disease[0], "end": item.disease[1], "reason": sheet.reason}
        yield mentioned_diagnosis(
            row, item.origin, source.model, Verdict(decision.reviewer, decision.at, queried=queried)
        )
    for rank, line in enumerate(sheet.accepted, 1):
        marks = rank, line.code == sheet.principal, line.present_on_admission, queried
        yield Diagnosis(
            origin=item.origin,
            name=line.description or line.code,
            reason=_reason(line, sheet),
            quotes=tuple(Quote.of(item.note, start, end) for start, end, _ in line.evidence),
            model=source.model,
            source=item.text,
            coding=Coding(line.code, source.code_system, source.icd_version),
            probability=line.probability,
            verdict=Verdict(decision.reviewer, decision.at, *marks),
        )


def _reason(line: Line, sheet: AnnotationState) -> Reason:
    """Only by overriding that very warning does a person say that denied words, or a relative's, are misread."""
    misread = line.assertion is not Reason.UNCERTAIN and f"{line.assertion} {line.code}" in sheet.overrides
    return Reason.PRESENT if misread else line.assertion
