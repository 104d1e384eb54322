"""What a trained coder's codes say of a billed code."""

from collections.abc import Collection, Sequence

from crossward.assertion.labels import Label
from crossward.auditing.findings import Verdict
from crossward.auditing.results import Finding
from crossward.coding.scored_codes import ScoredCode
from crossward.icd.system import CodeSystem

_LOWER = 0.4
"""The share of the threshold for suggesting a code from which a billed one is supported."""


def second_opinion(verdict: Verdict, code: str, learned: Sequence[ScoredCode], threshold: float) -> Verdict:
    """Return the verdict, unless the built-in coder found nothing and the trained one has words for the code."""
    own = next((scored for scored in learned if scored.code == code), None)
    if (
        verdict.finding == Finding.UNSUPPORTED
        and not verdict.spans
        and own
        and own.evidence
        and _is_likely(own, threshold)
    ):
        return _supported(own)
    return verdict


def verdict_by_scores(
    code: str, scored_codes: Sequence[ScoredCode], billed: Collection[str], system: CodeSystem, threshold: float
) -> Verdict:
    """Return the verdict in a code system other than ICD-10-CM, where only the coder's own codes can tell."""
    own = next((scored for scored in scored_codes if scored.code == code), None)
    if own and _is_likely(own, threshold):
        return _supported(own)
    for other in scored_codes:
        if (
            other.is_assigned(threshold)
            and other.code not in billed
            and system.category(other.code) == system.category(code)
        ):
            reason = f"The note documents {other.code}: {system.describe(other.code)}."
            return Verdict(Finding.DIFFERS, reason, [span[:2] for span in other.evidence], other.code)
    if own and own.evidence and own.reason.label == Label.NO:
        return Verdict(
            Finding.CONTRADICTED, "The note does not give it to the patient.", [span[:2] for span in own.evidence]
        )
    return Verdict(Finding.UNSUPPORTED, "Nothing in the note was found to support it.")


def _is_likely(scored: ScoredCode, threshold: float) -> bool:
    return scored.probability >= _LOWER * threshold and scored.reason.label != Label.NO


def _supported(scored: ScoredCode) -> Verdict:
    return Verdict(Finding.SUPPORTED, "The coder finds it in the note.", [span[:2] for span in scored.evidence])
