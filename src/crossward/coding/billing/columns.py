"""What a note's row says of its encounter: the care setting, and the patient's age and sex."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from crossward.coding.billing.encounter import YEARS_PER_UNIT, GivenFacts, Sex, setting_named
from crossward.coding.results import CareSetting
from crossward.notes.columns import plain
from crossward.notes.dates import possible_dates
from crossward.notes.reading import Note

_SETTING = ("setting", "care_setting", "patient_class", "pat_class", "encounter_class", "encounter_type", "visit_type")
_DOCUMENT_TYPE = ("note_type", "document_type", "doc_type", "note_title", "category", "type")
_AGE = ("age", "age_years", "patient_age", "age_at_encounter")
_BIRTH = ("birth_date", "date_of_birth", "dob", "birth_datetime")
_SEX = ("sex", "gender", "patient_sex", "pat_sex")
_SEXES = {"f": Sex.FEMALE, "female": Sex.FEMALE, "m": Sex.MALE, "male": Sex.MALE}
_AGE_CELL = re.compile(r"(\d{1,3}(?:\.\d+)?)\+? ?(?:([ymwd])[a-z. ]*)?")


def given_facts(note: Note, setting: CareSetting | None) -> GivenFacts:
    """The facts in a note's row. A `setting` that the user gave comes before any column's."""
    settings = map(setting_named, _cells(note.fields, (*_SETTING, *_DOCUMENT_TYPE)))
    sexes = (_SEXES.get(cell) for cell in _cells(note.fields, _SEX))
    return GivenFacts(setting or next(filter(None, settings), None), _age(note), next(filter(None, sexes), None))


def _age(note: Note) -> float | None:
    for cell in _cells(note.fields, _BIRTH) if note.date else ():
        born, seen = possible_dates(cell), possible_dates(note.date)
        if born and seen and max(seen) >= min(born):
            return (max(seen) - min(born)).days / 365.25
    for cell in _cells(note.fields, _AGE):
        if found := _AGE_CELL.fullmatch(cell):
            # In whole years, 0 is any time before the first birthday, and does not make a newborn.
            return 0.5 if cell == "0" else float(found[1]) * YEARS_PER_UNIT[found[2] or "y"]
    return None


def _cells(row: Mapping[str, str], names: tuple[str, ...]) -> list[str]:
    return [row[column].strip().lower() for column in _columns(tuple(row), names)]


@lru_cache(64)
def _columns(columns: tuple[str, ...], names: tuple[str, ...]) -> Sequence[str]:
    return [column for name in names for column in columns if plain(column) == plain(name)]
