"""What a model predicts for a note. Offsets count in the cleaned text."""

from dataclasses import dataclass, field
from typing import NamedTuple

from crossward.assertion.labels import Reason
from crossward.coding.results import CareSetting, Check, Scope
from crossward.icd.system import CodeSystem


@dataclass(frozen=True, slots=True)
class Options:
    """How notes are to be coded: the arguments of `Coder.code`, checked and with their defaults filled in."""

    setting: CareSetting | None
    scope: Scope
    top: int
    threshold: float
    min_probability: float
    """Beyond the `top` codes, a model may leave out those below this probability."""


class WeightedSpan(NamedTuple):
    """A span of a cleaned text, with a weight for how strongly it supports a code."""

    start: int
    end: int
    weight: float = 1.0


@dataclass(slots=True)
class ScoredCode:
    """A code that a model predicts for a note."""

    code: str
    probability: float
    evidence: list[WeightedSpan] = field(default_factory=list)
    reason: Reason = Reason.PRESENT
    checks: list[Check] = field(default_factory=list)
    route: tuple[str, ...] = ()
    withheld: bool = False
    """Whether it is left unassigned at any threshold. Its first check says why."""
    rank: float = 0.0
    """From a coder that learned billed codes, how likely it is to be the principal diagnosis, as a logit."""

    def is_assigned(self, threshold: float) -> bool:
        """Whether the code is assigned at this threshold."""
        return self.probability >= threshold and not self.withheld


class Prediction(NamedTuple):
    """A note's scored codes, the assigned ones first, with what they were decided under."""

    codes: list[ScoredCode]
    system: CodeSystem
    setting: CareSetting
    checks: tuple[Check, ...] = ()
    """Those that concern the whole note."""
