"""A note's diagnoses while they are being decided on. Every stage after linking changes one `Claim`."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from crossward.assertion.cues.context import AnalyzedText
from crossward.assertion.labels import Assertion, Label, Reason
from crossward.coding.billing.encounter import Encounter, Period
from crossward.coding.billing.statements import DIAGNOSTIC, Role, Statement
from crossward.coding.linking.lexicon import Kind
from crossward.coding.linking.linker import Link, Linker, Span
from crossward.coding.results import Check, Scope
from crossward.icd.releases import Release


@dataclass(slots=True, eq=False)
class Mention:
    """One place where a note names a code."""

    code: str
    span: Span
    statement: Statement
    assertion: Assertion
    route: list[str]
    """How the words led to the code, a sentence for each step."""
    link: Link | None = None
    """None if a rule found it, and not a name."""
    objection: Check | None = None
    """Why these words cannot support a code on the claim, if they cannot."""

    def withhold(self, kind: str, message: str) -> None:
        """Keep these words from supporting a code, unless another reason already does."""
        self.objection = self.objection or Check(kind, message)


def mentions_by_statement(mentions: Iterable[Mention]) -> defaultdict[Statement, list[Mention]]:
    """The mentions of each statement."""
    grouped: defaultdict[Statement, list[Mention]] = defaultdict(list)
    for mention in mentions:
        grouped[mention.statement].append(mention)
    return grouped


@dataclass(slots=True, eq=False)
class Diagnosis:
    """A code with all its mentions, and whether it goes on the claim."""

    code: str
    mentions: list[Mention]
    route: list[str]
    probability: float = 0.0
    objection: Check | None = None
    """Why it is not reported, or None if it is."""
    checks: list[Check] = field(default_factory=list)
    rank: float = 0.0
    """How likely it is to be the principal diagnosis, as a logit."""

    @property
    def reason(self) -> Reason:
        """The firmest way in which the note states it."""
        reasons = {mention.assertion.reason for mention in self.mentions}
        return next((reason for reason in _FIRMEST_FIRST if reason in reasons), Reason.PRESENT)

    @property
    def roles(self) -> set[Role]:
        return {mention.statement.role for mention in self.mentions}

    @property
    def is_stated(self) -> bool:
        """Whether the provider lists it among the diagnoses."""
        return not DIAGNOSTIC.isdisjoint(self.roles)

    def can_replace(self, other: "Diagnosis") -> bool:
        """Whether the note supports this well enough to take the `other` off the claim."""
        return self.probability > other.probability - _MARGIN or (self.is_stated and not other.is_stated)


_MARGIN = 0.35
_FIRMEST_FIRST = (
    Reason.PRESENT,
    Reason.HISTORICAL,
    Reason.UNCERTAIN,
    Reason.FAMILY,
    Reason.HYPOTHETICAL,
    Reason.NEGATED,
)
_NOT_ABOUT_THE_PATIENT_NOW = (Role.FAMILY, Role.INSTRUCTIONS, Role.ALLERGIES, Role.DIFFERENTIAL)


@dataclass(slots=True, eq=False)
class Claim:
    """One note on its way to a list of codes."""

    analyzed: AnalyzedText
    statements: Sequence[Statement]
    encounter: Encounter
    release: Release
    linker: Linker
    scope: Scope = Scope.BILLED
    period: Period | None = None
    diagnoses: list[Diagnosis] = field(default_factory=list)

    @property
    def text(self) -> str:
        return self.analyzed.text

    def text_of(self, statement: Statement) -> str:
        return self.text[statement.start : statement.end]

    def sites_of(self, diagnosis: Diagnosis) -> set[str]:
        """The parts of the body that a diagnosis is said to be in."""
        concepts = (concept for mention in diagnosis.mentions if mention.link for concept in mention.link.described)
        return {concept for concept in concepts if self.linker.lexicon.kind(concept) == Kind.SITE}

    def reported(self, codes: Container[str] | str | None = None) -> list[Diagnosis]:
        """The diagnoses that go on the claim: all, those in a set of codes, or those that start with a `str`."""
        found = [diagnosis for diagnosis in self.diagnoses if diagnosis.objection is None]
        if isinstance(codes, str):
            return [diagnosis for diagnosis in found if diagnosis.code.startswith(codes)]
        return found if codes is None else [diagnosis for diagnosis in found if diagnosis.code in codes]

    def affirmed(self, codes: Container[str]) -> list[Diagnosis]:
        """The diagnoses in a set of codes that the patient has now, whether or not they are reported."""
        return [
            diagnosis
            for diagnosis in self.diagnoses
            if diagnosis.code in codes and any(mention.objection is None for mention in diagnosis.mentions)
        ]

    def search(
        self, pattern: re.Pattern[str], roles: Container[Role] | None = None, labels: Container[Label] = (Label.YES,)
    ) -> Iterator[tuple[re.Match[str], Mention]]:
        """Each match that the note affirms of the patient, with a mention as its evidence. Diagnoses come first."""
        if not pattern.search(self.text):
            return
        for statement in sorted(self.statements, key=lambda statement: statement.role not in DIAGNOSTIC):
            if statement.role in roles if roles else statement.role not in _NOT_ABOUT_THE_PATIENT_NOW:
                for found in pattern.finditer(self.text, statement.start, statement.end):
                    assertion = self.analyzed.assertion(*found.span())
                    if assertion.label in labels:
                        yield found, Mention("", found.span(), statement, assertion, [])

    def add(self, code: str, because: Iterable[Diagnosis | Mention], step: str) -> Diagnosis:
        """Report a code that follows from other diagnoses, or from words. `step` cites the guideline."""
        mentions: list[Mention] = []
        sources = list(because)
        for source in sources:
            if isinstance(source, Diagnosis):
                mentions += source.mentions
            else:  # Words that `search` found have no code yet.
                mentions.append(source if source.code else replace(source, code=code))
        diagnoses = [source for source in sources if isinstance(source, Diagnosis)]
        known = [diagnosis.probability for diagnosis in diagnoses if diagnosis.objection is None]
        added = Diagnosis(code, mentions, [*(diagnoses[0].route if diagnoses else ()), step], min(known, default=0.9))
        added.rank = max((diagnosis.rank for diagnosis in diagnoses), default=-9.0) - 0.01
        return self._merged(added)

    def recode(self, diagnosis: Diagnosis, code: str, step: str) -> Diagnosis:
        """Give a diagnosis another code, and join it to any that has this code already."""
        if code == diagnosis.code:
            return diagnosis
        self.diagnoses.remove(diagnosis)
        diagnosis.code, diagnosis.route = code, [*diagnosis.route, step]
        return self._merged(diagnosis)

    def withhold(self, diagnosis: Diagnosis, kind: str, message: str, other: str | None = None) -> None:
        """Take a diagnosis off the claim. It stays among the suggestions, with this reason."""
        diagnosis.objection = diagnosis.objection or Check(kind, message, other)

    def _merged(self, diagnosis: Diagnosis) -> Diagnosis:
        same = next((other for other in self.diagnoses if other.code == diagnosis.code), None)
        if same is None:
            self.diagnoses.append(diagnosis)
            return diagnosis
        if diagnosis.objection is None or same.objection is not None:
            if same.objection is not None:
                same.mentions = [mention for mention in same.mentions if mention.objection is None]
                same.objection, same.route = diagnosis.objection, diagnosis.route
            same.mentions = list(dict.fromkeys([*same.mentions, *diagnosis.mentions]))
            same.probability, same.rank = max(same.probability, diagnosis.probability), max(same.rank, diagnosis.rank)
        return same
