"""Rule-based assertion: deciding from the cues around a mention whether the patient has the disease."""

import json
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self

from crossward.assertion.cues.files import LANGUAGES, CueData, checked, merged, read_cue_file
from crossward.assertion.cues.matcher import Sentence
from crossward.assertion.cues.scopes import Scopes
from crossward.assertion.cues.sections import Section, find_lead_ins, find_sections, is_known_header
from crossward.assertion.cues.trie import CueTrie
from crossward.assertion.labels import PRESENT, Assertion, Label, Reason
from crossward.notes.sentences import split_sentences

__all__ = ["LANGUAGES", "AnalyzedText", "Assertion", "Cues", "Label", "Reason"]

# "No family history of gout" is negated, "mother may have gout" is family, "history of possible gout" is uncertain.
PRECEDENCE = (Reason.NEGATED, Reason.FAMILY, Reason.HYPOTHETICAL, Reason.UNCERTAIN, Reason.HISTORICAL)


class Cues:
    """The assertion cues of one or more languages, compiled for lookup. Get them from `Cues.load`."""

    def __init__(self, data: CueData) -> None:
        self._data = data
        self._trie = _compile(json.dumps(data))

    @classmethod
    def load(cls, *sources: str | Path) -> Self:
        """Load and merge cues.

        Args:
            sources: Built-in languages (`en`, `es`, `ru`) or paths of cue files, each extending those before it. The
                default is English.
        """
        return cls(merged(read_cue_file(source) for source in sources or ["en"]))

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        """Rebuild cues from the result of `to_data`."""
        return cls(merged([checked(data, "The stored cues")]))

    def to_data(self) -> dict[str, Any]:
        """Return the cues as data that can be written as JSON."""
        return merged([self._data])

    def read(self, text: str) -> "AnalyzedText":
        """Analyze a text, so that the assertion of any span in it can be looked up.

        Args:
            text: A text that has been through `crossward.notes.cleaning.clean`.
        """
        return AnalyzedText(text, self._trie)

    def __reduce__(self) -> tuple[type[Self], tuple[CueData]]:
        return type(self), (self._data,)


@lru_cache(maxsize=8)
def _compile(data: str) -> CueTrie:
    return CueTrie(json.loads(data))


class AnalyzedText:
    """A text with its sentences, sections and cue scopes.

    A sentence is scanned for cues only when a span in it is first looked up.
    """

    def __init__(self, text: str, trie: CueTrie) -> None:
        self.text = text
        self.sentences = split_sentences(text, lambda line: is_known_header(line, trie))
        self._starts = [start for start, _ in self.sentences]
        self._trie = trie
        self._scanned: dict[int, Scopes] = {}

    def assertion(self, start: int, end: int) -> Assertion:
        """Return the assertion of the disease at `text[start:end]`. Cues inside the span are ignored.

        Args:
            start: The offset of the disease's first character.
            end: The offset just past its last character.
        """
        if not self.sentences:
            return PRESENT
        first = self.sentence_at(start)
        last = first if end <= self.sentences[first][1] else self.sentence_at(end - 1)
        before = self._scopes(first).before(start)
        modifiers = before | self._scopes(last).after(end)
        section = self._sections[first]
        if section and section.assertion and start >= section.body and Reason.PRESENT not in before:
            modifiers.setdefault(section.assertion.reason, section.assertion)
        return (
            next((modifiers[reason] for reason in PRECEDENCE if reason in modifiers), PRESENT) if modifiers else PRESENT
        )

    def scopes(self) -> Iterator[Scopes]:
        """Yield the cue scopes of every sentence."""
        return map(self._scopes, range(len(self.sentences)))

    def asserting_sections(self) -> Iterator[tuple[int, int, Reason]]:
        """Yield (start, end, reason) for each sentence whose section header gives it a reason."""
        for (start, end), section in zip(self.sentences, self._sections, strict=True):
            if section and section.assertion:
                yield max(start, section.body), end, section.assertion.reason

    def nearest_cues(self, start: int, end: int) -> tuple[Reason | None, Reason | None]:
        """Return the reasons of the nearest cues before and after a span in its sentence, ignoring scope."""
        return self._scopes(self.sentence_at(start)).nearest(start, end) if self.sentences else (None, None)

    def section(self, offset: int) -> str | None:
        """Return the header of the section that contains an offset, in lower case, or None."""
        section = self._sections[self.sentence_at(offset)] if self.sentences else None
        return section.name if section else None

    def sentence_at(self, offset: int) -> int:
        """Return the index of the sentence that contains an offset, or else of the sentence before it."""
        return max(bisect_right(self._starts, offset) - 1, 0)

    @cached_property
    def _sections(self) -> list[Section | None]:
        return list(find_sections(self.text, self.sentences, self._trie))

    @cached_property
    def _lead_ins(self) -> dict[int, int]:
        return find_lead_ins(self.text, self.sentences)

    def _scopes(self, sentence: int) -> Scopes:
        if sentence not in self._scanned:
            start, end = self.sentences[sentence]
            inherited = {}
            if (lead_in := self._lead_ins.get(sentence)) is not None:
                inherited = self._scopes(lead_in).before(self.sentences[lead_in][1] - 1)
            self._scanned[sentence] = Scopes(Sentence(self.text, start, end, self._trie), self._trie, inherited)
        return self._scanned[sentence]
