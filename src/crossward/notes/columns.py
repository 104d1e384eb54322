"""Finding a table's columns, by the names that record systems use or by a name that the user gives."""

import io
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from crossward.errors import CrosswardError


def _names(*systems: str) -> tuple[str, ...]:
    return tuple(" ".join(systems).split())


# In each list, the general names and those of MIMIC and OMOP come first, then Epic's, then Cerner's, then i2b2's.
TEXT = _names(
    "text note_text transcription report_text document_text note notes report",
    "note_txt note_body note_content note_rtf note_html rich_text clinical_note clinical_note_text full_text narrative",
    "blob_contents blob_content blob_text long_text event_text result_val",
    "observation_blob",
)
NOTE_ID = _names(
    "note_id document_id doc_id",
    "hno_note_id clinical_note_key clinical_note_epic_id note_key note_csn_id report_id report_number order_proc_id",
    "event_id clinical_event_id long_text_id",
)
ID = ("id", "note_id", "document_id", "doc_id", "row_id", *NOTE_ID[3:])
MRN = _names(
    "mrn",
    "pat_mrn_id pat_mrn patient_mrn pt_mrn primary_mrn mrn_id medical_record_number medical_record_no med_rec_no",
    "med_rec_nbr med_rec_num mrn_nbr mrn_number person_mrn cmrn community_mrn empi",
)
"""The names of a column of medical record numbers, which are not the ids of FHIR resources."""
PATIENT = _names(
    "patient patient_id subject_id person_id mrn",
    "pat_id patient_durable_key patient_epic_id epic_pat_id pt_id",
    *MRN[1:],
    "patient_key patient_num patient_number patient_no patient_nbr patient_identifier",
)
SITE = _names("site site_id care_site_id hospital hospital_id facility facility_id")
ADMISSION = _names(
    "hadm_id visit_occurrence_id admission admission_id encounter encounter_id visit_id",
    "pat_enc_csn_id pat_enc_csn enc_csn_id csn csn_id encounter_csn encounter_epic_csn encounter_key hsp_account_id",
    "encntr_id fin fin_nbr financial_number",
    "encounter_num visit_number",
)
DISCHARGE = _names(
    "discharge_date discharge_datetime discharge_dt date_of_discharge disch_date dischtime visit_end_date",
    "hosp_disch_time hosp_dischrg_time disch_date_time",
    "disch_dt_tm",
)
DATE = _names(
    "date note_date note_datetime chartdate charttime",
    "date_of_service service_date date_of_servic_dttm dos encounter_date visit_date contact_date service_instant",
    "note_dttm spec_note_time_dttm report_date report_date_time document_date",
    "event_end_dt_tm performed_dt_tm service_dt_tm",
)
LINE = _names("line note_line line_num line_number line_no line_nbr line_seq note_line_num text_line blob_seq_num")
"""The names of the column that orders the rows of a note that was exported in pieces."""
NOTE_VERSION = _names("note_csn_id contact_serial_num contact_date_real")
CODES = (
    *(
        f"{prefix}{noun}"
        for prefix in ("", "icd_", "icd10_", "icd10cm_", "icd9_", "icd9cm_")
        for noun in ("codes", "code")
    ),
    *(
        "icd10",
        "icd10cm",
        "icd9",
        "icd9cm",
        "icd",
        "diagnosis_codes",
        "diagnosis_code",
        "condition_source_value",
        "labels",
    ),
)
SEQUENCE = ("seq_num", "seq", "sequence", "sequence_number", "diagnosis_sequence", "diag_priority", "line")
"""In a table of codes, the column of their order on the claim."""
NOTE_TYPE = ("note_type", "category", "note_class_source_value", "note_source_value", "note_class_concept_id")
PRINCIPAL = _names("principal principal_code principal_diagnosis principal_dx primary_diagnosis primary_dx_yn pdx")
"""The names of the column that has the principal diagnosis, or that marks its row."""
ICD_VERSION = ("icd_version",)
IS_ERROR = ("iserror",)

