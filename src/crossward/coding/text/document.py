"""A note as the coders see it, and what they propose for it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from crossward.assertion.cues.context import AnalyzedText, Assertion, Label, Reason
from crossward.coding.results import Check
from crossward.coding.text.normalization import Word


class WeightedSpan(NamedTuple):
    """Offsets in a cleaned text, and how strongly the words there support a code."""

    start: int
    end: int
    weight: float = 1.0


@dataclass(frozen=True, slots=True)
class Document:
    reading: AnalyzedText
    words: list[Word]

    def stretch(self, first: int, last: int, weight: float = 1.0) -> WeightedSpan:
        """From the word at `first` to the word at `last`."""
        return WeightedSpan(self.words[first].start, self.words[last].end, weight)

    def assertion(self, first: int, last: int) -> Assertion:
        """Of the words as a whole or, in "aorta without stenosis", of the last, which a cue among them denies."""
        opening, closing = self.words[first], self.words[last]
        if (
            opening.clause != closing.clause
            and (own := self.reading.assertion(closing.start, closing.end)).label == Label.NO
        ):
            return own
        return self.reading.assertion(opening.start, closing.end)


@dataclass(slots=True)
class ScoredCode:
    code: str
    probability: float
    evidence: list[WeightedSpan] = field(default_factory=list)
    reason: Reason = Reason.PRESENT
    checks: list[Check] = field(default_factory=list)


class AttentionScore(NamedTuple):
    """What definition attention makes of one code in one note."""

    logit: float
    peak: float
    """The best word's gated cosine with the code's vector."""
    plain_peak: float
    """The same with its definition alone."""
    shares: list[float]
    """The attention on the few best words, best first."""
    spans: list[list[int]]


ScoreCodes = Callable[[Collection[str]], dict[str, AttentionScore]]
"""Attention over one note, for the codes asked about and for its own best guesses."""
