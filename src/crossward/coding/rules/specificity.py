"""From the code that a term names to a billable one, adding only what the note says."""

import re
from collections.abc import Iterator
from functools import lru_cache

from crossward.coding.terms.index import TermIndex
from crossward.coding.terms.terms import TermFlag
from crossward.coding.text.document import Document
from crossward.coding.text.normalization import Normalizer
from crossward.icd.system import CodeSystem

_LONGEST_MEANING = 120
_PLACED = re.compile(r"\s+(?:of|in|on)\s", re.IGNORECASE)  # a side after the name is its own in "DVT of the left leg"


class SpecificityResolver:
    def __init__(self, system: CodeSystem, wording: Normalizer, index: TermIndex) -> None:
        self._system, self._sides, self._description = system, wording.sides, index.description
        self.default = lru_cache(1 << 16)(self._default)
        self._by_side = lru_cache(1 << 16)(self._sides_under)

    def complete(self, code: str, document: Document, first: int, last: int) -> str:
        """The code for the words from `first` to `last`. It stays incomplete where ICD offers no unspecified one."""
        code = self.default(code)
        sided = self._by_side(code if code in self._system.children else self._system.entries[code].parent)
        lacks_side = sided and (code in self._system.children or sided.get(None) == code)
        if lacks_side and len(stated := self._sides_beside(document, first, last)) == 1:
            code = sided.get(stated.pop(), code)
        return self._with_seventh(self.default(code), document, document.words[last].end)

    def _default(self, code: str) -> str:
        """The billable code under this one that says nothing more, or the code itself where each says more."""
        children = self._system.children
        own_traits, said = self._description(code)

        def silent_below(parent: str) -> Iterator[str]:
            for child in reversed(children.get(parent, [])):
                traits, stems = self._description(child)
                vague = traits & (TermFlag.UNSPECIFIED | TermFlag.WITHOUT) and not traits & TermFlag.OTHER & ~own_traits
                if (vague and set(stems) <= set(said)) or self._by_side(parent).get(None) == child:
                    yield from silent_below(child) if child in children else [child]

        return next(silent_below(code), code)

    def _sides_under(self, parent: str | None) -> dict[str | None, str]:
        """The children by side, with None for the unspecified side, if a side is all that tells them apart."""
        children = self._system.children.get(parent or "", [])
        if len(children) > len(self._sides) + 1:
            return {}
        sides = {next(filter(self._sides.__contains__, self._description(each)[1]), None): each for each in children}
        return sides if len(sides) == len(children) and len(sides.keys() - {None}) > 1 else {}

    def _sides_beside(self, document: Document, first: int, last: int) -> set[str]:
        words = document.words
        clauses = words[first].clause, words[last].clause
        ends_clause = last + 2 >= len(words) or words[last + 2].clause != clauses[1]
        follows = ends_clause or _PLACED.match(document.reading.text, words[last].end) is not None
        nearby = words[max(first - 1, 0) : last + 1 + follows]
        return {word.stem for word in nearby if word.stem in self._sides and word.clause in clauses}

    def _with_seventh(self, code: str, document: Document, after: int) -> str:
        """A seventh character only where the note spells out its meaning, as in "..., initial encounter"."""
        sevenths = self._system.entries[code].sevenths
        if not sevenths:
            return code
        reading = document.reading
        end = min(reading.sentences[reading.sentence_at(after - 1)][1], after + _LONGEST_MEANING)
        rest = " ".join(re.findall(r"\w+", reading.text[after:end].lower()))
        meanings = zip((meaning.lower() for _, meaning in sevenths), self._system.completions(code), strict=True)
        return max(((meaning, full) for meaning, full in meanings if rest.startswith(meaning)), default=("", code))[1]
