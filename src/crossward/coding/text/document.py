"""A note as a list of normalized words, and what label attention says of it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

from crossward.assertion.cues.context import AnalyzedText, Assertion, Label
from crossward.coding.scored_codes import WeightedSpan
from crossward.coding.text.normalization import Word


@dataclass(frozen=True, slots=True)
class Document:
    """One note: its text with sentences and cues, and its normalized words."""

    analyzed: AnalyzedText
    words: list[Word]

    def stretch(self, first: int, last: int, weight: float = 1.0) -> WeightedSpan:
        """Return the span from word `first` to word `last`, inclusive."""
        return WeightedSpan(self.words[first].start, self.words[last].end, weight)

    def assertion(self, first: int, last: int) -> Assertion:
        """Return how the note asserts the words from `first` to `last`.

        If they cross a clause break and the last word is denied, as in "aorta without stenosis", that denial counts.
        """
        opening, closing = self.words[first], self.words[last]
        if (
            opening.clause != closing.clause
            and (of_last_word := self.analyzed.assertion(closing.start, closing.end)).label == Label.NO
        ):
            return of_last_word
        return self.analyzed.assertion(opening.start, closing.end)


class AttentionScore(NamedTuple):
    """Label attention's output for one code in one note."""

    logit: float
    peak: float
    """The highest gated cosine between a word and the code's vector."""
    label_peak: float
    """The same for the code's label embedding, without its learned offset."""
    weights: list[float]
    """The attention weights of the top words, highest first. `spans` has their offsets."""
    spans: list[list[int]]


ScoreCodes = Callable[[Collection[str]], dict[str, AttentionScore]]
"""A function that scores the given codes in one note by label attention, and adds its own top codes."""
