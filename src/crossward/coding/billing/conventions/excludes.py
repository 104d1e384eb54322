"""Excludes1 notes (guideline I.A.12.a)."""

from crossward.coding.billing.claim import Claim, Diagnosis
from crossward.coding.billing.conventions.drugs import POISONINGS
from crossward.coding.billing.symptoms import SYMPTOMS
from crossward.coding.checks import exclusions


def apply_excludes1(claim: Claim) -> None:
    """Withhold the symptom, or the vaguer code, of two that may not be reported together.

    Two exact diagnoses may be unrelated, which the guideline allows. Both stay, with a check.
    """
    reported = {diagnosis.code: diagnosis for diagnosis in claim.reported()}
    for (code, excluded), note in exclusions(reported, claim.release.system).items():
        if code in POISONINGS and excluded in POISONINGS:  # Their notes are about one drug, and these are two.
            continue
        first, second = reported[code], reported[excluded]
        if "code to" in note and not second.objection:  # The note itself says which code to keep.
            claim.withhold(first, "excludes1", f"Excludes1 with {excluded}: {note}.", excluded)
        dropped, kept = sorted(
            (first, second), key=lambda diagnosis: (_exactness(claim, diagnosis), diagnosis.probability)
        )
        if not (first.objection or second.objection) and _exactness(claim, dropped) < 2:
            dropped, kept = (dropped, kept) if kept.can_replace(dropped) else (kept, dropped)
            claim.withhold(dropped, "excludes1", f"Excludes1 with {kept.code}: {note}.", kept.code)
            kept.rank = max(kept.rank, dropped.rank)


def _exactness(claim: Claim, diagnosis: Diagnosis) -> int:
    if diagnosis.code in SYMPTOMS or diagnosis.code[0] == "Z":
        return 0
    is_vague = claim.release.system.describe(diagnosis.code).endswith(", unspecified")
    return 1 if is_vague or not diagnosis.is_stated else 2
