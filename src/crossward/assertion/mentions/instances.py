"""A mention as a classifier reads it."""

from dataclasses import dataclass, field
from functools import lru_cache

from crossward.assertion.cues.context import AnalyzedText, Cues
from crossward.assertion.labels import Assertion, Label, Reason
from crossward.assertion.mentions.finder import in_original
from crossward.notes.cleaning import Cleaned, clean

LABELS = tuple(Label)
"""The order of the classes in every array of logits or probabilities."""


@dataclass(frozen=True, slots=True)
class Instance:
    """The disease at `text[start:end]` of a cleaned text, and what the cues say of it."""

    text: str = field(repr=False)
    start: int
    end: int
    assertion: Assertion
    before: Reason | None = None
    after: Reason | None = None
    """With `before`, the reasons of the nearest cues in its sentence, whether or not their scopes reach it."""

    def surroundings(self, characters: int) -> tuple[str, str, str]:
        """The disease, between at most so many characters on each side."""
        text, start, end = self.text, self.start, self.end
        return text[max(start - characters, 0) : start], text[start:end], text[end : end + characters]


@dataclass(frozen=True, slots=True)
class MentionRow:
    """The disease at `text[start:end]` of a text as it was given, under the header `section` if it had one."""

    text: str = field(repr=False)
    start: int
    end: int
    section: str = ""
    label: Label | None = None
    source: str = field(default="", repr=False)
    """The patient it is about, or else its note, if either is known."""
    cells: dict[str, str] = field(default_factory=dict, repr=False)
    """Its row of a table."""

    def target(self, cues: Cues) -> Instance:
        header = f"{self.section.upper()}:\n" if self.section else ""
        cleaned, reading = _read(header + self.text, cues)
        start, end = cleaned.locate(len(header) + self.start, len(header) + self.end)
        skipped = len(clean(header).text)
        assertion = in_original(reading.assertion(start, end), cleaned)
        return Instance(
            cleaned.text[skipped:], start - skipped, end - skipped, assertion, *reading.nearest_cues(start, end)
        )


@lru_cache(maxsize=1)
def _read(text: str, cues: Cues) -> tuple[Cleaned, AnalyzedText]:
    """The mentions of one text come one after another, and the text may be a whole note."""
    cleaned = clean(text)
    return cleaned, cues.read(cleaned.text)
