"""The inputs of assertion classification: a row of a table of mentions, and the instance that a model reads."""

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
    """A mention prepared for a classifier.

    Attributes:
        text: The cleaned text.
        start: The disease's start offset in `text`.
        end: The disease's end offset.
        assertion: The assertion that the cues give.
        before: The reason of the nearest preceding cue in the sentence, even if the disease is outside its scope.
        after: The same for the nearest following cue.
    """

    text: str = field(repr=False)
    start: int
    end: int
    assertion: Assertion
    before: Reason | None = None
    after: Reason | None = None

    def surroundings(self, characters: int) -> tuple[str, str, str]:
        """Return (left context, disease, right context), with at most `characters` on each side."""
        text, start, end = self.text, self.start, self.end
        return text[max(start - characters, 0) : start], text[start:end], text[end : end + characters]


@dataclass(frozen=True, slots=True)
class MentionRow:
    """A mention as the user gave it.

    Attributes:
        text: The text, before cleaning.
        start: The disease's start offset in `text`.
        end: The disease's end offset.
        section: The header of the section that the text came from, if known.
        label: The true label, if known.
        source: The id of the patient, or else of the note, if either is known.
        cells: The mention's row of its table.
        row: That row's number, counted from 1 below the header.
    """

    text: str = field(repr=False)
    start: int
    end: int
    section: str = ""
    label: Label | None = None
    source: str = field(default="", repr=False)
    cells: dict[str, str] = field(default_factory=dict, repr=False)
    row: int = field(default=0, repr=False, compare=False)

    def target(self, cues: Cues) -> Instance:
        """Clean the text, apply the cues, and return the instance for a classifier."""
        header = f"{self.section.upper()}:\n" if self.section else ""
        cleaned, analyzed = _analyze(header + self.text, cues)
        start, end = cleaned.locate(len(header) + self.start, len(header) + self.end)
        header_length = len(clean(header).text)
        assertion = in_original(analyzed.assertion(start, end), cleaned)
        return Instance(
            cleaned.text[header_length:],
            start - header_length,
            end - header_length,
            assertion,
            *analyzed.nearest_cues(start, end),
        )


@lru_cache(maxsize=1)
def _analyze(text: str, cues: Cues) -> tuple[Cleaned, AnalyzedText]:
    """Clean and analyze a text. The last result is cached, since consecutive mentions often share a long note."""
    cleaned = clean(text)
    return cleaned, cues.read(cleaned.text)
