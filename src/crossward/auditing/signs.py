"""Support for the codes that follow from a drug, a number or the kind of visit, and that a note seldom names."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

from crossward.assertion.labels import Label
from crossward.coding.billing.claim import Claim
from crossward.coding.billing.guideline_data import CodeTable, code_set, load
from crossward.coding.billing.statements import Role
from crossward.coding.linking.drugs import DrugName
from crossward.coding.linking.linker import Span

_PATTERNS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))["signs"]
_SIGNS: CodeTable[str] = CodeTable(_PATTERNS)
_ALLERGENS = CodeTable(
    {"T36.0": "Z88.0", "T36": "Z88.1", "T37.0": "Z88.2", "T37": "Z88.3", "T41": "Z88.4"}
    | {"T40": "Z88.5", "T39": "Z88.6", "T36-T50": "Z88.8"}
)
_BMI = re.compile(r"\b(?:BMI|body mass index)\b\D{0,20}(\d\d(?:\.\d+)?)(?!\d)", re.IGNORECASE)
_WEEKS = re.compile(
    r"\b([1-4]?\d)(?:[- ]?(?:and |\+ ?)?[0-6]/7(?:ths)?|\.\d|\+[0-6])?[- ]?(?:weeks?|wks?|w(?=\d)|w\b)(?! ago)", re.I
)
_HISTORY_CODES: CodeTable[str] = CodeTable(load("history")["personal"])
_IN_USE = code_set("Z23 Z79 Z99")
_CALLED_OFF = re.compile(
    r"\b(?:declin\w+|refus\w+|stopped|discontinued|no longer|may (?:need|require)|in (?:the )?future)\b", re.IGNORECASE
)
_HARM = re.compile(
    r"overdos|poison|toxi|ingest|adverse|induced|reaction|side.effect|due to|secondary to|related|from|complian",
    re.IGNORECASE,
)
_PAST_OR_STATUS = code_set("Z85-Z87 I25.2")


def is_called_off(code: str, statement: str) -> bool:
    """Whether a statement says that a vaccine, a drug or a machine was refused or stopped, or is only foreseen."""
    return code in _IN_USE and bool(_CALLED_OFF.search(statement))


def signs_of(code: str, claim: Claim) -> list[Span]:
    """Return the spans that support a code by rule, or an empty list."""
    if pattern := _SIGNS.get(code):
        found = (mention for _, mention in claim.search(re.compile(pattern, re.IGNORECASE), set(Role) - {Role.FAMILY}))
        return [mention.span for mention in found if not is_called_off(code, claim.text_of(mention.statement))]
    if code.startswith("Z79"):
        return [
            drug[:2]
            for drug, text, is_allergen in _drugs(claim)
            if code in (drug.long_term, "Z79.899") and not (is_allergen or is_called_off(code, text))
            if claim.analyzed.assertion(drug.start, drug.end).label == Label.YES
        ]
    if code.startswith("Z88"):
        allergens = (drug for drug, _, is_allergen in _drugs(claim) if is_allergen)
        return [drug[:2] for drug in allergens if code in (_ALLERGENS.get(drug.stem), "Z88.8", "Z88.9")]
    if "T36" <= code < "T66":
        return [drug[:2] for drug, text, _ in _drugs(claim) if code[:5] == drug.stem[:5] and _HARM.search(text)]
    if code in _PAST_OR_STATUS:
        return [
            mention.span
            for diagnosis in claim.diagnoses
            for mention in diagnosis.mentions
            if mention.link and mention.assertion.label == Label.YES and _HISTORY_CODES.get(mention.link.code) == code
        ]
    return []


def measured(code: str, claim: Claim) -> dict[str, Span]:
    """For a code of the body mass index or of weeks of gestation: the codes that the note's numbers give."""
    if code.startswith("Z68") and not code.startswith("Z68.5"):
        found = {_bmi_code(float(match[1]), claim): match.span() for match in _BMI.finditer(claim.text)}
    elif code.startswith("Z3A") and code != "Z3A.00":
        found = {f"Z3A.{_weeks(int(match[1]))}": match.span() for match in _WEEKS.finditer(claim.text)}
    else:
        return {}
    return {code: span for code, span in found.items() if claim.release.system.entry(code)}


def _bmi_code(index: float, claim: Claim) -> str:
    if index < 20:
        return "Z68.1" + ("8" if index < 18.5 else "9") * ("Z68.1" in claim.release.system.children)
    return f"Z68.{int(index) if index < 40 else 41 + sum(index >= least for least in (45, 50, 60, 70))}"


def _weeks(weeks: int) -> str:
    return "01" if weeks < 8 else "49" if weeks > 42 else f"{weeks:02}"


def _drugs(claim: Claim) -> Iterator[tuple[DrugName, str, bool]]:
    """Yield each drug of the note with its statement, and whether that is about an allergy."""
    for statement in claim.statements:
        text = claim.text_of(statement)
        for drug in claim.linker.drugs.find(claim.text, statement.start, statement.end):
            yield drug, text, statement.role == Role.ALLERGIES or "allerg" in text.lower()
