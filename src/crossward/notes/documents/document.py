"""A note that was read from a document, with what the document says about its patient and encounter."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import chain, islice

from crossward.errors import CrosswardError
from crossward.notes.formats import Rows
from crossward.progress import counted, log

COLUMNS = ("id", "patient", "encounter", "date", "note_type", "patient_class", "sex", "birth_date", "text")
EXTRACTED_FROM = "\0extracted_from"
"""The key under which a row carries `Document.extracted_from`. It is not a column."""

SEXES = {"f": "female", "female": "female", "m": "male", "male": "male"}
ENCOUNTER_CLASSES = {
    **dict.fromkeys(["IMP", "ACUTE", "NONAC"], "inpatient"),
    **dict.fromkeys(["AMB", "OBSENC", "SS", "HH", "VR"], "outpatient"),
    "EMER": "emergency",
}
"""The patient class for each HL7 ActEncounterCode, which C-CDA and FHIR both use."""
LOINC_NOTE_TYPES = {
    "11488-4": "Consult note",
    "11504-8": "Operative note",
    "11506-3": "Progress note",
    "11526-1": "Pathology report",
    "18748-4": "Diagnostic imaging report",
    "18842-5": "Discharge summary",
    "28570-0": "Procedure note",
    "34111-5": "Emergency department note",
    "34117-2": "History and physical",
}


@dataclass(frozen=True, slots=True)
class Document:
    """A note and its header. What the document does not state is an empty string.

    `patient_class` is inpatient, outpatient or emergency, `sex` is female or male, and dates are in ISO 8601.
    `extracted_from` is the format that the text was extracted from, such as "PDF", unless it was given as plain text.
    """

    text: str = field(repr=False)
    extracted_from: str = ""
    id: str = ""
    patient: str = ""
    encounter: str = ""
    date: str = ""
    note_type: str = ""
    patient_class: str = ""
    sex: str = ""
    birth_date: str = ""


def document_rows(documents: Iterable[Document], columns: Sequence[str] = COLUMNS) -> Rows:
    """Read documents as the rows of a table. The first is read before the header, so that a bad file fails early."""
    rest = iter(documents)
    first = list(islice(rest, 1))
    yield tuple(columns)
    for document in chain(first, rest):
        cells = asdict(document)
        yield {column: cells[column] for column in columns} | {EXTRACTED_FROM: document.extracted_from}


def iso_date(timestamp: str) -> str:
    """Return the date of an HL7 timestamp such as 202606011200-0500 as 2026-06-01, or "" if it gives no day."""
    day = timestamp[:8]
    return f"{day[:4]}-{day[4:6]}-{day[6:]}" if len(day) == 8 and day.isdigit() else ""


def report_skipped(name: str, noun: str, left_out: Mapping[str, int], refusal: str | None) -> None:
    """Log how many resources or messages were left out, by reason. With a `refusal`, raise it with those counts."""
    lines = [f"Left out {counted(count, noun)}: {reason}." for reason, count in left_out.items()]
    if refusal:
        raise CrosswardError("\n".join([f"{name} {refusal}", *lines]))
    for line in lines:
        log.warning("%s: %s", name, line)
