"""Whether a note is of a pregnancy, a delivery or a newborn, and the gestational age. See `perinatal.toml`."""

import re
from dataclasses import replace

from crossward.assertion.labels import PRESENT, Label, Reason
from crossward.coding.billing.claim import Claim, Mention
from crossward.coding.billing.encounter import Period, Sex
from crossward.coding.billing.guideline_data import load
from crossward.coding.billing.statements import DIAGNOSTIC, Role

_CUES = {name: re.compile(pattern, re.IGNORECASE) for name, pattern in load("perinatal")["cues"].items()}
_ANY_CUE = re.compile(
    r"pregnan|iup|trimes|gravid|partum|nat[ae]|gestat|born|baby|infant|nicu|deliver|\dw|w(?:ee)?ks|svd|prema|puerp"
)
_HEADLINES = DIAGNOSTIC | {Role.ADMITTING, Role.COMPLAINT, Role.PROCEDURE}
_OPENING = 3  # statements of a history in which it says that the patient is pregnant
_ACCOUNTS = _HEADLINES | {Role.TECHNIQUE, Role.COURSE, Role.NARRATIVE, Role.HISTORY}


def period_of(claim: Claim) -> Period | None:
    """The period that the patient is in, or None for any other patient."""
    encounter = claim.encounter
    if encounter.is_newborn:
        return Period.NEWBORN
    if not _ANY_CUE.search(claim.text.lower()):
        return None
    if encounter.age is None and (newborn := find(claim, "newborn")):
        mother = find(claim, "mother", _HEADLINES)
        if not mother or (mother[1].statement is newborn[1].statement and newborn[0].start() < mother[0].start()):
            return Period.NEWBORN
    if encounter.sex == Sex.MALE or not (encounter.age is None or 9 <= encounter.age < 60):
        return None
    is_one_line = len(claim.statements) == 1
    stated = find(claim, "pregnancy")
    is_pregnant = (stated and (stated[1].statement.role in _HEADLINES or stated[1].statement.place < _OPENING)) or (
        is_one_line and _CUES["bare_weeks"].search(claim.text) and _CUES["obstetric"].search(claim.text)
    )
    if find(claim, "delivery", _HEADLINES if not is_pregnant else _HEADLINES | {Role.COURSE, Role.NARRATIVE}):
        return Period.CHILDBIRTH
    return Period.POSTPARTUM if find(claim, "postpartum", _HEADLINES) else Period.PREGNANCY if is_pregnant else None


def gestation(claim: Claim) -> tuple[int, Mention] | None:
    """The completed weeks of gestation. A denial beside them, as in "no bleeding at 30 weeks", is not of the weeks."""
    found = claim.search(_CUES["weeks"], _ACCOUNTS, labels=tuple(Label))
    current = (pair for pair in found if pair[1].assertion.reason not in (Reason.HISTORICAL, Reason.HYPOTHETICAL))
    first = min(current, key=lambda pair: pair[1].span, default=None)
    return (int(first[0][1]), replace(first[1], assertion=PRESENT)) if first else None


def find(claim: Claim, cue: str, roles: frozenset[Role] = _ACCOUNTS) -> tuple[re.Match[str], Mention] | None:
    """The first place where the note affirms a cue of `perinatal.toml`, and not as past."""
    found = claim.search(_CUES[cue], roles)
    return next((pair for pair in found if pair[1].assertion.reason != Reason.HISTORICAL), None)
