"""The results of coding a note."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


class CareSetting(StrEnum):
    """Whether a note is an inpatient's or an outpatient's.

    The guidelines code an uncertain diagnosis for an inpatient, and only its symptoms for an outpatient.
    """

    INPATIENT = "inpatient"
    OUTPATIENT = "outpatient"


class Scope(StrEnum):
    """Which of a note's conditions are coded."""

    BILLED = "billed"
    """What would go on the claim: complete, billable codes, in billing order."""
    MENTIONED = "mentioned"
    """Every condition that the patient has, most probable first."""


@dataclass(frozen=True, slots=True)
class Evidence:
    """Words that support a code. Offsets count code points in the note as it was given."""

    start: int
    end: int
    text: str
    weight: float = 1.0
    """The strength relative to the code's strongest evidence, which is listed first."""
    note: str | None = None
    """If several notes were grouped into one record, the id of the note that has the words."""


@dataclass(frozen=True, slots=True)
class Check:
    """A warning or reminder that a person should look at before accepting a code."""

    kind: str
    message: str
    other: str | None = None
    """The assigned code that it conflicts with, or that belongs before it."""

    @property
    def is_reminder(self) -> bool:
        """Whether this only repeats an instruction of the code system that may not apply, and reports no problem."""
        return self.kind in ("code_first", "use_additional") and self.other is None


@dataclass(frozen=True, slots=True)
class Suggestion:
    """A code suggested for a note.

    Attributes:
        code: The code, as its code system writes it.
        description: Its title in the code system.
        probability: The model's estimate that the note has this code.
        assigned: Whether it is assigned. If not, and a guideline is the reason, the first check gives it.
        billable: Whether the code is complete enough for a claim.
        assertion: How the note states the evidence, such as "present", "negated" or "uncertain".
        checks: What to look at before accepting the code.
        evidence: The words that support the code, strongest first.
        principal: Whether it is the claim's principal or first-listed diagnosis.
        route: How the built-in coder came to it: the name matched, the modifiers read and the guidelines applied.
    """

    code: str
    description: str
    probability: float
    assigned: bool
    billable: bool
    assertion: str
    checks: tuple[Check, ...]
    evidence: tuple[Evidence, ...]
    principal: bool = False
    route: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class CodedNote:
    """The result for one note.

    Attributes:
        id: The note's id.
        codes: The assigned codes, in billing order or most probable first, and then any others that were asked for.
        code_system: The name of the code system, with the release that this note was coded in.
        setting: The care setting whose guidelines were applied.
        checks: What to look at in the note as a whole, such as a setting that was assumed.
        extracted_from: The note's format, such as "RTF", if offsets count in the text that was extracted from it.
    """

    id: str
    codes: tuple[Suggestion, ...]
    code_system: str
    setting: str | None = None
    checks: tuple[Check, ...] = ()
    extracted_from: str | None = None

    @property
    def assigned(self) -> list[str]:
        """The assigned codes, in order."""
        return [suggestion.code for suggestion in self.codes if suggestion.assigned]

    def to_data(self) -> dict[str, Any]:
        """Return the result as plain data, as `crossward code` writes it in JSON Lines."""
        return asdict(self, dict_factory=_json_fields)


class CodedNotes(list[CodedNote]):
    """The list of results that `Coder.code` returns."""

    def __init__(self, results: Iterable[CodedNote] = (), index: "pd.Index[Any] | None" = None) -> None:
        super().__init__(results)
        # Each label is kept beside its result, so that it still fits after the list is sorted or shortened in place.
        self._index, self._indexed = index, tuple(self)

    def to_frame(self) -> "pd.DataFrame":
        """Return a DataFrame with a row for each note, and the columns `id`, `assigned`, `codes` and `code_system`.

        `assigned` lists the assigned codes, and `codes` holds the `Suggestion` objects. If the input was a DataFrame
        or a Series, each row keeps its index label. A group of notes takes the label of its first row.
        """
        import pandas as pd

        position = {id(note): number for number, note in enumerate(self._indexed)}
        index = None
        if self._index is not None and all(id(note) in position for note in self):
            index = self._index.take([position[id(note)] for note in self])
        rows = [(note.id, note.assigned, note.codes, note.code_system) for note in self]
        return pd.DataFrame(rows, index=index, columns=["id", "assigned", "codes", "code_system"])


def _json_fields(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: list(value) if isinstance(value, tuple) else value for name, value in fields if value is not None}
