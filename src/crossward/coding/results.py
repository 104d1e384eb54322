"""What a coder gives for a note."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any


class CareSetting(StrEnum):
    """The guidelines code an uncertain diagnosis for an inpatient, and only its symptoms for an outpatient."""

    INPATIENT = "inpatient"
    OUTPATIENT = "outpatient"


@dataclass(frozen=True, slots=True)
class Evidence:
    """Words that support a code. Offsets count code points in the note as it was given."""

    start: int
    end: int
    text: str
    weight: float = 1.0
    """Against the code's strongest evidence, which comes first."""
    note: str | None = None
    """Which note of a record the words are in."""


@dataclass(frozen=True, slots=True)
class Check:
    """Something for a person to look at before accepting a code."""

    kind: str
    message: str
    other: str | None = None
    """The assigned code that it conflicts with, or that belongs before it."""

    @property
    def is_reminder(self) -> bool:
        """Whether it only repeats a note of the code system that may not apply, and finds nothing wrong."""
        return self.kind in ("code_first", "use_additional") and self.other is None


@dataclass(frozen=True, slots=True)
class Suggestion:
    code: str
    description: str
    probability: float
    assigned: bool
    billable: bool
    assertion: str
    checks: tuple[Check, ...]
    evidence: tuple[Evidence, ...]


@dataclass(frozen=True, slots=True)
class CodedNote:
    id: str
    codes: tuple[Suggestion, ...]
    code_system: str

    @property
    def assigned(self) -> list[str]:
        return [suggestion.code for suggestion in self.codes if suggestion.assigned]

    def to_data(self) -> dict[str, Any]:
        """As `crossward code` writes it in JSON Lines."""
        return asdict(self, dict_factory=_without_gaps)


def _without_gaps(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: list(value) if isinstance(value, tuple) else value for name, value in fields if value is not None}
