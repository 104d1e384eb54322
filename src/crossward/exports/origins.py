"""The note, patient and encounter that a diagnosis belongs to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from crossward.errors import CrosswardError
from crossward.notes import columns
from crossward.notes.columns import Header, Layout
from crossward.notes.reading import key_of

MENTION_NOTE_ID = (*columns.NOTE_ID, "id")
"""In a table of mentions `id` may be the admission's or the row's, so a note's own id comes first."""


@dataclass(frozen=True, slots=True)
class Origin:
    """The ids of a note, its patient and its encounter."""

    note: str
    patient: str = ""
    encounter: str = ""
    numbered: bool = False
    """Whether `note` is only a row's number, which no record system knows."""
    by_mrn: bool = False
    """Whether `patient` is a medical record number, and so not the id of a FHIR resource."""


class OriginReader:
    """Reads the origin of each row of one table."""

    def __init__(self, header: Header, layout: Layout, ids: Sequence[str] = columns.ID) -> None:
        self._source = header.source
        self._note = header.optional(layout.id, ids, "--id-column")
        self._patient = header.optional(layout.patient, columns.PATIENT, "--patient-column")
        self._by_mrn = columns.is_one_of(self._patient or "", columns.MRN)
        self._encounter = header.find(columns.ADMISSION)

    def require_patients(self) -> None:
        """Raise an error if the table has no patient column. Call it before any slow work."""
        if not self._patient:
            raise CrosswardError(
                f"FHIR and OMOP need a patient id, and {self._source} has no column of them.\n"
                "Add a column called patient, or name one with --patient-column."
            )

    def of(self, cells: Mapping[str, str], number: str) -> Origin:
        """Return a row's origin. `number` is used as the note's id if the row has none."""
        note, patient, encounter = (
            cells.get(column or "", "") for column in (self._note, self._patient, self._encounter)
        )
        return Origin(note.strip() or number, key_of(patient), key_of(encounter), not note.strip(), self._by_mrn)

    def of_note(self, cells: Mapping[str, str], id: str, patient: str) -> Origin:
        """Return the origin of a note or grouped record, whose `id` and `patient` override those in its cells."""
        return replace(self.of(cells, id), note=id, patient=patient)
