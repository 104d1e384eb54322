"""The diseases that a note mentions, each with its sentence and its assertion."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from crossward.assertion.cues.context import AnalyzedText, Assertion, Cues
from crossward.assertion.mentions.matcher import Name, TermMatcher
from crossward.assertion.mentions.term_lists import SPECIALTIES, Terms
from crossward.notes.cleaning import Cleaned, Span, clean

if TYPE_CHECKING:
    from spacy.language import Language

_PAPER_WORDS = 6

_Found = tuple[int, int, Name, tuple[int, int]]  # a name's offsets, the name, and its sentence's offsets


@dataclass(frozen=True, slots=True)
class Mention:
    """A `disease` as it is written and its listed `name`. Every span, the cue's too, is of the note as it was given."""

    disease: Span
    name: str
    specialty: str
    sentence: Span
    section: str | None
    assertion: Assertion


class MentionFinder:
    """Finds the names of term lists, or of the three shipped specialties when none is given. It can be pickled.

    With `paper`, sentences are those of spaCy's English sentencizer, and a name is one to six words of a sentence,
    whatever punctuation lies between them.
    """

    def __init__(self, *terms: Terms | str | Path, cues: Cues | None = None, paper: bool = False) -> None:
        self.terms = tuple(each if isinstance(each, Terms) else Terms.load(each) for each in terms or SPECIALTIES)
        self.cues = cues or Cues.load()
        self.paper = paper
        self._names = TermMatcher(self.terms, punctuation=not paper, most_words=_PAPER_WORDS if paper else None)

    def find(self, note: str) -> list[Mention]:
        """A note's mentions, in order."""
        cleaned = clean(note)
        reading = self.cues.read(cleaned.text)
        sentence_span = cache(cleaned.span)  # A long sentence is copied once, however many mentions it holds.
        return [
            Mention(
                disease=cleaned.span(start, end),
                name=name.listed,
                specialty=name.specialty,
                sentence=sentence_span(*sentence),
                section=reading.section(start),
                assertion=in_original(reading.assertion(start, end), cleaned),
            )
            for start, end, name, sentence in (self._as_in_paper if self.paper else self._in_note)(reading)
        ]

    def _in_note(self, reading: AnalyzedText) -> Iterator[_Found]:
        for start, end, name in self._names.find(reading.text, 0, len(reading.text)):
            first, last = reading.sentence_at(start), reading.sentence_at(end - 1)
            if reading.sentences:
                yield start, end, name, (reading.sentences[first][0], reading.sentences[last][1])

    def _as_in_paper(self, reading: AnalyzedText) -> Iterator[_Found]:
        for sentence in _sentencizer()(reading.text).sents:
            text, start = sentence.text, sentence.start_char
            span = start + len(text) - len(text.lstrip()), start + len(text.rstrip())
            for found in self._names.find(reading.text, *span):
                yield *found, span


def in_original(assertion: Assertion, cleaned: Cleaned) -> Assertion:
    """An assertion about a cleaned text, with its cue moved to the original."""
    if assertion.cue is None:
        return assertion
    return Assertion(assertion.label, assertion.reason, cleaned.span(assertion.cue.start, assertion.cue.end))


@cache
def _sentencizer() -> "Language":
    import spacy

    english = spacy.blank("en")
    english.add_pipe("sentencizer")
    english.max_length = 2**30  # The default limit protects a parser, and there is none here.
    return english
