"""Whether the patient has a mentioned disease, read from the words around it. Nothing is trained."""

import json
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self

from crossward.assertion.cues.files import LANGUAGES, CueData, checked, merged, read_cue_file
from crossward.assertion.cues.matcher import Sentence
from crossward.assertion.cues.scopes import Scopes
from crossward.assertion.cues.sections import Section, find_lead_ins, find_sections
from crossward.assertion.cues.trie import CueTrie
from crossward.assertion.labels import PRESENT, Assertion, Label, Reason
from crossward.notes.sentences import split_sentences

__all__ = ["LANGUAGES", "AnalyzedText", "Assertion", "Cues", "Label", "Reason"]

# "No family history of gout" is negated, "mother may have gout" is family, "history of possible gout" is uncertain.
PRECEDENCE = (Reason.NEGATED, Reason.FAMILY, Reason.HYPOTHETICAL, Reason.UNCERTAIN, Reason.HISTORICAL)


class Cues:
    """The cues of one or more languages."""

    def __init__(self, data: CueData) -> None:
        self._data = data
        self._lexicon = _compile(json.dumps(data))

    @classmethod
    def load(cls, *sources: str | Path) -> Self:
        """Cues from shipped languages and cue files, each extending those before it. English when none is given."""
        return cls(merged(read_cue_file(source) for source in sources or ["en"]))

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        """The cues that `to_data` gave."""
        return cls(merged([checked(data, "The stored cues")]))

    def to_data(self) -> dict[str, Any]:
        """Plain tables that JSON can hold."""
        return merged([self._data])

    def read(self, text: str) -> "AnalyzedText":
        """A reading of a text that `clean` has cleaned."""
        return AnalyzedText(text, self._lexicon)

    def __reduce__(self) -> tuple[type[Self], tuple[CueData]]:
        return type(self), (self._data,)


@lru_cache(maxsize=8)
def _compile(data: str) -> CueTrie:
    return CueTrie(json.loads(data))


class AnalyzedText:
    """One text's sentences, sections and assertions. A sentence is scanned once, when it is first asked about."""

    def __init__(self, text: str, lexicon: CueTrie) -> None:
        self.text = text
        self.sentences = split_sentences(text)
        self._starts = [start for start, _ in self.sentences]
        self._lexicon = lexicon
        self._scanned: dict[int, Scopes] = {}

    def assertion(self, start: int, end: int) -> Assertion:
        """What the text says of the disease named by `text[start:end]`. Cues inside that span say nothing of it."""
        if not self.sentences:
            return PRESENT
        first = self.sentence_at(start)
        last = first if end <= self.sentences[first][1] else self.sentence_at(end - 1)
        before = self._scopes(first).before(start)
        claims = before | self._scopes(last).after(end)
        section = self._sections[first]
        if section and section.assertion and start >= section.body and Reason.PRESENT not in before:
            claims.setdefault(section.assertion.reason, section.assertion)
        return next((claims[reason] for reason in PRECEDENCE if reason in claims), PRESENT) if claims else PRESENT

    def scopes(self) -> Iterator[Scopes]:
        """Of every sentence."""
        return map(self._scopes, range(len(self.sentences)))

    def asserting_sections(self) -> Iterator[tuple[int, int, Reason]]:
        """The (start, end) of each sentence's words under a header that says something of them, and what it says."""
        for (start, end), section in zip(self.sentences, self._sections, strict=True):
            if section and section.assertion:
                yield max(start, section.body), end, section.assertion.reason

    def nearest_cues(self, start: int, end: int) -> tuple[Reason | None, Reason | None]:
        """The reasons of the nearest cues before and after a span in its sentence, whether or not they reach it."""
        return self._scopes(self.sentence_at(start)).nearest(start, end) if self.sentences else (None, None)

    def section(self, offset: int) -> str | None:
        """The header that this offset stands under, in lower case."""
        section = self._sections[self.sentence_at(offset)] if self.sentences else None
        return section.name if section else None

    def sentence_at(self, offset: int) -> int:
        """The index in `sentences` of the one that holds this offset, or else of the one before it."""
        return max(bisect_right(self._starts, offset) - 1, 0)

    @cached_property
    def _sections(self) -> list[Section | None]:
        return list(find_sections(self.text, self.sentences, self._lexicon))

    @cached_property
    def _lead_ins(self) -> dict[int, int]:
        return find_lead_ins(self.text, self.sentences)

    def _scopes(self, sentence: int) -> Scopes:
        if sentence not in self._scanned:
            start, end = self.sentences[sentence]
            lead = {}
            if (lead_in := self._lead_ins.get(sentence)) is not None:
                lead = self._scopes(lead_in).before(self.sentences[lead_in][1] - 1)
            self._scanned[sentence] = Scopes(Sentence(self.text, start, end, self._lexicon), self._lexicon, lead)
        return self._scanned[sentence]
