"""The stages of billing, in order."""

from collections.abc import Sequence

from crossward.assertion.cues.context import AnalyzedText
from crossward.coding.billing.assertions import rule_on_assertions
from crossward.coding.billing.claim import Claim
from crossward.coding.billing.conventions.age_and_sex import apply_age_and_sex
from crossward.coding.billing.conventions.combinations import apply_combinations
from crossward.coding.billing.conventions.drugs import apply_drug_guidelines, drug_mentions
from crossward.coding.billing.conventions.encounters import (
    add_body_mass_index,
    apply_encounter_guidelines,
    rule_on_statuses,
)
from crossward.coding.billing.conventions.excludes import apply_excludes1
from crossward.coding.billing.conventions.injuries import apply_injury_guidelines
from crossward.coding.billing.conventions.neoplasms import add_primary_cancer, withhold_vague_tumors
from crossward.coding.billing.conventions.newborns import apply_newborn_guidelines
from crossward.coding.billing.conventions.perinatal import period_of
from crossward.coding.billing.conventions.pregnancy import apply_pregnancy_guidelines
from crossward.coding.billing.conventions.strokes import apply_dominance, with_sequelae
from crossward.coding.billing.encounter import GivenFacts, Period, read_encounter
from crossward.coding.billing.gathering import gather, withhold_vaguer_codes
from crossward.coding.billing.history import choose_condition_or_history
from crossward.coding.billing.mentions import find_mentions
from crossward.coding.billing.reporting import decide, decide_mentioned, score, scorer
from crossward.coding.billing.sequencing import in_billing_order
from crossward.coding.billing.seventh_characters import add_seventh_characters
from crossward.coding.billing.statements import DIAGNOSTIC, Role, find_statements
from crossward.coding.billing.successors import apply_release
from crossward.coding.billing.symptoms import withhold_integral_symptoms
from crossward.coding.billing.trained import adopt
from crossward.coding.linking.linker import Linker
from crossward.coding.results import CareSetting, Scope
from crossward.coding.scored_codes import ScoredCode
from crossward.icd.releases import Release

_INCIDENTAL = frozenset({Role.EXAMINATION, Role.TECHNIQUE, Role.INSTRUCTIONS, Role.MEDICATIONS, Role.ALLERGIES})
"""The sections from which no diagnosis is reported, if the note lists its diagnoses."""
_GUIDELINES = (
    apply_age_and_sex,
    apply_combinations,
    withhold_vaguer_codes,
    apply_dominance,
    choose_condition_or_history,
    add_primary_cancer,
    withhold_vague_tumors,
    apply_drug_guidelines,
    apply_injury_guidelines,
    withhold_integral_symptoms,
    apply_newborn_guidelines,
    apply_pregnancy_guidelines,
    apply_encounter_guidelines,
    withhold_vaguer_codes,  # again, for the codes that those guidelines add
    apply_release,
    add_seventh_characters,
    apply_excludes1,
)


class BillingCoder:
    """Codes notes in one release of ICD-10-CM as a professional coder would bill them. It needs no training."""

    def __init__(self, release: Release) -> None:
        self.release, self.linker = release, Linker(release)

    def bill(
        self,
        analyzed: AnalyzedText,
        given: GivenFacts,
        threshold: float | None = None,
        *,
        everything: bool = False,
        trained: Sequence[ScoredCode] | None = None,
    ) -> Claim:
        """The claim for a note. Its reported diagnoses are first, in billing order, and the rest follow.

        Args:
            analyzed: The cleaned note, as the cues read it.
            given: What the user or the note's row says of the encounter.
            threshold: The probability from which a diagnosis is reported. The default is the scorer's.
            everything: Also list what only the examination and other such sections mention. It is never reported.
            trained: A trained coder's codes for the note. They then decide what is reported, not the built-in scorer.
        """
        claim = self.gathered(analyzed, given)
        threshold = scorer()["threshold"] if threshold is None else threshold
        score(claim)
        if trained is None:
            decide(claim, threshold)
        else:
            adopt(claim, trained, threshold)
        for apply in _GUIDELINES:
            apply(claim)
        if everything:
            self._add_incidental(claim)
        withheld = [diagnosis for diagnosis in claim.diagnoses if diagnosis.objection]
        claim.diagnoses = in_billing_order(claim) + sorted(withheld, key=lambda diagnosis: -diagnosis.probability)
        return claim

    def mentioned(self, analyzed: AnalyzedText, given: GivenFacts, threshold: float) -> Claim:
        """Every condition that the patient has, billed or not. No seventh character is assumed."""
        claim = self.gathered(analyzed, given, Scope.MENTIONED)
        decide_mentioned(claim, threshold)
        for apply in (
            apply_age_and_sex,
            apply_combinations,
            apply_dominance,
            choose_condition_or_history,
            withhold_vague_tumors,
        ):
            apply(claim)
        add_body_mass_index(claim)
        apply_release(claim)
        add_seventh_characters(claim, assume=False)
        return claim

    def gathered(self, analyzed: AnalyzedText, given: GivenFacts, scope: Scope = Scope.BILLED) -> Claim:
        """The claim before anything is decided: every condition that the note names, with all its mentions."""
        statements = find_statements(analyzed)
        is_billed = scope == Scope.BILLED
        assumed = CareSetting.OUTPATIENT if is_billed else CareSetting.INPATIENT
        encounter = read_encounter(analyzed, statements, given, assumed)
        claim = Claim(analyzed, statements, encounter, self.release, self.linker, scope)
        claim.period = period_of(claim)
        roles = set(Role) - _unread(claim) if is_billed else set(Role)
        mentions = list(find_mentions(claim, roles, self._understood(claim)))
        mentions += list(drug_mentions(claim, mentions))
        with_sequelae(claim, mentions)
        rule_on_statuses(claim, mentions)
        rule_on_assertions(claim, mentions)
        claim.diagnoses = gather(claim, mentions)
        return claim

    def _understood(self, claim: Claim) -> list[str]:
        """The concepts that hold for every diagnosis of the note, most telling first."""
        words = [claim.period, claim.encounter.sex, Period.PREGNANCY if claim.period == Period.CHILDBIRTH else None]
        return [concept for word in words if word for concept in self.linker.lexicon.words(word)]

    def _add_incidental(self, claim: Claim) -> None:
        rest = Claim(claim.analyzed, claim.statements, claim.encounter, self.release, self.linker)
        mentions = list(find_mentions(rest, _unread(claim), []))
        rule_on_assertions(rest, mentions)
        rest.diagnoses = gather(rest, mentions)
        for diagnosis in rest.diagnoses:
            rest.withhold(diagnosis, "not_reported", "It is a finding that the provider did not address (III.B).")
        add_seventh_characters(rest)
        listed = {diagnosis.code for diagnosis in claim.diagnoses}
        claim.diagnoses += [diagnosis for diagnosis in rest.diagnoses if diagnosis.code not in listed]


def _unread(claim: Claim) -> frozenset[Role]:
    lists_diagnoses = any(statement.role in DIAGNOSTIC for statement in claim.statements)
    return _INCIDENTAL if lists_diagnoses else _INCIDENTAL - {Role.EXAMINATION, Role.TECHNIQUE}
