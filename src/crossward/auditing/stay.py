"""What a claim's row says of the stay: the facts that the grouper and the Medicare Code Editor need."""

import re
from dataclasses import dataclass
from datetime import date

from crossward.coding.billing.columns import given_facts
from crossward.coding.billing.encounter import Sex
from crossward.notes.columns import Header
from crossward.notes.dates import readings
from crossward.notes.labels import split_codes
from crossward.notes.reading import Note, key_of

_STATUS = ("discharge_status", "patient_discharge_status", "patient_status", "discharge_disposition", "disposition")
_PROCEDURES = ("procedures", "procedure_codes", "procedure_code", "procedure", "icd10pcs", "icd_10_pcs_codes", "pcs")
_POA = ("poa", "present_on_admission", "poa_indicator", "poa_indicators")
_PCS_CODE = re.compile(r"[0-9A-HJ-NP-Z]{7}")
_POA_VALUES = {"Y": "Y", "YES": "Y", "N": "N", "NO": "N", "U": "U", "W": "W"}


@dataclass(frozen=True, slots=True)
class Stay:
    """The facts in a claim's row. Each is None if the table does not give it: none is read from the note or assumed."""

    days: tuple[date, ...]
    """The days that the date may mean: none, one, or two if its day and month could be exchanged."""
    age: int | None
    sex: Sex | None
    status: int | None
    """The patient discharge status, as on the UB-04."""
    procedures: tuple[str, ...] | None
    """ICD-10-PCS codes. An empty cell means that there were none."""
    poa: dict[str, str]
    """The present-on-admission indicator of each code that has one."""

    @property
    def lacking(self) -> list[str]:
        """The facts that a DRG needs and the row does not give."""
        facts = {
            "a date": self.days or None,
            "age": self.age,
            "sex": self.sex,
            "discharge_status": self.status,
            "procedures (ICD-10-PCS codes, or an empty cell for none)": self.procedures,
        }
        return [name for name, fact in facts.items() if fact is None]


def stay_of(note: Note) -> Stay:
    """Return the facts in a note's row."""
    header, given = Header("The table", tuple(note.fields)), given_facts(note, None)

    def cells(names: tuple[str, ...]) -> list[str] | None:
        column = header.find([*names, *(f"{name}_1" for name in names)])
        return [key_of(note.fields[name]) for name in header.with_numbered(column)] if column else None

    status = "".join(cells(_STATUS) or ())
    listed = cells(_PROCEDURES)
    procedures = [code.upper().replace(".", "") for code in split_codes(";".join(listed or ()), 9)]
    indicators = [
        part.strip(" '\"[]").upper() for cell in cells(_POA) or () for part in re.split(r"[;,|]|(?<=\w) (?=\w)", cell)
    ]
    is_aligned = len(indicators) >= len(note.codes) and not any(indicators[len(note.codes) :])
    pairs = zip(note.codes, indicators, strict=False) if is_aligned else ()
    return Stay(
        days=readings(note.date),
        age=None if given.age is None else int(given.age),
        sex=given.sex,
        status=int(status) if re.fullmatch("[0-9]{1,2}", status) else None,
        procedures=tuple(procedures) if listed is not None and all(map(_PCS_CODE.fullmatch, procedures)) else None,
        poa={code: _POA_VALUES[indicator] for code, indicator in pairs if indicator in _POA_VALUES},
    )
