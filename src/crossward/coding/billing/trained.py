"""Putting a trained coder's codes on a claim, so that the guidelines and the billing order apply to them."""

from collections.abc import Iterable

from crossward.assertion.labels import Assertion
from crossward.coding.billing.claim import Claim, Diagnosis, Mention
from crossward.coding.billing.statements import Role, Statement
from crossward.coding.scored_codes import ScoredCode


def adopt(claim: Claim, scored_codes: Iterable[ScoredCode], threshold: float) -> None:
    """Let a trained coder decide what is reported, in place of the built-in scorer.

    A code that the note denies stays withheld. One that is not billable gives way to the more exact code that the
    note's words lead to.
    """
    system, found = claim.release.system, list(claim.diagnoses)
    chosen: dict[Diagnosis, float] = {}
    for scored in scored_codes:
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


def mentions_of(claim: Claim, scored: ScoredCode) -> list[Mention]:
    """A mention for each span of another coder's evidence."""
    assertion = Assertion(scored.reason.label, scored.reason, None)

    def statement_at(offset: int) -> Statement:
        around = (statement for statement in claim.statements if offset < statement.end)
        return next(around, Statement(0, 0, Role.NARRATIVE, 0, 0, opens_item=False, is_prose=True))

    return [Mention(scored.code, span[:2], statement_at(span.start), assertion, []) for span in scored.evidence]
