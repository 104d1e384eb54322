"""Seventh characters. The rules are in `data/guidelines/seventh-characters.toml`."""

import re

from crossward.coding.billing.claim import Claim
from crossward.coding.billing.guideline_data import load
from crossward.coding.billing.statements import Role
from crossward.coding.results import Check

_ROWS = [
    (re.compile(words, re.IGNORECASE), re.compile(meaning)) for words, meaning in load("seventh-characters")["rows"]
]
_FOLLOW_UP = re.compile(
    r"\b(?:follow[- ]?up|f/u|recheck|post-?op\w*|status post|s/p)\b(?! (?:a )?(?:fall|mv[ac]|motor))", re.I
)
_STATED = re.compile(r"\binitial\b", re.IGNORECASE)


def add_seventh_characters(claim: Claim, *, assume: bool = True) -> None:
    """Complete each code that takes a seventh character, from its best statement or, with `assume`, by default."""
    system = claim.release.system
    complaints = (claim.text_of(statement) for statement in claim.statements if statement.role == Role.COMPLAINT)
    is_follow_up = any(map(_FOLLOW_UP.search, complaints)) and not claim.encounter.is_inpatient
    reason = " Follow-up." * (is_follow_up and all(statement.role != Role.PROCEDURE for statement in claim.statements))
    for diagnosis in list(claim.diagnoses):
        completions, entry = system.completions(diagnosis.code), system.entry(diagnosis.code)
        if not entry or not completions or diagnosis.code in completions:
            continue
        text = claim.text_of(diagnosis.mentions[0].statement) if diagnosis.mentions else ""
        text += reason if diagnosis.code[0] == "S" else ""
        code, meaning, is_default = next(
            (code, meaning, not words.pattern)
            for words, wanted in _ROWS
            for code, (_, meaning) in zip(completions, entry.seventh_characters, strict=True)
            if wanted.search(meaning) and words.search(text)
        )
        if is_default and not _STATED.search(text):
            if not assume and not claim.reported(code):
                continue
            diagnosis.checks.append(
                Check("assumed", f"The note does not give the seventh character: {meaning} is assumed.")
            )
        claim.recode(diagnosis, code, f"The seventh character is {code[-1]}, {meaning} (I.A.5).")
