"""Writing diagnoses to a FHIR or OMOP file, atomically."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from crossward.errors import CrosswardError
from crossward.exports import fhir, omop
from crossward.exports.diagnoses import Diagnosis
from crossward.exports.standards import Standard
from crossward.files import replacing
from crossward.notes.writing import TABLE_FORMATS, json_line, output_format, spooled, write_table
from crossward.progress import counted, log

_FORMATS = {Standard.FHIR: ("ndjson", "jsonl", "json"), Standard.OMOP: TABLE_FORMATS}
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d")
_NOUNS = {Standard.FHIR: "Condition", Standard.OMOP: "NOTE_NLP row"}


def check_path(path: Path, standard: Standard) -> str:
    """Return the file format of `path`, or raise an error if the standard cannot be written in it."""
    return output_format(path, _FORMATS[standard])


def records(diagnoses: Iterable[Diagnosis], standard: Standard) -> Iterator[dict[str, Any]]:
    """Yield diagnoses as FHIR Conditions or OMOP rows. Every diagnosis must have a patient id."""
    written = 0
    for record in (fhir.conditions if standard is Standard.FHIR else omop.note_nlp_rows)(map(_with_patient, diagnoses)):
        written += 1
        yield record
    log.info("Made %s.", counted(written, _NOUNS[standard]))


def write_records(diagnoses: Iterable[Diagnosis], standard: Standard, path: Path) -> None:
    """Write diagnoses to a file. For FHIR, `.json` gives one Bundle and `.ndjson` one resource a line."""
    kind = check_path(path, standard)
    if kind == "json":
        _write_bundle(records(diagnoses, standard), path)
    elif kind == "parquet":
        _write_typed(records(diagnoses, standard), path)
    else:
        write_table(records(diagnoses, standard), path, omop.COLUMNS if standard is Standard.OMOP else {})


def _write_typed(rows: Iterable[dict[str, Any]], path: Path) -> None:
    """Write NOTE_NLP as Parquet, with the types of its DDL. `note_id` stays text if any id is not a whole number."""
    id_type: type = int

    def checked() -> Iterator[dict[str, Any]]:
        nonlocal id_type
        for row in rows:
            id_type = id_type if re.fullmatch("[0-9]{1,18}", row["note_id"]) else str
            yield row

    with replacing(path) as draft, spooled(checked(), draft.parent) as all_rows:
        typed = (row | {"note_id": id_type(row["note_id"])} for row in all_rows)
        write_table(typed, draft, omop.COLUMNS | {"note_id": id_type})


def _with_patient(diagnosis: Diagnosis) -> Diagnosis:
    if not diagnosis.origin.patient:
        raise CrosswardError(
            f"FHIR and OMOP need a patient id, and {'row' if diagnosis.origin.numbered else 'note'} "
            f"{diagnosis.origin.note} has none.\n"
            "Give the notes a filled column called patient, or name one with --patient-column. "
            "For a review, then open them again with the same --db: its decisions are kept."
        )
    if any(map(_ROUNDED.fullmatch, (diagnosis.origin.patient, diagnosis.origin.encounter))):
        raise CrosswardError(
            f"Note {diagnosis.origin.note} has a patient or encounter id that a spreadsheet rounded, like 1.23E+11.\n"
            "Export the notes again, and keep the ids as text."
        )
    return diagnosis


def _write_bundle(resources: Iterable[dict[str, Any]], path: Path) -> None:
    """Stream resources into a FHIR Bundle. Without any, `entry` is omitted, since FHIR forbids an empty list."""
    with replacing(path) as draft, draft.open("wb") as stream:
        stream.write(b'{"resourceType": "Bundle", "type": "collection"')
        ending = b""
        for resource in resources:
            stream.write(b"," if ending else b', "entry": [\n')
            stream.write(json_line({"fullUrl": f"urn:uuid:{resource['id']}", "resource": resource}))
            ending = b"]"
        stream.write(ending + b"}\n")
