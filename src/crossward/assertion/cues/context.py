"""Rule-based assertion: deciding from the cues around a mention whether the patient has the disease."""

import json
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, Self

from crossward.assertion.cues.detection import language_of, name_of
from crossward.assertion.cues.files import LANGUAGES, CueData, checked, merged, read_cue_file
from crossward.assertion.cues.matcher import Sentence
from crossward.assertion.cues.scopes import Scopes, other_sense_in
from crossward.assertion.cues.sections import Section, find_lead_ins, find_sections, is_known_header
from crossward.assertion.cues.trie import CueTrie
from crossward.assertion.labels import PRESENT, Assertion, Label, Reason
from crossward.notes.sentences import split_sentences
from crossward.progress import log

__all__ = ["LANGUAGES", "AnalyzedText", "Assertion", "Cues", "Label", "Reason"]

# "No family history of gout" is negated, "mother may have gout" is family, "history of possible gout" is uncertain.
PRECEDENCE = (Reason.NEGATED, Reason.FAMILY, Reason.HYPOTHETICAL, Reason.UNCERTAIN, Reason.HISTORICAL)
_DEFAULT = "default_language"


class Cues:
    """The assertion cues of one or more languages, compiled for lookup. Get them from `Cues.load`.

    Args:
        data: The cues.
        language: If given, the language of `data`. A text in another language then gets that one's built-in cues.
    """

    def __init__(self, data: CueData, language: str | None = None) -> None:
        self._data, self._language = data, language
        self._trie = _compile(json.dumps(data))
        self._warned_of: set[str] = set()

    @classmethod
    def load(cls, *sources: str | Path) -> Self:
        """Load and merge cues.

        Args:
            sources: Built-in languages (`en`, `es`, `ru`) or paths of cue files, each extending those before it. By
                default, each text gets the built-in cues of its own language.
        """
        return cls(merged(map(read_cue_file, sources))) if sources else cls.by_language("en")

    @classmethod
    def by_language(cls, default: str) -> Self:
        """Return the built-in cues that follow each text's language, and are `default`'s if the text does not tell."""
        return cls(merged([read_cue_file(default)]), default)

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        """Rebuild cues from the result of `to_data`."""
        language = next((code for code in LANGUAGES if isinstance(data, dict) and data.get(_DEFAULT) == code), None)
        tables = {name: table for name, table in data.items() if name != _DEFAULT} if language else data
        return cls(merged([checked(tables, "The stored cues")]), language)

    def to_data(self) -> dict[str, Any]:
        """Return the cues as data that can be written as JSON."""
        return {**merged([self._data]), **({_DEFAULT: self._language} if self._language else {})}

    def read(self, text: str) -> "AnalyzedText":
        """Analyze a text, so that the assertion of any span in it can be looked up.

        Args:
            text: A text that has been through `crossward.notes.cleaning.clean`.
        """
        language = language_of(text) if self._language else None
        if language is None or language == self._language:
            return AnalyzedText(text, self._trie)
        if language in LANGUAGES:
            return AnalyzedText(text, _built_in(language))
        if language not in self._warned_of:
            self._warned_of.add(language)
            log.warning(
                "Some text seems to be in %s, which has no built-in cues, so its denials and doubts are missed. "
                "Give a cue file with --cues.",
                name_of(language),
            )
        return AnalyzedText(text, self._trie, name_of(language))

    def __reduce__(self) -> tuple[type[Self], tuple[CueData, str | None]]:
        return type(self), (self._data, self._language)


@cache
def _built_in(language: str) -> CueTrie:
    return _compile(json.dumps(merged([read_cue_file(language)])))


@lru_cache(maxsize=8)
def _compile(data: str) -> CueTrie:
    return CueTrie(json.loads(data))


class AnalyzedText:
    """A text with its sentences, sections and cue scopes.

    A sentence is scanned for cues only when a span in it is first looked up.

    Attributes:
        text: The text.
        sentences: The offsets of its sentences.
        language_without_cues: The name of the text's language if there are no cues for it, or else None.
    """

    def __init__(self, text: str, trie: CueTrie, language_without_cues: str | None = None) -> None:
        self.text, self.language_without_cues = text, language_without_cues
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
        after = self._scopes(last).after(end)
        if other_sense := other_sense_in(before) or other_sense_in(after):
            return other_sense
        modifiers = before | after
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
