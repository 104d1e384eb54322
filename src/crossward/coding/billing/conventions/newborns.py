"""The birth admission, and prematurity (guideline I.C.16)."""

from bisect import bisect_right

from crossward.coding.billing.claim import Claim
from crossward.coding.billing.conventions.perinatal import find, gestation
from crossward.coding.billing.encounter import Period

_GRAMS = (500, 750, 1000, 1250, 1500, 1750, 2000, 2500)
_BY_WEIGHT = ("P07.01", "P07.02", "P07.03", "P07.14", "P07.15", "P07.16", "P07.17", "P07.18")
_FULL_TERM = 37


def apply_newborn_guidelines(claim: Claim) -> None:
    """Code the birth, and a preterm infant's weight and gestation. Keep chapter 16 off the mother's record."""
    period = claim.period
    if period in (Period.PREGNANCY, Period.CHILDBIRTH, Period.POSTPARTUM):
        for diagnosis in claim.reported("P") + claim.reported("Z38"):
            claim.withhold(diagnosis, "family", "It belongs on the newborn's record (I.C.16.a.1).")
    if period != Period.NEWBORN:
        return
    birth = find(claim, "birth")
    if birth and (claim.encounter.is_inpatient or len(claim.statements) == 1):
        code = f"Z38.{3 if find(claim, 'twins') else 0}{1 if find(claim, 'cesarean') else 0}"
        step = "The birth admission is coded by the place and kind of delivery (I.C.16.a.2)."
        for vague in claim.reported("Z38.2") + claim.reported("Z38.0"):
            claim.recode(vague, code, step)
        claim.add(code, [birth[1]], step)
    weeks = gestation(claim)
    if weeks and 20 <= (number := weeks[0]) < _FULL_TERM:
        code = f"P07.2{max(number - 21, 1)}" if number < 28 else f"P07.3{number - 27}"
        for vague in claim.reported("P07.2") + claim.reported("P07.3"):
            claim.recode(vague, code, f"The gestation was {number} weeks (I.C.16.e).")
        claim.add(code, [weeks[1]], f"The gestation was {number} weeks (I.C.16.e).")
    weight = find(claim, "grams") if claim.reported("P07") else None
    if weight and (band := bisect_right(_GRAMS, int(weight[0][1].replace(",", "")))) < len(_GRAMS):
        step = f"The birth weight was {weight[0][0]}, which goes before the gestation (I.C.16.e)."
        for vague in claim.reported("P07.0") + claim.reported("P07.1"):
            claim.recode(vague, _BY_WEIGHT[band], step)
        claim.add(_BY_WEIGHT[band], [weight[1]], step).rank = max(other.rank for other in claim.reported("P07")) + 0.01
