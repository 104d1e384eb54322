"""What can be said of a mentioned disease."""

from dataclasses import dataclass
from enum import StrEnum

from crossward.notes.cleaning import Span


class Label(StrEnum):
    """Whether the patient has, or had, the disease."""

    YES = "Yes"
    NO = "No"
    MAYBE = "Maybe"


class Reason(StrEnum):
    """The finer ground for a label."""

    PRESENT = "present"
    HISTORICAL = "historical"
    NEGATED = "negated"
    FAMILY = "family"
    HYPOTHETICAL = "hypothetical"
    UNCERTAIN = "uncertain"

    @property
    def label(self) -> Label:
        return _LABELS.get(self, Label.NO)


_LABELS = {Reason.PRESENT: Label.YES, Reason.HISTORICAL: Label.YES, Reason.UNCERTAIN: Label.MAYBE}


@dataclass(frozen=True, slots=True)
class Assertion:
    """Whether the patient has the disease, and the words that say so."""

    label: Label
    reason: Reason
    cue: Span | None


PRESENT = Assertion(Label.YES, Reason.PRESENT, None)
