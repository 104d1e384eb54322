"""The labels and reasons that an assertion can have."""

from dataclasses import dataclass
from enum import StrEnum

from crossward.notes.cleaning import Span


class Label(StrEnum):
    """Whether the patient has, or had, the disease."""

    YES = "Yes"
    NO = "No"
    MAYBE = "Maybe"


class Reason(StrEnum):
    """Why a mention has its label. This is a finer class than `Label`."""

    PRESENT = "present"
    HISTORICAL = "historical"
    NEGATED = "negated"
    FAMILY = "family"
    HYPOTHETICAL = "hypothetical"
    UNCERTAIN = "uncertain"

    @property
    def label(self) -> Label:
        """Yes for present and historical, Maybe for uncertain, and No for the rest."""
        return _LABELS.get(self, Label.NO)


_LABELS = {Reason.PRESENT: Label.YES, Reason.HISTORICAL: Label.YES, Reason.UNCERTAIN: Label.MAYBE}


@dataclass(frozen=True, slots=True)
class Assertion:
    """Whether the patient has the disease, and the words that say so.

    Attributes:
        label: Yes, No or Maybe.
        reason: The finer class, such as negated or family.
        cue: The words that decided it, or None if no cue did.
        is_other_sense: Whether the words name no disease here, as in "Dr. Parkinson". The reason is then hypothetical.
    """

    label: Label
    reason: Reason
    cue: Span | None
    is_other_sense: bool = False


PRESENT = Assertion(Label.YES, Reason.PRESENT, None)
