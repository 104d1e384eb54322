"""Pregnancy, childbirth and the puerperium (guideline I.C.15)."""

import re
from functools import lru_cache

from crossward.coding.billing.claim import Claim, Diagnosis
from crossward.coding.billing.conventions.perinatal import find, gestation
from crossward.coding.billing.encounter import Period
from crossward.coding.billing.guideline_data import CodeTable, code_set, load
from crossward.icd.system import CodeSystem

_COMPLICATING: CodeTable[str] = CodeTable(load("perinatal")["complicating"])
_REPLACED = code_set(load("perinatal")["replaced"]["codes"])
_ABORTIVE = code_set("O00-O08")
_UNCOMPLICATED = code_set("Z33.1 Z34 O80 O82")
_COMPLICATIONS = code_set("O -O80 -O82")
_OF_A_DELIVERY = code_set("O61-O77 O80 O82 O60.1 O60.2")
_TRIMESTERS = ("first", "second", "third")
_STAGE = re.compile(
    r",? (?:(?:complicating|in|during|of) (?:the )?)?(?:pregnancy|childbirth|puerperium)\b|,? (?:in )?\w+ trimester"
)


def apply_pregnancy_guidelines(claim: Claim) -> None:
    """Put chapter 15 before the other chapters, and add the trimester, the weeks and the outcome of delivery."""
    period = claim.period
    if period == Period.NEWBORN:
        for diagnosis in claim.reported("O"):
            claim.withhold(diagnosis, "family", "Chapter 15 is only for the mother's record (I.C.15.a.2).")
        return
    if claim.reported(_ABORTIVE) or not (period or claim.reported("O") or claim.reported("Z34")):
        return
    if period != Period.POSTPARTUM and claim.reported(_OF_A_DELIVERY):
        period = Period.CHILDBIRTH
    if period:
        _add_complicating_codes(claim)
    weeks = gestation(claim) if period != Period.POSTPARTUM else None
    if period == Period.CHILDBIRTH:
        _add_delivery(claim)
    elif period == Period.PREGNANCY and not claim.reported() and (stated := weeks or find(claim, "pregnancy")):
        claim.add("Z34.90", [stated[1]], "The pregnancy has no complication (I.C.15.b.1).")
    for routine in claim.reported(_UNCOMPLICATED) if (complications := claim.reported(_COMPLICATIONS)) else ():
        claim.withhold(routine, "linked", f"{complications[0].code} is a complication (I.C.15.b and n).")
    for false_labor in claim.reported("O47.9") if weeks else ():
        claim.recode(false_labor, "O47.1" if weeks and weeks[0] >= 37 else "O47.00", "The weeks decide its code.")
    stages = _stages(claim, period, weeks[0] if weeks else None)
    for diagnosis in claim.reported("O") + claim.reported("Z34"):
        if code := _in_stage(claim.release.system, diagnosis.code, stages):
            claim.recode(diagnosis, code, f"At this stage of the pregnancy it is {code} (I.C.15.a.3).")
    if weeks and (obstetric := claim.reported("O") + claim.reported("Z34")):
        number = weeks[0]
        code = "Z3A.01" if number < 8 else "Z3A.49" if number > 42 else f"Z3A.{number:02}"
        added = claim.add(code, [weeks[1]], f"The gestation is {number} weeks (I.C.21.c.11).")
        added.probability = max(diagnosis.probability for diagnosis in obstetric)


def _add_complicating_codes(claim: Claim) -> None:
    for disease in claim.reported():
        if code := _COMPLICATING.get(disease.code):
            claim.add(code, [disease], f"It complicates the pregnancy, so {code} goes first (I.C.15.a.1).")
            if disease.code in _REPLACED:
                claim.withhold(disease, "linked", f"{code} covers it (I.C.15.a.1).", code)


def _add_delivery(claim: Claim) -> None:
    stated = find(claim, "delivery")
    evidence: list[Diagnosis] = claim.reported(_OF_A_DELIVERY)
    because = [stated[1]] if stated else evidence[0].mentions if evidence else []
    if not because:
        return
    if not claim.reported("O"):
        code = "O82" if find(claim, "cesarean") else "O80"
        claim.add(code, because, "The delivery has no complication (I.C.15.n).")
    if stated:
        is_stillborn = bool(find(claim, "stillbirth"))
        code = f"Z37.{(2 + 2 * is_stillborn) if find(claim, 'twins') else int(is_stillborn)}"
        claim.add(code, because, "Every delivery has a code for its outcome (I.C.15.b.5).")


def _stages(claim: Claim, period: Period | None, weeks: int | None) -> tuple[str, ...]:
    """The words that a title should have, best first."""
    if period == Period.POSTPARTUM:
        return ("puerperium",)
    if weeks is not None:
        trimester = _TRIMESTERS[(weeks >= 14) + (weeks >= 28)]
    elif stated := find(claim, "trimester"):
        trimester = {"1st": "first", "2nd": "second", "3rd": "third"}.get(stated[0][1].lower(), stated[0][1].lower())
    else:
        trimester = "third" if period == Period.CHILDBIRTH else "unspecified"
    return ("childbirth",) * (period == Period.CHILDBIRTH) + (f"{trimester} trimester",)


@lru_cache(1 << 12)
def _in_stage(system: CodeSystem, code: str, stages: tuple[str, ...]) -> str | None:
    """The code of the same category whose title differs only in the stage, or None."""
    entry = system.entry(code)
    if not entry or "puerperium" in entry.description:
        return None
    condition = _STAGE.sub("", entry.description)
    same = [other for other in system.leaves(code[:3]) if _STAGE.sub("", system.describe(other)) == condition]
    return next((other for stage in stages for other in same if stage in system.describe(other)), None)