_EVERYDAY_WORDS = {"note", "notes", "report", "labels", "narrative"}
_LOOKS_LIKE_NAME = re.compile(r"[^\W\d][\w.#()/-]{0,29}( [\w.#()/-]{1,20})?")
_LOOKS_LIKE_VALUE = re.compile(r"[A-Za-z]?\d[\d.,;:/ -]*|.{60,}", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Layout:
    """How to read a table of notes or mentions.

    Columns with well-known names, such as `text`, `note_id` and `subject_id`, are found without being named here.

    Args:
        text: The column of note text, or several columns to join with a blank line between them.
        id: The column that identifies a note. Without one, notes are numbered from 1.
        patient: The column that identifies a patient.
        codes: The column of a note's true codes.
        date: The column of a note's date, which decides its release of ICD-10-CM.
        where: A row filter. For each column, the value, or the values, that a row must have to be read.
        group_by: A column whose value joins several notes into one record, such as an admission id.
        join_on: The column that the notes and a separate file of labels have in common.
        sheet: The sheet to read from a workbook.
        format: A suffix such as `csv`, for standard input or a file whose name does not show its format.
        disease: In a table of mentions, the column of the disease as the text spells it.
        label: In a table of mentions, the column of the true label: Yes, No or Maybe.
        site: The column of the hospital, or team of coders, that a note is from. A forecast uses it to estimate how
            much sites differ.
        encoding: The encoding of text files, such as `windows-1252` or `utf-16`. The default is UTF-8.
        keep_superseded: Whether to read FHIR and HL7 documents that a later one replaced.
    """

    text: Sequence[str] = ()
    id: str | None = None
    patient: str | None = None
    codes: str | None = None
    date: str | None = None
    where: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    group_by: str | None = None
    join_on: str | None = None
    sheet: str | None = None
    format: str | None = None
    disease: str | None = None
    label: str | None = None
    site: str | None = None
    encoding: str | None = None
    keep_superseded: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.text, str):
            object.__setattr__(self, "text", (self.text,))
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise CrosswardError(
                f"There is no encoding called {self.encoding}. Give --encoding a name such as windows-1252 or utf-16."
            ) from None


def plain(name: str) -> str:
    """Return a column name without case or punctuation, so that `Note Text`, `NOTE_TEXT` and `noteText` match."""
    return "".join(filter(str.isalnum, name.casefold())) or name


_WELL_KNOWN = frozenset(map(plain, (*ID, *PATIENT, *ADMISSION, *DISCHARGE, *DATE, *CODES, *TEXT)))


def is_one_of(name: str, known: Iterable[str]) -> bool:
    """Return whether a column's name is one of the `known` names, ignoring case and punctuation."""
    return plain(name) in map(plain, known)


def continuation(column: str, part: int) -> str:
    """Return the name of the column that holds a later part, counted from 2, of texts too long for one xlsx cell."""
    return f"{column} (part {part})"


def header_score(cells: Iterable[str], wanted: Iterable[str]) -> int:
    """Score how likely a row is to be the table's header.

    The score is 0 if no cell is a `wanted` column name. Otherwise it is 3, or 1 if the only match is an everyday word
    such as "report", plus 1 for each other well-known column name in the row.
    """
    names = set(map(plain, cells))
    if not (found := names.intersection(map(plain, wanted))):
        return 0
    others = (names & _WELL_KNOWN) - found
    return len(others) + (1 if found <= _EVERYDAY_WORDS else 3)


@dataclass(frozen=True, slots=True)
class Header:
    """A table's column names. `source` is the table's name in messages."""

    source: str
    columns: tuple[str, ...]

    def find(self, known: Iterable[str]) -> str | None:
        """Return the column that matches the earliest of the `known` names, or None if none does."""
        by_name: dict[str, list[str]] = {}
        for column in self.columns:
            by_name.setdefault(plain(column), []).append(column)
        for name in known:
            found = by_name.get(plain(name), [])
            if len(found) > 1 and found.count(name) != 1:
                raise CrosswardError(f"{self.source} has {len(found)} columns called {name}. Rename all but one.")
            if found:
                return name if name in found else found[0]
        return None

    def with_numbered(self, column: str) -> list[str]:
        """Return a column and its numbered continuations, such as `code_2` for `code` and `dx2` for `dx1`."""
        stem = re.escape(plain(column).removesuffix("1"))
        numbered = re.compile(rf"(?!icd(9|10)$){stem}\d{{1,2}}")
        return [column, *(other for other in self.columns if other != column and numbered.fullmatch(plain(other)))]

    def named(self, name: str, option: str) -> str:
        """Return the column that the user named with `option`, or raise an error if it is missing."""
        return self.find([name]) or self._refuse(f"no column called {name}", f"Name one of them with {option}.")

    def optional(self, name: str | None, known: Iterable[str], option: str) -> str | None:
        """Return the column called `name` if a name is given, or else a column with a `known` name, or None."""
        return self.named(name, option) if name else self.find(known)

    def required(self, name: str | None, known: Iterable[str], option: str, what: str) -> str:
        """Like `optional`, but raise an error if there is no such column. `what` describes its contents."""
        return self.optional(name, known, option) or self._refuse(f"no column of {what}", f"Name it with {option}.")

    def _refuse(self, problem: str, fix: str) -> str:
        # If the header is missing, the first row is patient data. So only cells that look like names are shown.
        if any(map(_LOOKS_LIKE_VALUE.fullmatch, self.columns)) or not any(
            map(_LOOKS_LIKE_NAME.fullmatch, self.columns)
        ):
            raise CrosswardError(
                f"{self.source} has {problem}, and its first row does not look like column names.\n"
                f"Put a row of column names first. {fix}"
            )
        names = ", ".join(name if _LOOKS_LIKE_NAME.fullmatch(name) else "…" for name in self.columns)
        raise CrosswardError(f"{self.source} has {problem}. Its columns are: {names}.\n{fix}")
