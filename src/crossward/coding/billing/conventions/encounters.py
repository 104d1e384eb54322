"""Status codes, organisms and body mass index (guidelines I.C.21 and I.C.1.b)."""

import re
from collections.abc import Sequence
from itertools import islice

from crossward.assertion.labels import PRESENT, Reason
from crossward.coding.billing.claim import Claim, Mention
from crossward.coding.billing.guideline_data import code_set
from crossward.coding.billing.statements import DIAGNOSTIC, Role

_LEFT_BY_AN_OPERATION = code_set("Z89 Z90 Z93-Z98")
_IN_PLACE = re.compile(
    r"\b(?:status|s/p|post|presence|present|in (?:place|situ)|absen\w+|history|h/o|hx|prior|previous|has|with|recipient"
    r"|dependent|amputee|old|existing|indwelling|his|her|(?:19|20)\d\d)\b",
    re.IGNORECASE,
)
_RISKS = code_set("Z20 Z77 Z88 Z91.0 Z91.8 Z01.81 Z05 Z11-Z13 Z23")
"""Codes whose own names speak of what may happen, such as an allergy or an exposure."""
_ORGANISMS = code_set("B95-B97")
_NOT_AN_INFECTION = code_set("B95-B97 Z V W X Y")
_BMI = re.compile(
    r"\b(?:BMI|body mass index)\b(?: of| is| was|:| ?=)? ?(\d\d(?:\.\d+)?)(?!\d| ?(?:th|st|nd|rd|%))", re.I
)
_NIHSS = re.compile(r"\b(?:NIHSS|NIH stroke scale)(?: score)?(?: of| is| was|:| ?=)? ?([0-3]?\d)\b", re.IGNORECASE)
_WEIGHT = code_set("E40-E46 E66 R63.4 R63.6 R64 E88.A F50.0")
_BMI_CODES = ((70, "45"), (60, "44"), (50, "43"), (45, "42"), (40, "41"))


def rule_on_statuses(claim: Claim, mentions: Sequence[Mention]) -> None:
    """An operation gives a status code only if it was done earlier. A listed risk is a status too."""
    done_now = {mention.code for mention in mentions if mention.statement.role == Role.PROCEDURE}
    for mention in mentions:
        statement = mention.statement
        if (
            mention.code in _RISKS
            and mention.assertion.reason in (Reason.HYPOTHETICAL, Reason.UNCERTAIN)
            and _is_listed(mention)
        ):
            mention.assertion = PRESENT
        elif mention.code in _LEFT_BY_AN_OPERATION and statement.role != Role.PAST:
            is_listed = len(claim.statements) == 1 and not statement.is_prose
            is_past = mention.assertion.reason == Reason.HISTORICAL or _IN_PLACE.search(claim.text_of(statement))
            if mention.code in done_now or not (is_past or is_listed):
                mention.withhold("not_reported", "The operation is planned, or part of this encounter (I.C.21.c.3).")


def _is_listed(mention: Mention) -> bool:
    return mention.statement.role in DIAGNOSTIC | {Role.COMPLAINT} and not mention.statement.is_prose


def apply_encounter_guidelines(claim: Claim) -> None:
    """Keep an organism only beside its infection, and add the body mass index to a diagnosis of weight."""
    for organism in claim.reported(_ORGANISMS):
        if all(diagnosis.code in _NOT_AN_INFECTION for diagnosis in claim.reported()):
            claim.withhold(organism, "not_reported", "An organism is coded only with its infection (I.C.1.b).")
    for found, mention in islice(claim.search(_NIHSS), 1) if claim.reported("I63") else ():
        claim.add(f"R29.7{int(found[1]):02}", [mention], "The first NIHSS score goes with an infarction (I.C.18.i).")
    add_body_mass_index(claim)


def add_body_mass_index(claim: Claim) -> None:
    """Add an adult's body mass index to a diagnosis of weight."""
    is_adult = claim.encounter.age is None or claim.encounter.age >= 20
    if is_adult and not claim.reported("O") and (weights := claim.reported(_WEIGHT)):
        for found, mention in claim.search(_BMI):
            index = float(found[1])
            ending = next(
                (code for least, code in _BMI_CODES if index >= least), str(int(index)) if index >= 20 else "1"
            )
            added = claim.add(f"Z68.{ending}", [mention], f"A BMI of {found[1]} goes with {weights[0].code} (I.B.14).")
            added.probability = weights[0].probability
            break
