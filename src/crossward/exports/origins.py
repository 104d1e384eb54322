"""Whose note a diagnosis was found in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from crossward.errors import CrosswardError
from crossward.notes import columns
from crossward.notes.columns import Header, Layout, plain
from crossward.notes.reading import key_of

MENTION_NOTE_ID = (*columns.NOTE_ID, "id")
"""In a table of mentions `id` may be the admission's or the row's, so a note's own id comes first."""


@dataclass(frozen=True, slots=True)
class Origin:
    note: str
    patient: str = ""
    encounter: str = ""
    numbered: bool = False
    """Whether `note` is only a row's number, which no record system knows."""
    by_mrn: bool = False
    """Whether `patient` is a medical record number, and so not the id of a FHIR resource."""


class Origins:
    """Reads the origin of each row of one table."""

    def __init__(self, header: Header, layout: Layout, ids: Sequence[str] = columns.ID) -> None:
        self._source = header.source
        self._note = header.optional(layout.id, ids, "--id-column")
        self._patient = header.optional(layout.patient, columns.PATIENT, "--patient-column")
        self._encounter = header.find(columns.ADMISSION)

    def require_patients(self) -> None:
        """Call it before the work, so that a missing column costs no time."""
        if not self._patient:
            raise CrosswardError(
                f"FHIR and OMOP need a patient id, and {self._source} has no column of them.\n"
                "Add a column called patient, or name one with --patient-column."
            )

    def of(self, cells: Mapping[str, str], number: str) -> Origin:
        note, patient, encounter = (
            cells.get(column or "", "") for column in (self._note, self._patient, self._encounter)
        )
        by_mrn = plain(self._patient or "") == "mrn"
        return Origin(note.strip() or number, key_of(patient), key_of(encounter), not note.strip(), by_mrn)

    def of_note(self, cells: Mapping[str, str], id: str, patient: str) -> Origin:
        """A record has the cells of its first note, but its own id, and the patient of any."""
        return replace(self.of(cells, id), note=id, patient=patient)
