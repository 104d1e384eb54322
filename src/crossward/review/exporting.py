"""Exporting a review's finished notes or mentions as a training table, FHIR resources or OMOP rows."""

import re
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, starmap
from pathlib import Path
from typing import Any

from crossward.assertion.labels import Reason
from crossward.assertion.mentions.reader import kept_as
from crossward.errors import CrosswardError
from crossward.exports.diagnoses import Coding, Diagnosis, Quote, ReviewInfo, mentioned_diagnosis
from crossward.exports.standards import ExportFormat, Standard
from crossward.exports.writing import check_path, write_records
from crossward.models.settings import Task
from crossward.notes.columns import ICD_VERSION, plain
from crossward.notes.writing import output_format, write_table
from crossward.progress import counted, log
from crossward.review.storage.annotations import AnnotationState, CodeEntry, Decision, Item
from crossward.review.storage.store import Store

_DECISION_COLUMNS = ("query", "reviewer", "reviewed_at", "model")
_NOTE_COLUMNS = (
    "text",
    "codes",
    "principal",
    "present_on_admission",
    "rejected",
    "overrides",
    *_DECISION_COLUMNS,
    "code_system",
)
_MENTION_COLUMNS = ("text", "disease", "start", "end", "label", *_DECISION_COLUMNS)


def export_review(db: str | Path, out: str | Path, format: ExportFormat | str = ExportFormat.CSV) -> int:
    """Write the finished notes or mentions of a review to a file. The review may still be running.

    Args:
        db: The review's database.
        out: The file to write. Its suffix picks the file type.
        format: "csv" for a table that `train` reads, "fhir" for Conditions, or "omop" for NOTE_NLP rows.

    Returns:
        The number of notes or mentions exported.
    """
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
        finished, queried, started, outdated = store.snapshot()
        if not finished:
            raise CrosswardError(f"{db} has no finished {noun} yet. In `crossward review`, Enter finishes one.")
        if standard:
            write_records(chain.from_iterable(starmap(_diagnoses, store.finished())), standard, out)
        else:
            _write_rows(store, out)
    log.info("Exported %s to %s.", counted(finished, f"finished {noun}"), out)
    if started:
        log.warning("Left out %s: started, but not finished.", counted(started, noun))
    if queried:
        log.warning("Exported %s with an open query to the physician.", counted(queried, noun))
    if outdated:
        log.warning("Exported %s with an earlier text, since the latest is not finished.", counted(outdated, noun))
    return finished


def _write_rows(store: Store, out: Path) -> None:
    """Write one row for each finished item.

    The input's other columns are kept, so that `--by site` works on the export. A first pass collects their names.
    """
    of_notes = store.task is Task.CODES
    input_columns: dict[str, None] = {}
    any_patient = any_given = False
    for item, _ in store.finished():
        input_columns |= dict.fromkeys(column for column in item.cells if not _is_superseded(column, item))
        any_patient |= bool(item.origin.patient)
        any_given |= bool(item.given)
    # To `train`, a column of blank patients would make every note one patient's.
    export_columns = [
        *["id"] * of_notes,
        *["patient"] * any_patient,
        *(_NOTE_COLUMNS if of_notes else _MENTION_COLUMNS),
        *["removed", "added"] * (of_notes and any_given),
    ]
    read_as_labels = [*ICD_VERSION, *(column for column in input_columns if re.fullmatch(r"codes\d+", plain(column)))]
    renamed = kept_as(input_columns, [*export_columns, *read_as_labels], "given_")
    columns: dict[str, type] = {name: int if name in ("start", "end") else str for name in export_columns}
    columns |= dict.fromkeys(renamed.values(), str)

    def rows() -> Iterator[dict[str, Any]]:
        for item, decision in store.finished():
            cells = _cells(item, decision) | {name: item.cells.get(column, "") for column, name in renamed.items()}
            yield {name: cells[name] for name in columns}

    write_table(rows(), out, columns)


def _is_superseded(column: str, item: Item) -> bool:
    """Return whether an input column is left out because the export has the same value, or it is an empty label."""
    name, cell = plain(column), item.cells[column].strip()
    if name == "patient":
        return cell == item.origin.patient or not item.origin.patient
    return (name == "label" and not cell) if item.disease else (name == "id" and cell in (item.origin.note, ""))


def _cells(item: Item, decision: Decision) -> dict[str, Any]:
    state, (start, end) = decision.state, item.disease or (0, 0)
    marks = [entry.present_on_admission for entry in state.accepted]
    return {
        "id": item.origin.note,
        "patient": item.origin.patient,
        "text": item.text,
        "codes": ";".join(state.codes),
        "principal": state.principal or "",
        "present_on_admission": ";".join(marks) if any(marks) else "",
        "rejected": ";".join(entry.code for entry in state.rejected),
        "removed": ";".join(code for code in item.given if code not in state.codes),
        "added": ";".join(code for code in state.codes if code not in item.given),
        "overrides": " | ".join(f"{name}: {why}" if why else name for name, why in state.overrides.items()),
        "disease": item.text[start:end],
        "start": start,
        "end": end,
        "label": state.label and state.label.value,
        "query": "" if state.query is None else state.query or "Flagged",
        "reviewer": decision.reviewer,
        "reviewed_at": decision.at,
        "model": decision.source.model,
        "code_system": decision.source.code_system,
    }


def _diagnoses(item: Item, decision: Decision) -> Iterator[Diagnosis]:
    state, source, queried = decision.state, decision.source, decision.state.query is not None
    if item.disease:
        row: dict[str, Any] = {name: item.cells.get(name, "") for name in ("name", "note_start")}
        reason = state.reason or next(reason for reason in Reason if reason.label is state.label)
        row |= {"text": item.text, "start": item.disease[0], "end": item.disease[1], "reason": reason}
        review = ReviewInfo(decision.reviewer, decision.at, queried=queried, label_only=state.reason is None)
        yield mentioned_diagnosis(row, item.origin, source.model, review)
    for rank, entry in enumerate(state.accepted, 1):
        marks = rank, entry.code == state.principal, entry.present_on_admission, queried
        yield Diagnosis(
            origin=item.origin,
            name=entry.description or entry.code,
            reason=_reason(entry, state),
            quotes=tuple(Quote.of(item.note, start, end) for start, end, _ in entry.evidence),
            model=source.model,
            source=item.text,
            coding=Coding(entry.code, source.code_system, source.icd_version, _is_billable(entry, state)),
            probability=entry.probability,
            review=ReviewInfo(decision.reviewer, decision.at, *marks),
        )


def _is_billable(entry: CodeEntry, state: AnnotationState) -> bool:
    """Whether a code is whole. A note with an incomplete or unknown code is finished only by overriding its warning."""
    return not any(f"{kind} {entry.code}" in state.overrides for kind in ("incomplete", "unknown"))


def _reason(entry: CodeEntry, state: AnnotationState) -> Reason:
    """Return the assertion to export.

    It becomes "present" if the reviewer overrode the warning that the evidence is negated, hypothetical or about a
    relative.
    """
    misread = entry.assertion is not Reason.UNCERTAIN and f"{entry.assertion} {entry.code}" in state.overrides
    return Reason.PRESENT if misread else entry.assertion
