"""Finding listed names in a text, word by word and longest first."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from crossward.assertion.mentions.term_lists import Terms
from crossward.assertion.words import LETTERS, fold
from crossward.notes.cleaning import clean

# Group 1 is the word. A possessive and a joining hyphen are passed over; other marks and a blank line part two words.
_NAME_WORD = re.compile(rf"({LETTERS}|\S|\n(?=[ \t]*\n))(?:(?<=\w)(?:'[sS]\b|(?<=s)')?(?P<hyphen>-(?=\n?\w))?)?")
_BARE_WORD = re.compile(rf"({LETTERS}|[^\W_])(?:'[sS]\b)?(?P<hyphen>-)?")
_SHOUTING_BEFORE = re.compile(r"[A-Z]{2} \Z")
_SHOUTING_AFTER = re.compile(r" [A-Z]{2,}\b")
_TITLE = re.compile(r"(?<![a-z+] )(?:MR|MS)\.? [A-Z]")
_ORDINARY_WORDS = Path(__file__).parents[1] / "data" / "ordinary-words.txt"


@dataclass(frozen=True, slots=True)
class Name:
    """A name as it is listed. One that is `ambiguous` is an ordinary word too, unless it is set in capitals."""

    listed: str
    specialty: str
    ambiguous: bool


class TermMatcher:
    """The names of some term lists. A name in two lists belongs to the first.

    With `punctuation` false, marks between words are ignored. Names of more than `most_words` are left out.
    """

    def __init__(self, lists: Iterable[Terms], *, punctuation: bool = True, most_words: int | None = None) -> None:
        self._word = _NAME_WORD if punctuation else _BARE_WORD
        self._names: dict[tuple[str, ...], Name | None] = {}
        ordinary = set(re.sub("#.*", "", _ORDINARY_WORDS.read_text(encoding="utf-8")).split())
        for terms in lists:
            for listed in terms.names:
                words = self._words(listed)
                if words and len(words) <= (most_words or len(words)):
                    ambiguous = listed.isupper() and listed.lower() in ordinary
                    self._names.setdefault(words, Name(listed, terms.specialty, ambiguous))
            for false_name in terms.false_names:
                if len(words := self._words(false_name)) > 1:
                    self._names.setdefault(words, None)
        for words, name in list(self._names.items()):
            if name and not (name.listed.isupper() and len(name.listed) < 3) and not name.ambiguous:
                self._names.setdefault((*words[:-1], _plural(words[-1])), name)
        self._openings = {words[:length] for words in self._names for length in range(1, len(words) + 1)}

    def find(self, text: str, start: int, end: int) -> Iterator[tuple[int, int, Name]]:
        """Names in `text[start:end]`, in order. Of two that overlap, the one with more words is kept."""
        tokens = list(self._word.finditer(text, start, end))
        words = [fold(token[1]) for token in tokens]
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
        for first in [i for i, word in enumerate(words) if (word,) in self._openings]:
            for stop in range(first + 1, len(words) + 1):
                if (phrase := tuple(words[first:stop])) not in self._openings:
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
    """Whether "AS" is in capitals for its own sake, and not as in "TAKE AS NEEDED" or "MR. Smith"."""
    shouted = _SHOUTING_BEFORE.search(text, max(start - 3, 0), start) or _SHOUTING_AFTER.match(text, end)
    return text[start:end].isupper() and not shouted and not _TITLE.match(text, start)
