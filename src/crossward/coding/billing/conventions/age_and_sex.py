"""Codes that depend on the patient's age or sex."""

from crossward.coding.billing.claim import Claim
from crossward.coding.billing.encounter import Sex
from crossward.coding.billing.guideline_data import CodeTable, code_set
from crossward.coding.results import Check

_ONLY_FOR = {
    Sex.FEMALE: code_set("O C51-C58 D06 D25-D28 D39 E28 N70-N98 Q50-Q52 R87 Z01.4 Z12.4 Z32-Z37 Z39 Z3A Z90.71 Z90.72"),
    Sex.MALE: code_set("C60-C63 D29 D40 E29 N40-N53 Q53-Q55 R86 R97.2 Z12.5 Z85.46 Z85.47"),
}
_AGES = CodeTable(
    {"O Z34 Z37 Z39 Z3A": (9, 64), "P Z38 Z05 Z00.11": (0, 1), "Z00.12 R62.5": (0, 18), "Z00.0 R62.7": (15, 124)}
)
"""The ages at which a code is usual, in years."""
_FOR_A_CHILD = CodeTable({"Z00.00": "Z00.129", "Z00.01": "Z00.121", "R62.7": "R62.51", "J40": "J20.9"})
_FOR_AN_ADULT = CodeTable({"Z00.129": "Z00.00", "Z00.121": "Z00.01", "R62.51": "R62.7"})
_WELL_CHILD = code_set("Z00.11 Z00.12")


def apply_age_and_sex(claim: Claim) -> None:
    """Choose between a child's code and an adult's, and put a check on each code that is odd for this patient."""
    age, sex = claim.encounter.age, claim.encounter.sex
    if age is not None:
        for diagnosis in claim.reported():
            code = (_FOR_A_CHILD if age < 15 else _FOR_AN_ADULT).get(diagnosis.code) if not 15 <= age < 18 else None
            if claim.encounter.is_newborn and (code or diagnosis.code) in _WELL_CHILD:
                code = "Z00.110" if age * 365 < 7.5 else "Z00.111"
            if code:
                claim.recode(diagnosis, code, f"At the patient's age it is {code}.")
    for diagnosis in claim.reported():
        least, most = _AGES.get(diagnosis.code) or (0, 200)
        if age is not None and not least <= age < most + 1:
            diagnosis.checks.append(Check("age", f"{diagnosis.code} is unusual at the patient's age."))
        if sex and any(other != sex and diagnosis.code in codes for other, codes in _ONLY_FOR.items()):
            diagnosis.checks.append(Check("sex", f"{diagnosis.code} is unusual for a {sex} patient."))
