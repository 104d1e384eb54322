"""The `Diagnosis` record that the FHIR and OMOP writers take, built from a model's or a reviewer's output."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from crossward.assertion.labels import Label, Reason
from crossward.coding.results import CodedNote, Suggestion
from crossward.exports.origins import Origin
from crossward.icd.instructions import is_family_history
from crossward.notes.cleaning import Span
from crossward.notes.reading import Note, key_of

_CONTEXT_LENGTH = 250
_DENIALS = {reason.value: reason for reason in Reason if reason.label is Label.NO} | {"ruled_out": Reason.NEGATED}


@dataclass(frozen=True, slots=True)
class Quote:
    """A span of a note, with the text before and after it.

    `note` is the note's id. `start` is the span's offset in the note, or None if only a sentence was given.
    """

    note: str
    start: int | None
    words: str = field(repr=False)
    before: str = field(repr=False)
    after: str = field(repr=False)

    @staticmethod
    def of(note: Note, start: int, end: int) -> "Quote":
        """Return the quote of `note.text[start:end]`.

        In a grouped record, the id, offset and context are those of the one note that contains the span.
        """
        part, span = note.part(Span(start, end, note.text[start:end]))
        limit = min((offset for _, offset in note.parts if offset > start), default=len(note.text))
        before, after = (
            note.text[start - min(span.start, _CONTEXT_LENGTH) : start],
            note.text[end : min(end + _CONTEXT_LENGTH, limit)],
        )
        return Quote(part or note.id, span.start, span.text, before, after)


@dataclass(frozen=True, slots=True)
class Coding:
    """A code with the name and ICD version of its code system, and whether it is a whole code of that system."""

    code: str
    system: str
    icd_version: int | None
    billable: bool = True


@dataclass(frozen=True, slots=True)
class ReviewInfo:
    """Who reviewed a diagnosis, when (in ISO 8601), and what they recorded about it."""

    reviewer: str
    at: str
    rank: int | None = None
    principal: bool = False
    present_on_admission: str = ""
    queried: bool = False
    label_only: bool = False
    """Whether the reviewer gave only Yes, No or Maybe, so that the diagnosis's `reason` stands for its label alone."""


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """A disease found in a note, with its assertion, its evidence, and any code or review."""

    origin: Origin
    name: str
    reason: Reason
    quotes: tuple[Quote, ...]
    model: str
    source: str = field(repr=False)
    """The text that it was found in, which keeps apart two notes with one id."""
    coding: Coding | None = None
    probability: float | None = None
    review: ReviewInfo | None = None

    @property
    def is_the_patients(self) -> bool:
        """Whether the patient has it. A relative's disease counts only if its code is a family-history code."""
        if self.reason is Reason.FAMILY and self.coding:
            return is_family_history(self.coding.code, self.coding.icd_version)
        return self.reason.label is not Label.NO


def coded_diagnoses(
    note: Note, coded: CodedNote, origin: Origin, model: str, icd_version: int | None
) -> Iterator[Diagnosis]:
    """Yield an unreviewed diagnosis for each code assigned to a note."""
    for suggestion in coded.codes:
        if suggestion.assigned:
            spans = ((note.part_offset(span.note, span.start, span.text), span) for span in suggestion.evidence)
            quotes = tuple(Quote.of(note, offset + span.start, offset + span.end) for offset, span in spans)
            coding = Coding(suggestion.code, coded.code_system, icd_version, suggestion.billable)
            name = suggestion.description or suggestion.code
            yield Diagnosis(
                origin, name, reason_of(suggestion), quotes, model, note.text, coding, suggestion.probability
            )


def mentioned_diagnosis(
    row: Mapping[str, Any], origin: Origin, model: str, review: ReviewInfo | None = None
) -> Diagnosis:
    """Return the diagnosis of one mention.

    The row needs `text`, `start`, `end` and `reason`, and may have the other columns that `mentions` writes.
    """
    text, start, end = row["text"], row["start"], row["end"]
    in_note = key_of(str(row.get("note_start", "")))
    before, after = text[max(start - _CONTEXT_LENGTH, 0) : start], text[end : end + _CONTEXT_LENGTH]
    quote = Quote(
        origin.note, int(in_note) if re.fullmatch("[0-9]+", in_note) else None, text[start:end], before, after
    )
    reason = Reason(row["reason"])
    probability = row.get(f"p_{reason.label.lower()}")
    name = row.get("name") or quote.words
    return Diagnosis(
        origin, name, reason, (quote,), model, f"{in_note} {start} {end} {text}", None, probability, review
    )


def reason_of(suggestion: Suggestion) -> Reason:
    """Return a suggestion's assertion.

    If a trained coder assigned the code although the note denies it, the reason comes from the check that says so.
    """
    denials = (_DENIALS[check.kind] for check in suggestion.checks if check.kind in _DENIALS)
    return next(denials, Reason(suggestion.assertion))
