"""The records of a review: the items under review, and the decisions made on them."""

import json
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from crossward.assertion.labels import Label, Reason
from crossward.exports.origins import Origin
from crossward.notes.reading import Note

EvidenceSpan: TypeAlias = tuple[int, int, float]
"""(start, end, weight): offsets in the item's text, in code points, and how strongly that span supports a code."""
PresentOnAdmission: TypeAlias = Literal["", "Y", "N", "U", "W", "1"]
"""As on a claim: yes, no, not documented, clinically undetermined, or exempt."""


@dataclass(frozen=True, slots=True)
class Item:
    """One thing to review: a note to code or, if `disease` gives offsets, a mention to label.

    Attributes:
        cells: The other columns of its row.
        parts: The id and offset of each note in a grouped record.
        headings: The date and type of each of those notes.
        given: The labels that the table has for it: a note's codes, or a mention's Yes, No or Maybe.
    """

    origin: Origin
    text: str = field(repr=False)
    cells: dict[str, str] = field(default_factory=dict, repr=False)
    date: str = ""
    parts: tuple[tuple[str, int], ...] = ()
    disease: tuple[int, int] | None = None
    headings: tuple[str, ...] = ()
    given: tuple[str, ...] = ()

    @property
    def note(self) -> Note:
        """The item as a `Note`."""
        return Note(self.origin.note, self.text, self.origin.patient, self.date, fields=self.cells, parts=self.parts)


@dataclass(frozen=True, slots=True)
class CodeEntry:
    """A code in a note's list. It holds everything that an export needs, so that exporting needs no model."""

    code: str
    description: str
    assertion: Reason = Reason.PRESENT
    evidence: tuple[EvidenceSpan, ...] = ()
    probability: float | None = None
    """None for a code that a person added."""
    present_on_admission: PresentOnAdmission = ""


@dataclass(frozen=True, slots=True)
class AnnotationState:
    """The state of one item after a decision. A note has codes, and a mention a label."""

    accepted: tuple[CodeEntry, ...] = ()
    rejected: tuple[CodeEntry, ...] = ()
    principal: str | None = None
    needs_principal: bool = False
    """Whether the note has had a principal diagnosis, or was suggested one. To lack one is then a warning."""
    overrides: dict[str, str] = field(default_factory=dict)
    """The reason given for each warning that was overridden, by its kind and codes."""
    label: Label | None = None
    reason: Reason | None = None
    """None if only the label is known, as when the reviewer corrected the proposed one."""
    query: str | None = None
    """What to ask the physician. An empty string flags the item without a question."""
    finished: bool = False

    @property
    def codes(self) -> list[str]:
        """The accepted codes, in order."""
        return [entry.code for entry in self.accepted]


@dataclass(frozen=True, slots=True)
class ModelInfo:
    """The model whose suggestions the reviewer saw, and its code system."""

    model: str
    code_system: str = ""
    icd_version: int | None = None


@dataclass(frozen=True, slots=True)
class Decision:
    """One saved action: who took it, when, with which model, and the item's state afterwards."""

    version: int
    """Counts the item's decisions, from 1."""
    reviewer: str
    at: str
    source: ModelInfo
    action: str
    """The action as JSON."""
    state: AnnotationState
    undoes_to: int | None
    """The version that an undo restores: 0 for the initial state, or None if nothing is left to undo."""

    @property
    def do(self) -> str:
        """The kind of action, such as "accept" or "undo"."""
        return str(json.loads(self.action)["do"])
