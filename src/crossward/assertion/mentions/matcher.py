"""Matching the names of term lists in a text, word by word, preferring the longest."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from operator import itemgetter
from pathlib import Path

from crossward.assertion.mentions.term_lists import Terms
from crossward.assertion.words import LETTERS, fold
from crossward.notes.cleaning import clean

# Group 1 is the word. A possessive or a joining hyphen is skipped. Other marks and a blank line break a name.
_NAME_WORD = re.compile(rf"({LETTERS}|\S|\n(?=[ \t]*\n))(?:(?<=\w)(?:'[sS]\b|(?<=s)')?(?P<hyphen>-(?=\n?\w))?)?")
_BARE_WORD = re.compile(rf"({LETTERS}|[^\W_])(?:'[sS]\b)?(?P<hyphen>-)?")
_CAPITALS_BEFORE = re.compile(r"[A-Z]{2} \Z")
_CAPITALS_AFTER = re.compile(r" [A-Z]{2,}\b")
_TITLE = re.compile(r"(?<![a-z+] )(?:MR|MS)\.? [A-Z]")
_FULL_STOP = re.compile(r"\.(?<=[A-Za-z]{4}\.)")
_PLAIN = {code: chr(code).lower() if chr(code).isalnum() else " " for code in range(128)}
_ORDINARY_WORDS = Path(__file__).parents[1] / "data" / "ordinary-words.txt"


@dataclass(frozen=True, slots=True)
class ListedTerm:
    """A name in a term list. An `ambiguous` one, such as "AS", is also an ordinary word and must be in capitals."""

    listed: str
    specialty: str
    ambiguous: bool


class TermMatcher:
    """Finds the names of term lists in text.

    Args:
        lists: The term lists. A name that is in two of them belongs to the first.
        punctuation: Whether punctuation between two words prevents them from matching as one name.
        max_words: If given, longer names are left out.
    """

    def __init__(self, lists: Iterable[Terms], *, punctuation: bool = True, max_words: int | None = None) -> None:
        self._word = _NAME_WORD if punctuation else _BARE_WORD
        self._names: dict[tuple[str, ...], ListedTerm | None] = {}
        ordinary = set(re.sub("#.*", "", _ORDINARY_WORDS.read_text(encoding="utf-8")).split())
        for terms in lists:
            for listed in terms.names:
                words = self._words(listed)
                if words and len(words) <= (max_words or len(words)):
                    ambiguous = listed.isupper() and listed.lower() in ordinary
                    self._names.setdefault(words, ListedTerm(listed, terms.specialty, ambiguous))
            for pseudo_term in terms.pseudo_terms:
                if len(words := self._words(pseudo_term)) > 1:
                    self._names.setdefault(words, None)
        for words, name in list(self._names.items()):
            if name and not (name.listed.isupper() and len(name.listed) < 3) and not name.ambiguous:
                self._names.setdefault((*words[:-1], _plural(words[-1])), name)
        self._prefixes = {words[:length] for words in self._names for length in range(1, len(words) + 1)}
        self._first_words = {words[0] for words in self._names}
        self._longest_words = {max(words, key=len) for words in self._names}
        has_full_stop = any("." in words[1:] and len(words[words.index(".", 1) - 1]) > 3 for words in self._names)
        self._splits_at_full_stops = punctuation and not has_full_stop and all(map(str.isalnum, self._longest_words))

    def find(self, text: str, start: int, end: int) -> Iterator[tuple[int, int, ListedTerm]]:
        """Yield (start, end, term) for each name in `text[start:end]`, in order.

        Of two names that overlap, the one with more words is kept.
        """
        if self._splits_at_full_stops and text.isascii():
            plain = text[start:end].translate(_PLAIN)
            stops = [start, *(stop.end() for stop in _FULL_STOP.finditer(text, start, end)), end]
            for first, last in pairwise(stops):  # Most sentences lack the longest word of every name.
                if not self._longest_words.isdisjoint(plain[first - start : last - start].split()):
                    yield from self._find(text, first, last)
        else:
            yield from self._find(text, start, end)

    def _find(self, text: str, start: int, end: int) -> Iterator[tuple[int, int, ListedTerm]]:
        tokens = list(self._word.finditer(text, start, end))
        words = list(map(str.lower if text.isascii() else fold, map(itemgetter(1), tokens)))
        taken: set[int] = set()
        found = []
        for first, stop in sorted(self._candidates(words), key=lambda span: span[0] - span[1]):
            if taken.isdisjoint(range(first, stop)):
                taken.update(range(first, stop))
                found.append((first, stop))
        for first, stop in sorted(found):
            name, last = self._names[tuple(words[first:stop])], tokens[stop - 1]
            span = tokens[first].start(), last.end() - bool(last["hyphen"])
            if name and (not name.ambiguous or _is_abbreviation(text, *span)):
                yield *span, name

    def _candidates(self, words: list[str]) -> Iterator[tuple[int, int]]:
        for first in [i for i, word in enumerate(words) if word in self._first_words]:
            for stop in range(first + 1, len(words) + 1):
                if (phrase := tuple(words[first:stop])) not in self._prefixes:
                    break
                if phrase in self._names:
                    yield first, stop

    def _words(self, name: str) -> tuple[str, ...]:
        return tuple(fold(token[1]) for token in self._word.finditer(clean(name).text))


def _plural(word: str) -> str:
    if word.endswith("is"):
        return word[:-2] + "es"
    if word.endswith("y"):
        return word[:-1] + "ies"
    return word + ("es" if word.endswith(("s", "x", "sh")) else "s")


def _is_abbreviation(text: str, start: int, end: int) -> bool:
    """Whether a word such as "AS" is an abbreviation here, unlike in "TAKE AS NEEDED" or "MR. Smith"."""
    amid_capitals = _CAPITALS_BEFORE.search(text, max(start - 3, 0), start) or _CAPITALS_AFTER.match(text, end)
    return text[start:end].isupper() and not amid_capitals and not _TITLE.match(text, start)
