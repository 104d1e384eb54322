"""The checks of a claim as a whole: valid and billable codes, Excludes1, order, and the principal diagnosis."""

from collections.abc import Iterator, Sequence

from crossward.auditing.results import BilledCode, ClaimCheck, Finding
from crossward.coding.billing.claim import Claim
from crossward.coding.checks import checks_of
from crossward.coding.note_releases import NoteRelease
from crossward.icd import instructions
from crossward.icd.releases import Releases
from crossward.icd.system import CodeStatus
from crossward.notes.dates import readings

_PRINCIPAL_MARGIN = 3.0
"""By how much, as a logit, the coder must prefer another principal diagnosis before the billed one is doubted."""


def code_checks(codes: Sequence[str], date: str, release: NoteRelease, releases: Releases) -> Iterator[ClaimCheck]:
    """Yield what the tabular list has against a claim's codes and their order.

    A code is called invalid for its date only if a release covers that date.
    """
    system = releases[release.name].system
    is_covered = bool(readings(date)) and not any(check.kind == "release" for check in release.checks)
    for code, checks in checks_of(codes, codes, system).items():
        for check in checks:
            if check.kind in ("unknown", "incomplete"):
                valid_in = [
                    other.name
                    for other in releases.describe()
                    if releases[other.name].system.status(code) == CodeStatus.BILLABLE
                ]
                if valid_in and is_covered:
                    message = f"{code} is not valid on the claim's date. It is billable in {', '.join(valid_in)}."
                    yield ClaimCheck("not_valid_on_date", message, code)
                elif not valid_in:
                    doubt = " No release covers the claim's date." if date and not is_covered else ""
                    yield ClaimCheck(check.kind, check.message + doubt, code)
            elif check.kind == "excludes1":
                if check.other in codes[codes.index(code) :]:  # once for each pair
                    yield ClaimCheck(check.kind, f"{code} has an {check.message}", code, check.other)
            elif not check.is_reminder:
                yield ClaimCheck(check.kind, check.message, code, check.other)
            elif check.kind == "code_first" and code != codes[0] and instructions.is_manifestation(code, system):
                message = f"{code} is a manifestation. Check that its disease is on the claim. {check.message}"
                yield ClaimCheck("manifestation", message, code)


def principal_checks(billed: Sequence[BilledCode], claim: Claim) -> Iterator[ClaimCheck]:
    """Yield a check if the first code is doubtful as the principal or first-listed diagnosis."""
    if not billed:
        return
    first, expected = billed[0], next(iter(claim.reported()), None)
    name = "principal" if claim.encounter.is_inpatient else "first-listed"
    other = expected.code if expected and expected.code[:3] != first.code[:3] else None
    instead = f" The note points to {other}: {claim.release.system.describe(other)}." if other else ""
    if first.finding in (Finding.UNSUPPORTED, Finding.CONTRADICTED):
        yield ClaimCheck(
            "principal", f"The {name} diagnosis, {first.code}, is {first.finding}.{instead}", first.code, other
        )
    elif (
        expected
        and other
        and (own := [d for d in claim.diagnoses if d.code[:3] == (first.documented or first.code)[:3]])
    ):
        is_passed_over = expected.rank - max(diagnosis.rank for diagnosis in own) > _PRINCIPAL_MARGIN
        is_symptom = all(d.objection and d.objection.kind == "integral" for d in own)
        if expected.is_stated and (is_passed_over or is_symptom):
            yield ClaimCheck(
                "principal", f"{first.code} is doubtful as the {name} diagnosis.{instead}", first.code, other
            )
