"""Making a matched code more specific, with only the detail that the note states."""

import re
from collections.abc import Iterator
from functools import lru_cache

from crossward.coding.terms.index import TermIndex
from crossward.coding.terms.terms import TermFlag
from crossward.coding.text.document import Document
from crossward.coding.text.normalization import Normalizer
from crossward.icd.system import CodeSystem

_MAX_MEANING_LENGTH = 120
# In "DVT of the left leg", the laterality after the preposition belongs to the diagnosis.
_SITE_PREPOSITION = re.compile(r"\s+(?:of|in|on)\s", re.IGNORECASE)


class SpecificityResolver:
    """Turns the code that a term names into a billable one: unspecified child, laterality, seventh character."""

    def __init__(self, system: CodeSystem, normalizer: Normalizer, index: TermIndex) -> None:
        self._system, self._sides, self._description = system, normalizer.sides, index.description
        self.default = lru_cache(1 << 16)(self._default)
        self._by_laterality = lru_cache(1 << 16)(self._children_by_laterality)

    def complete(self, code: str, document: Document, first: int, last: int) -> str:
        """Return the most specific code for the document's words from `first` to `last`.

        The code stays incomplete if the note lacks a detail for which ICD has no "unspecified" code.
        """
        code = self.default(code)
        by_laterality = self._by_laterality(
            code if code in self._system.children else self._system.entries[code].parent
        )
        lacks_laterality = by_laterality and (code in self._system.children or by_laterality.get(None) == code)
        if lacks_laterality and len(stated := self._laterality_near(document, first, last)) == 1:
            code = by_laterality.get(stated.pop(), code)
        return self._with_seventh_character(self.default(code), document, document.words[last].end)

    def _default(self, code: str) -> str:
        """Return the billable descendant that adds no detail, or the code itself if every descendant adds some."""
        children = self._system.children
        parent_flags, parent_stems = self._description(code)

        def unspecified_below(parent: str) -> Iterator[str]:
            for child in reversed(children.get(parent, [])):
                flags, stems = self._description(child)
                vague = flags & (TermFlag.UNSPECIFIED | TermFlag.WITHOUT) and not flags & TermFlag.OTHER & ~parent_flags
                if (vague and set(stems) <= set(parent_stems)) or self._by_laterality(parent).get(None) == child:
                    yield from unspecified_below(child) if child in children else [child]

        return next(unspecified_below(code), code)

    def _children_by_laterality(self, parent: str | None) -> dict[str | None, str]:
        """Return the children by laterality (`None` for unspecified), or nothing if they differ in another way."""
        children = self._system.children.get(parent or "", [])
        if len(children) > len(self._sides) + 1:
            return {}
        by_laterality = {
            next(filter(self._sides.__contains__, self._description(child)[1]), None): child for child in children
        }
        return by_laterality if len(by_laterality) == len(children) and len(by_laterality.keys() - {None}) > 1 else {}

    def _laterality_near(self, document: Document, first: int, last: int) -> set[str]:
        """Return the laterality words in or next to a match, within its clauses."""
        words = document.words
        clauses = words[first].clause, words[last].clause
        ends_clause = last + 2 >= len(words) or words[last + 2].clause != clauses[1]
        follows = ends_clause or _SITE_PREPOSITION.match(document.analyzed.text, words[last].end) is not None
        nearby = words[max(first - 1, 0) : last + 1 + follows]
        return {word.stem for word in nearby if word.stem in self._sides and word.clause in clauses}

    def _with_seventh_character(self, code: str, document: Document, after: int) -> str:
        """Add a seventh character if the note spells out its meaning, as in "..., initial encounter"."""
        seventh_characters = self._system.entries[code].seventh_characters
        if not seventh_characters:
            return code
        analyzed = document.analyzed
        end = min(analyzed.sentences[analyzed.sentence_at(after - 1)][1], after + _MAX_MEANING_LENGTH)
        rest = " ".join(re.findall(r"\w+", analyzed.text[after:end].lower()))
        meanings = zip(
            (meaning.lower() for _, meaning in seventh_characters), self._system.completions(code), strict=True
        )
        return max(((meaning, full) for meaning, full in meanings if rest.startswith(meaning)), default=("", code))[1]
