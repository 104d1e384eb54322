"""Finding the disease mentions in a note, each with its sentence and its assertion."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from crossward.assertion.cues.context import AnalyzedText, Assertion, Cues
from crossward.assertion.mentions.matcher import ListedTerm, TermMatcher
from crossward.assertion.mentions.term_lists import SPECIALTIES, Terms
from crossward.notes.cleaning import Cleaned, Span, clean

if TYPE_CHECKING:
    from spacy.language import Language

_PAPER_MAX_WORDS = 6

_Match = tuple[int, int, ListedTerm, tuple[int, int]]  # a name's offsets, the name, and its sentence's offsets


@dataclass(frozen=True, slots=True)
class Mention:
    """A disease mentioned in a note. All offsets, including the cue's, refer to the note as it was given.

    Attributes:
        disease: The disease as the note spells it.
        name: The matching name in the term list.
        specialty: The name of that term list.
        sentence: The sentence that contains the mention.
        section: The header of its section in lower case, or None.
        assertion: Whether the patient has the disease, according to the cues.
    """

    disease: Span
    name: str
    specialty: str
    sentence: Span
    section: str | None
    assertion: Assertion


class MentionFinder:
    """Finds disease names in notes, and asserts each with the cues. It can be pickled.

    Args:
        terms: Term lists: built-in names, paths or `Terms`. The default is oncology, cardiology and pulmonology.
        cues: The cues to assert with. By default they follow each note's language.
        paper: Whether to collect mentions as the generalization paper did. Sentences then come from spaCy's English
            sentencizer, and a name is one to six words of a sentence, ignoring any punctuation between them.
    """

    def __init__(self, *terms: Terms | str | Path, cues: Cues | None = None, paper: bool = False) -> None:
        self.terms = tuple(
            source if isinstance(source, Terms) else Terms.load(source) for source in terms or SPECIALTIES
        )
        self.cues = cues or Cues.load()
        self.paper = paper
        self._matcher = TermMatcher(self.terms, punctuation=not paper, max_words=_PAPER_MAX_WORDS if paper else None)

    def find(self, note: str) -> list[Mention]:
        """Return a note's mentions, in order.

        Args:
            note: The note's text.
        """
        cleaned = clean(note)
        analyzed = self.cues.read(cleaned.text)
        sentence_span = cache(cleaned.span)  # A long sentence is copied once, however many mentions it holds.
        return [
            Mention(
                disease=cleaned.span(start, end),
                name=name.listed,
                specialty=name.specialty,
                sentence=sentence_span(*sentence),
                section=analyzed.section(start),
                assertion=in_original(assertion, cleaned),
            )
            for start, end, name, sentence in (self._as_in_paper if self.paper else self._in_note)(analyzed)
            if not (assertion := analyzed.assertion(start, end)).is_other_sense or self.paper
        ]

    def _in_note(self, analyzed: AnalyzedText) -> Iterator[_Match]:
        for start, end, name in self._matcher.find(analyzed.text, 0, len(analyzed.text)):
            first, last = analyzed.sentence_at(start), analyzed.sentence_at(end - 1)
            if analyzed.sentences:
                yield start, end, name, (analyzed.sentences[first][0], analyzed.sentences[last][1])

    def _as_in_paper(self, analyzed: AnalyzedText) -> Iterator[_Match]:
        for sentence in _sentencizer()(analyzed.text).sents:
            text, start = sentence.text, sentence.start_char
            span = start + len(text) - len(text.lstrip()), start + len(text.rstrip())
            for found in self._matcher.find(analyzed.text, *span):
                yield *found, span


def in_original(assertion: Assertion, cleaned: Cleaned) -> Assertion:
    """Return an assertion about a cleaned text, with its cue's span mapped to the original text."""
    if assertion.cue is None:
        return assertion
    return replace(assertion, cue=cleaned.span(assertion.cue.start, assertion.cue.end))


@cache
def _sentencizer() -> "Language":
    import spacy

    english = spacy.blank("en")
    english.add_pipe("sentencizer")
    english.max_length = 2**30  # The default limit protects a parser, and there is none here.
    return english
