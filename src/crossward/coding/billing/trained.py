"""Putting a trained coder's codes on a claim, so that the guidelines and the billing order apply to them."""

from collections.abc import Iterable
from dataclasses import replace

from crossward.assertion.labels import Assertion
from crossward.coding.billing.claim import Claim, Diagnosis, Mention
from crossward.coding.billing.conventions.excludes import apply_excludes1
from crossward.coding.billing.gathering import withhold_vaguer_codes
from crossward.coding.billing.sequencing import in_billing_order
from crossward.coding.billing.statements import Role, Statement
from crossward.coding.results import Check
from crossward.coding.scored_codes import ScoredCode
from crossward.icd.system import CodeStatus


def adopt(claim: Claim, scored_codes: Iterable[ScoredCode], threshold: float) -> None:
    """Let a trained coder decide what is reported, in place of the built-in scorer.

    A code that the note denies stays withheld. One that is not billable gives way to the more exact code that the
    note's words lead to.
    """
    system, found = claim.release.system, list(claim.diagnoses)
    chosen: dict[Diagnosis, float] = {}
    for scored in scored_codes:
        if scored.withheld:
            continue
        under = (
            d for d in found if d.code.startswith(scored.code) or system.entry(d.code) == system.entry(scored.code)
        )
        diagnosis = min(under, key=lambda diagnosis: diagnosis.objection is not None, default=None)
        if diagnosis is None:
            diagnosis = Diagnosis(
                scored.code, mentions_of(claim, scored), ["The trained coder suggests it."], rank=-9.0
            )
            claim.diagnoses.append(diagnosis)
        elif len(scored.code) > len(diagnosis.code):
            diagnosis.code = scored.code
        chosen.setdefault(diagnosis, scored.probability)
    for diagnosis in claim.diagnoses:
        diagnosis.probability = chosen.get(diagnosis, 0.0)
        if diagnosis.probability < threshold or diagnosis not in chosen:
            claim.withhold(diagnosis, "not_reported", "The trained coder does not assign it.")
        elif diagnosis.code in system.children or not system.entry(diagnosis.code):
            claim.withhold(diagnosis, "not_reported", "It is not billable, and the note does not complete it (I.B.2).")


def revise(claim: Claim, scored_codes: Iterable[ScoredCode], threshold: float) -> None:
    """Replace a finished claim's codes with those of a coder that was trained on billed codes.

    That coder has weighed the built-in coder's rulings, and its combination codes and seventh characters are already
    in place. So only the rules that keep a claim valid are applied again, and then the billing order.
    """
    system, builtin = claim.release.system, {diagnosis.code: diagnosis for diagnosis in reversed(claim.diagnoses)}
    claim.diagnoses = []
    for scored in scored_codes:
        diagnosis = Diagnosis(scored.code, mentions_of(claim, scored), ["The trained coder suggests it."])
        objection = None
        if same := builtin.get(scored.code):
            diagnosis, objection = replace(same, objection=None), same.objection
        diagnosis.probability, diagnosis.rank = scored.probability, scored.rank
        claim.diagnoses.append(diagnosis)
        diagnosis.checks = [*diagnosis.checks, *(check for check in scored.checks if check.kind == "successor")]
        if scored.withheld:
            diagnosis.objection = scored.checks[0]
        elif scored.probability < threshold:
            diagnosis.objection = objection or Check("not_reported", "The trained coder does not assign it.")
        elif system.status(scored.code) != CodeStatus.BILLABLE:
            claim.withhold(diagnosis, "not_reported", "It is not billable, and the note does not complete it (I.B.2).")
        elif objection and objection.kind != "not_reported":
            diagnosis.checks.append(objection)
    withhold_vaguer_codes(claim)
    apply_excludes1(claim)
    claim.diagnoses = in_billing_order(claim) + [diagnosis for diagnosis in claim.diagnoses if diagnosis.objection]


def mentions_of(claim: Claim, scored: ScoredCode) -> list[Mention]:
    """A mention for each span of another coder's evidence."""
    assertion = Assertion(scored.reason.label, scored.reason, None)

    def statement_at(offset: int) -> Statement:
        around = (statement for statement in claim.statements if offset < statement.end)
        return next(around, Statement(0, 0, Role.NARRATIVE, 0, 0, opens_item=False, is_prose=True))

    return [Mention(scored.code, span[:2], statement_at(span.start), assertion, []) for span in scored.evidence]
