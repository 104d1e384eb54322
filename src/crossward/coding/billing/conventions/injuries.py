"""Injuries and their external causes (guidelines I.C.19 and I.C.20)."""

import re

from crossward.coding.billing.claim import Claim, Diagnosis
from crossward.coding.billing.guideline_data import code_set
from crossward.coding.billing.statements import DIAGNOSTIC

EXTERNAL_CAUSES = code_set("V W X Y")
_CONSCIOUSNESS = re.compile(r"conscious|\bLOC\b", re.IGNORECASE)
_INJURIES = code_set("S T07-T34")


def apply_injury_guidelines(claim: Claim) -> None:
    """Keep the most exact of each site's injuries, and one external cause where the note tells how they came about."""
    for injury in claim.reported("S06") if not _CONSCIOUSNESS.search(claim.text) else ():
        if injury.code.endswith("0") and claim.release.system.entry(code := injury.code[:-1] + "A"):
            claim.recode(injury, code, f"The note does not say whether consciousness was lost, which is {code}.")
    injuries = claim.reported(_INJURIES)
    for injury in injuries:
        code = injury.code
        is_vague = code.startswith(("T07", "T14.8", "T14.90")) or (code[2:5] == "9.9" and code[0] == "S")
        for other in injuries:
            is_near = code[0] == "T" or not injury.is_stated or code[:2] == other.code[:2]
            if is_vague and is_near and other is not injury and other.objection is None:
                claim.withhold(injury, "linked", f"{other.code} says what the injury is (I.C.19.b).", other.code)
                other.rank = max(other.rank, injury.rank)
    causes = sorted(
        claim.affirmed(EXTERNAL_CAUSES), key=lambda cause: ("unspecified" in _title(claim, cause), -cause.probability)
    )
    is_told = bool(injuries) and any(statement.role not in DIAGNOSTIC for statement in claim.statements)
    for cause in causes:
        if is_told and cause is causes[0]:
            claim.add(cause.code, [cause], f"It is how {injuries[0].code} came about (I.C.20.a).")
        elif is_told or len(claim.reported(EXTERNAL_CAUSES)) < len(claim.reported()):
            claim.withhold(cause, "not_reported", "An external cause is reported with an injury's story (I.C.20).")


def _title(claim: Claim, diagnosis: Diagnosis) -> str:
    return claim.release.system.describe(diagnosis.code).lower()
