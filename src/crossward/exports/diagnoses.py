"""A diagnosis as both standards need it, from a coder, a classifier or a person."""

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

_AROUND = 250
_DENIALS = {reason.value: reason for reason in Reason if reason.label is Label.NO} | {"ruled_out": Reason.NEGATED}


@dataclass(frozen=True, slots=True)
class Quote:
    """Words in a note, between their neighbours. `start` is unknown if only a sentence of the note was given."""

    note: str
    start: int | None
    words: str = field(repr=False)
    before: str = field(repr=False)
    after: str = field(repr=False)

    @staticmethod
    def of(note: Note, start: int, end: int) -> "Quote":
        """Of `note.text[start:end]`. In a record it names its own note, and quotes no other."""
        part, own = note.part(Span(start, end, note.text[start:end]))
        limit = min((offset for _, offset in note.parts if offset > start), default=len(note.text))
        before, after = note.text[start - min(own.start, _AROUND) : start], note.text[end : min(end + _AROUND, limit)]
        return Quote(part or note.id, own.start, own.text, before, after)


@dataclass(frozen=True, slots=True)
class Coding:
    code: str
    system: str
    icd_version: int | None


@dataclass(frozen=True, slots=True)
class Verdict:
    """Who checked a diagnosis and when, in ISO 8601, and what they added."""

    reviewer: str
    at: str
    rank: int | None = None
    principal: bool = False
    present_on_admission: str = ""
    queried: bool = False


@dataclass(frozen=True, slots=True)
class Diagnosis:
    origin: Origin
    name: str
    reason: Reason
    quotes: tuple[Quote, ...]
    model: str
    source: str = field(repr=False)
    """The text that it was found in, which keeps apart two notes with one id."""
    coding: Coding | None = None
    probability: float | None = None
    verdict: Verdict | None = None

    @property
    def is_the_patients(self) -> bool:
        """A relative's disease is not, though the code for having such a relative is."""
        if self.reason is Reason.FAMILY and self.coding:
            return is_family_history(self.coding.code, self.coding.icd_version)
        return self.reason.label is not Label.NO


def coded_diagnoses(
    note: Note, coded: CodedNote, origin: Origin, model: str, icd_version: int | None
) -> Iterator[Diagnosis]:
    """The assigned codes of a note that nobody has reviewed."""
    offsets = dict(note.parts)
    for each in coded.codes:
        if each.assigned:
            places = ((offsets.get(words.note or "", 0), words) for words in each.evidence)
            quotes = tuple(Quote.of(note, offset + words.start, offset + words.end) for offset, words in places)
            coding = Coding(each.code, coded.code_system, icd_version)
            name = each.description or each.code
            yield Diagnosis(origin, name, reason_of(each), quotes, model, note.text, coding, each.probability)


def mentioned_diagnosis(
    row: Mapping[str, Any], origin: Origin, model: str, verdict: Verdict | None = None
) -> Diagnosis:
    """From a row with `text`, `start`, `end` and `reason`, and perhaps the other columns that `mentions` writes."""
    text, start, end = row["text"], row["start"], row["end"]
    in_note = key_of(str(row.get("note_start", "")))
    before, after = text[max(start - _AROUND, 0) : start], text[end : end + _AROUND]
    quote = Quote(
        origin.note, int(in_note) if re.fullmatch("[0-9]+", in_note) else None, text[start:end], before, after
    )
    reason = Reason(row["reason"])
    chance = row.get(f"p_{reason.label.lower()}")
    name = row.get("name") or quote.words
    return Diagnosis(origin, name, reason, (quote,), model, f"{in_note} {start} {end} {text}", None, chance, verdict)


def reason_of(suggestion: Suggestion) -> Reason:
    """A trained coder may assign a code against the note's words, and then says so in a check."""
    denials = (_DENIALS[check.kind] for check in suggestion.checks if check.kind in _DENIALS)
    return next(denials, Reason(suggestion.assertion))
