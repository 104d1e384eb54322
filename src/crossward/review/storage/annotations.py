"""What is reviewed, and what a person has decided about it."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from crossward.assertion.labels import Label, Reason
from crossward.exports.origins import Origin
from crossward.notes.reading import Note

Place: TypeAlias = tuple[int, int, float]
"""Offsets in an item's text, in code points, and how strongly the words there support a code."""
PresentOnAdmission: TypeAlias = Literal["", "Y", "N", "U", "W", "1"]
"""As on a claim: yes, no, not documented, clinically undetermined, or exempt."""


@dataclass(frozen=True, slots=True)
class Item:
    """A note or a record to code or, with `disease`, a mention to label. `cells` are the rest of its row."""

    origin: Origin
    text: str = field(repr=False)
    cells: dict[str, str] = field(default_factory=dict, repr=False)
    date: str = ""
    parts: tuple[tuple[str, int], ...] = ()
    disease: tuple[int, int] | None = None

    @property
    def note(self) -> Note:
        return Note(self.origin.note, self.text, self.origin.patient, parts=self.parts)


@dataclass(frozen=True, slots=True)
class Line:
    """A code, with all that an export says of it, so that a decision outlives the model that suggested it."""

    code: str
    description: str
    assertion: Reason = Reason.PRESENT
    evidence: tuple[Place, ...] = ()
    probability: float | None = None
    """None for a code that a person added."""
    present_on_admission: PresentOnAdmission = ""


@dataclass(frozen=True, slots=True)
class AnnotationState:
    """The state of one item after a decision. A note has codes, and a mention a label."""

    accepted: tuple[Line, ...] = ()
    rejected: tuple[Line, ...] = ()
    principal: str | None = None
    overrides: dict[str, str] = field(default_factory=dict)
    """The reason given for each warning that was overridden, by its kind and codes."""
    label: Label | None = None
    reason: Reason | None = None
    query: str | None = None
    """What to ask the physician. An empty one is a flag without words."""
    finished: bool = False

    @property
    def codes(self) -> list[str]:
        return [line.code for line in self.accepted]


@dataclass(frozen=True, slots=True)
class Source:
    """The model whose suggestions a person saw, and the code system of the codes."""

    model: str
    code_system: str = ""
    icd_version: int | None = None


@dataclass(frozen=True, slots=True)
class Decision:
    version: int
    """Counts the item's decisions, from 1."""
    reviewer: str
    at: str
    source: Source
    action: str
    sheet: AnnotationState
    undoes_to: int | None
    """The version that undoing it brings back: 0 for the blank sheet, and None if nothing is left to undo."""
