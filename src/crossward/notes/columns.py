"""Which column holds what: the names that record systems use, and the options that name any other."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from crossward.errors import CrosswardError

TEXT = ("text", "note_text", "transcription", "report_text", "document_text", "note", "notes", "report")
NOTE_ID = ("note_id", "document_id", "doc_id")
ID = ("id", *NOTE_ID, "row_id")
PATIENT = ("patient", "patient_id", "subject_id", "person_id", "mrn")
SITE = ("site", "site_id", "care_site_id", "hospital", "hospital_id", "facility", "facility_id")
ADMISSION = ("hadm_id", "visit_occurrence_id", "admission", "admission_id", "encounter", "encounter_id", "visit_id")
DATE = ("date", "discharge_date", "note_date", "note_datetime", "chartdate", "charttime")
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
ICD_VERSION = ("icd_version",)
IS_ERROR = ("iserror",)

_EVERYDAY_WORDS = {"note", "notes", "report", "labels"}
_NAME = re.compile(r"[^\W\d][\w.#()/-]{0,29}( [\w.#()/-]{1,20})?")
_VALUE = re.compile(r"[A-Za-z]?\d[\d.,;:/ -]*|.{60,}", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Layout:
    """How to read a table of notes. Well-known column names need no naming."""

    text: Sequence[str] = ()
    """One column, or several to join with a blank line between them."""
    id: str | None = None
    patient: str | None = None
    codes: str | None = None
    date: str | None = None
    where: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    """Keep the rows that have this value, or one of these values, in each of these columns."""
    group_by: str | None = None
    """Read the notes that share a value in this column as one record."""
    join_on: str | None = None
    """The column that notes and a separate file of labels have in common."""
    sheet: str | None = None
    format: str | None = None
    """A suffix such as `csv`, for standard input or a file whose name does not say."""
    disease: str | None = None
    label: str | None = None
    """With `disease`, the columns of a table of mentions."""
    site: str | None = None
    """The hospital, or team of coders, that a note is from. A forecast learns from it how far they differ."""

    def __post_init__(self) -> None:
        if isinstance(self.text, str):
            object.__setattr__(self, "text", (self.text,))


def plain(name: str) -> str:
    """`Note Text`, `NOTE_TEXT` and `noteText` are one name."""
    return "".join(filter(str.isalnum, name.casefold())) or name


def header_likeness(cells: Iterable[str], wanted: Iterable[str]) -> int:
    """0 for a row without a `wanted` name, 1 for one that a title or a note could be, and more the surer it is."""
    names = set(map(plain, cells))
    if not (found := names.intersection(map(plain, wanted))):
        return 0
    others = names.intersection(map(plain, (*ID, *PATIENT, *ADMISSION, *DATE, *CODES, *TEXT))) - found
    return len(others) + (1 if found <= _EVERYDAY_WORDS else 3)


@dataclass(frozen=True, slots=True)
class Header:
    """The column names of a table called `source`."""

    source: str
    columns: tuple[str, ...]

    def find(self, known: Iterable[str]) -> str | None:
        """The column that has the first of the `known` names that any has."""
        for name in known:
            found = [column for column in self.columns if plain(column) == plain(name)]
            if len(found) > 1 and found.count(name) != 1:
                raise CrosswardError(f"{self.source} has {len(found)} columns called {name}. Rename all but one.")
            if found:
                return name if name in found else found[0]
        return None

    def with_numbered(self, column: str) -> list[str]:
        """A column and those that carry it on: `code_2` after `code`, and `dx2` after `dx1`."""
        stem = re.escape(plain(column).removesuffix("1"))
        numbered = re.compile(rf"(?!icd(9|10)$){stem}\d{{1,2}}")
        return [column, *(each for each in self.columns if each != column and numbered.fullmatch(plain(each)))]

    def named(self, name: str, option: str) -> str:
        """The column that the user named with `option`."""
        return self.find([name]) or self._refuse(f"no column called {name}", f"Name one of them with {option}.")

    def optional(self, name: str | None, known: Iterable[str], option: str) -> str | None:
        return self.named(name, option) if name else self.find(known)

    def required(self, name: str | None, known: Iterable[str], option: str, what: str) -> str:
        return self.optional(name, known, option) or self._refuse(f"no column of {what}", f"Name it with {option}.")

    def _refuse(self, lack: str, fix: str) -> str:
        # In a table without a header the first row is a patient's, so only what is plainly a name may be shown.
        if any(map(_VALUE.fullmatch, self.columns)) or not any(map(_NAME.fullmatch, self.columns)):
            raise CrosswardError(
                f"{self.source} has {lack}, and its first row does not look like column names.\n"
                f"Put a row of column names first. {fix}"
            )
        names = ", ".join(name if _NAME.fullmatch(name) else "…" for name in self.columns)
        raise CrosswardError(f"{self.source} has {lack}. Its columns are: {names}.\n{fix}")
