"""The built-in coder for ICD-10-CM, as `Coder` uses it: from a note to its scored codes."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from crossward.assertion.cues.context import Cues
from crossward.coding.billing.claim import Claim, Diagnosis
from crossward.coding.billing.coder import BillingCoder
from crossward.coding.billing.encounter import GivenFacts
from crossward.coding.billing.narrative import add_loose_matches, is_narrative
from crossward.coding.billing.reporting import scorer
from crossward.coding.billing.statements import DIAGNOSTIC
from crossward.coding.results import Check, Scope
from crossward.coding.scored_codes import Options, Prediction, ScoredCode, WeightedSpan
from crossward.icd.releases import Releases
from crossward.icd.system import CodeSystem
from crossward.notes import dates

if TYPE_CHECKING:
    from crossward.coding.rules.coder import BuiltinCoder

_MAX_EVIDENCE = 12
_ASSUMED_SETTING = Check(
    "setting", "Nothing gives the care setting, so outpatient is assumed. Give it in a column called setting."
)


class BillingModel:
    """Codes notes by the vocabulary, the Index and the guidelines. It needs no training."""

    truncated = 0

    def __init__(self, releases: Releases, cues: Cues) -> None:
        self.releases, self.cues = releases, cues
        self.threshold: float = scorer()["threshold"]
        self.seen: Mapping[str, int] = {}
        self._coders: dict[str, BillingCoder] = {}
        self._matchers: dict[str, BuiltinCoder] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return BillingModel, (self.releases, self.cues)

    @property
    def system(self) -> CodeSystem:
        """The tabular list of today's release."""
        return self.releases[self.releases.name_on(dates.today())].system

    @property
    def coder(self) -> BillingCoder:
        """The stages of billing, for today's release."""
        return self.coder_for(self.releases.name_on(dates.today()))

    def coder_for(self, release: str) -> BillingCoder:
        """Return the stages of billing for the release of this name. Its names are prepared on first use."""
        if release not in self._coders:
            self._coders[release] = BillingCoder(self.releases[release])
        return self._coders[release]

    def predict_note(
        self, text: str, given: GivenFacts, options: Options, release: str, trained: Sequence[ScoredCode] | None = None
    ) -> Prediction:
        """The codes of one cleaned text in a release. `trained` are a trained coder's codes, to be put on the claim."""
        coder, analyzed, threshold = self.coder_for(release), self.cues.read(text), options.threshold
        if options.scope == Scope.BILLED:
            claim = coder.bill(analyzed, given, threshold, everything=bool(options.top), trained=trained)
        else:
            claim = coder.mentioned(analyzed, given, threshold)
            if any(map(is_narrative, claim.statements)):
                matcher = self._matcher_for(release)
                (matches,) = matcher.predict([text], claim.encounter.setting)
                least = threshold * matcher.threshold / self.threshold
                add_loose_matches(claim, (scored for scored in matches if scored.probability >= least))
        return prediction_of(claim, threshold, options.scope)

    def _matcher_for(self, release: str) -> "BuiltinCoder":
        from crossward.coding.rules.coder import BuiltinCoder

        if release not in self._matchers:
            self._matchers[release] = BuiltinCoder.shipped(self.releases[release].system, self.cues)
        return self._matchers[release]


def prediction_of(claim: Claim, threshold: float, scope: Scope) -> Prediction:
    """A decided claim's codes, in its order."""
    encounter = claim.encounter
    checks: tuple[Check, ...] = (_ASSUMED_SETTING,) if encounter.is_setting_assumed and scope == Scope.BILLED else ()
    if language := claim.analyzed.language_without_cues:
        checks += (Check("language", f"The note seems to be in {language}, so its denials and doubts are missed."),)
    codes = [_scored(diagnosis, threshold) for diagnosis in claim.diagnoses]
    in_billing_order = sum(not scored.withheld for scored in codes) if scope == Scope.BILLED else 0
    codes[in_billing_order:] = sorted(
        codes[in_billing_order:], key=lambda code: (code.withheld, -code.probability, code.code)
    )
    return Prediction(codes, claim.release.system, encounter.setting, checks)


def _scored(diagnosis: Diagnosis, threshold: float) -> ScoredCode:
    """The probability is that of being on the claim, so a guideline's ruling moves it past the threshold."""
    objection, probability = diagnosis.objection, diagnosis.probability
    if objection is None:
        probability = max(probability, threshold)
    elif probability >= threshold:
        probability *= threshold / 2
    weights = {mention.span: 1.0 if mention.statement.role in DIAGNOSTIC else 0.5 for mention in diagnosis.mentions}
    evidence = [WeightedSpan(*span, weight) for span, weight in weights.items()][:_MAX_EVIDENCE]
    checks = [*filter(None, [objection]), *diagnosis.checks]
    return ScoredCode(
        diagnosis.code, probability, evidence, diagnosis.reason, checks, tuple(diagnosis.route), objection is not None
    )
