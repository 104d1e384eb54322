"""How much a claim needs a look."""

from crossward.auditing.results import AuditedClaim, Finding

_FINDINGS = {Finding.CONTRADICTED: 4.0, Finding.UNSUPPORTED: 3.0, Finding.DIFFERS: 2.0, Finding.SUPPORTED: 0.0}
_MISSED, _CHECK, _DRG_CHANGES = 2.0, 2.0, 10.0
ASSUMPTIONS = ("setting", "release", "date")
"""The kinds of check that say what the audit assumed, and find no fault with the claim."""


def priority_of(claim: AuditedClaim) -> float:
    """Return the sum of a claim's findings. One counts double on a CC or an HCC, and triple on an MCC."""
    total = sum(_FINDINGS[code.finding] * _stakes(code.marks) for code in claim.billed)
    total += sum(_MISSED * code.probability * _stakes(code.marks) for code in claim.missed)
    total += _CHECK * sum(check.kind not in ASSUMPTIONS for check in claim.checks)
    return round(total + _DRG_CHANGES * bool(claim.drg and claim.drg.changes), 1)


def _stakes(marks: tuple[str, ...]) -> int:
    return 3 if "MCC" in marks else 2 if marks else 1
