"""What is known of the encounter and the patient: the care setting, age and sex."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache

from crossward.assertion.cues.context import AnalyzedText
from crossward.coding.billing.guideline_data import load
from crossward.coding.billing.statements import Role, Statement
from crossward.coding.results import CareSetting

_OPENING = 600  # characters in which a note says what it is, and who the patient is
YEARS_PER_UNIT = {"y": 1.0, "m": 1 / 12, "w": 7 / 365, "d": 1 / 365, "h": 1 / 8760}
_AGE = re.compile(
    r"\b(\d{1,3})[- ]?(?:(year|yr|month|mo|week|wk|day|hour)s?[- ]old\b|(y)/?\.?o\b\.?|(?-i:(?=[MF]\b(?! ?[.,°]))))"
    r"|\bage[d:]? (\d{1,3})\b",
    re.IGNORECASE,
)
_SEX_AFTER_AGE = re.compile(
    r"[^.]{0,45}?(?:\b(female|woman|lady|girl)|\b(male|man|gentleman|boy))\b| ?(?-i:(F)|(M))\b", re.IGNORECASE
)
_PRONOUN = re.compile(r"\b(?:(she|her|ms|mrs)|(he|his|him|mr))\b", re.IGNORECASE)
_RELATIVE = re.compile(
    r"\b(?:mother|father|mom|son|daughter|sister|brother|wife|husband)\b[^.]{0,20}$"
    r"|\b(?:born|delivered)\b[^.]*\bto an? $",
    re.I,
)
_NEWBORN_YEARS = 28.5 / 365


class Sex(StrEnum):
    FEMALE = "female"
    MALE = "male"


class Period(StrEnum):
    """The time around a birth that a patient is in. Its word is understood in every diagnosis of the note."""

    PREGNANCY = "pregnancy"
    CHILDBIRTH = "childbirth"
    POSTPARTUM = "postpartum"
    NEWBORN = "newborn"


@dataclass(frozen=True, slots=True)
class GivenFacts:
    """What the user or the note's row says of an encounter. Whatever is None is looked for in the note."""

    setting: CareSetting | None = None
    age: float | None = None
    sex: Sex | None = None


@dataclass(frozen=True, slots=True)
class Encounter:
    """The facts that decide which guidelines apply."""

    setting: CareSetting
    is_setting_assumed: bool
    age: float | None
    """In years."""
    sex: Sex | None

    @property
    def is_inpatient(self) -> bool:
        return self.setting == CareSetting.INPATIENT

    @property
    def is_newborn(self) -> bool:
        """Whether the patient is known to be in the first 28 days of life."""
        return self.age is not None and self.age <= _NEWBORN_YEARS


def read_encounter(
    analyzed: AnalyzedText, statements: Sequence[Statement], given: GivenFacts, assumed: CareSetting
) -> Encounter:
    """The encounter of a note. `assumed` is the setting where neither the user nor the note gives one."""
    setting = given.setting or _setting_of_note(analyzed)
    age, sex = _age_and_sex(analyzed.text, statements)
    age = age if given.age is None else given.age
    return Encounter(setting or assumed, setting is None, age, given.sex or sex)


def setting_named(kind: str) -> CareSetting | None:
    """The care setting that a patient class or a type of document stands for, such as "Discharge summary"."""
    kind = kind.strip().lower().replace("_", " ")
    letters = {"i": CareSetting.INPATIENT, "imp": CareSetting.INPATIENT} | dict.fromkeys("oe", CareSetting.OUTPATIENT)
    order = (CareSetting.OUTPATIENT, CareSetting.INPATIENT)  # "ED discharge summary" is an outpatient's
    return letters.get(kind) or next((setting for setting in order if _pattern(setting.value).search(kind)), None)


def _setting_of_note(analyzed: AnalyzedText) -> CareSetting | None:
    title = analyzed.text.lstrip()[:80].partition("\n")[0].partition(":")[0]
    if re.search(r"(?i)\b(?:summary|note|visit|report|h&p|consultation)\W*$", title) and (
        named := setting_named(title)
    ):
        return named
    headers = {analyzed.section(start) or "" for start, _ in analyzed.sentences}
    for setting in CareSetting:
        if any(map(_pattern(f"{setting.value}_headers").fullmatch, headers)):
            return setting
    if re.search(
        r"(?i)\b(?:was|were|is|being|be) admitted\b(?![^.]*\bago\b)|\bhospital day\b|\badmitted (?:with|for|to)\b",
        analyzed.text,
    ):
        return CareSetting.INPATIENT if not re.search(r"(?i)\b(?:clinic|office)\b", analyzed.text) else None
    return None


def _age_and_sex(text: str, statements: Sequence[Statement]) -> tuple[float | None, Sex | None]:
    age, sex = None, None
    for statement in statements:
        if statement.role not in (Role.FAMILY, Role.SOCIAL) and (
            found := _AGE.search(text, statement.start, statement.end)
        ):
            if _RELATIVE.search(text, statement.start, found.start()) or (found[4] and found.start() > _OPENING):
                continue
            age = int(found[1] or found[4]) * YEARS_PER_UNIT[(found[2] or "y")[0].lower()]
            if stated := _SEX_AFTER_AGE.match(text, found.end(), statement.end):
                sex = Sex.FEMALE if stated[1] or stated[3] else Sex.MALE
            break
    if sex is None:
        pronouns = [bool(found[1]) for found in _PRONOUN.finditer(text, 0, 5 * _OPENING)]
        female, male = sum(pronouns), len(pronouns) - sum(pronouns)
        sex = Sex.FEMALE if female > 3 * male + 1 else Sex.MALE if male > 3 * female + 1 else None
    return age, sex


@cache
def _pattern(name: str) -> re.Pattern[str]:
    return re.compile(load("sections")["settings"][name])
