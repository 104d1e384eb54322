"""The ways to read a query: as typed, with its shorthand spelled out, and with its words completed or corrected."""

from bisect import bisect_left
from functools import cache, cached_property
from heapq import nlargest
from itertools import takewhile
from typing import NamedTuple

from crossward.coding.linking.files import lines
from crossward.coding.linking.lexicon import Lexicon
from crossward.search.term_index import WORD, TermIndex

_MAX_READINGS = 8
_MAX_COMPLETIONS = 6


class Reading(NamedTuple):
    """A text that the user may have meant, and how likely that is, from 0 to 1."""

    text: str
    weight: float


class QueryReader:
    """Lists the readings of a query, by the words of one release's terms."""

    def __init__(self, index: TermIndex) -> None:
        self._index, self._lexicon = index, Lexicon.shipped()

    def readings(self, query: str) -> list[Reading]:
        """Return the likeliest readings of a query. The query as typed is always among them."""
        readings, copied_to = [Reading("", 1.0)], 0
        for word in WORD.finditer(query):
            between, copied_to = query[copied_to : word.start()], word.end()
            options = self._meanings(word[0], is_last=copied_to == len(query))
            extended = (
                Reading(start.text + between + text, start.weight * weight)
                for start in readings
                for text, weight in options
            )
            readings = nlargest(_MAX_READINGS, extended, key=lambda reading: reading.weight)
        whole = (Reading(text + query[copied_to:], weight) for text, weight in readings)
        return list(dict.fromkeys([Reading(query, 1.0), *whole]))

    def _meanings(self, written: str, *, is_last: bool) -> list[Reading]:
        word, standard = written.lower(), self._lexicon.words(written)
        senses = [sense for sense in _senses().get(word, ()) if self._lexicon.words(sense.text) != standard]
        meanings = [Reading(written, 1.0), *senses]
        if senses or not word.isalpha() or len(word) < 3 or not standard:
            return meanings
        if not all(part in self._index for part in standard):
            others = self._completions(word) or self._corrections(word)
            return meanings + [Reading(other, 0.95 - 0.02 * place) for place, other in enumerate(others)]
        return meanings + [Reading(other, 0.6) for other in (self._completions(word)[:3] if is_last else ())]

    def _completions(self, start: str) -> list[str]:
        """The commonest words that start so, one for each meaning."""
        words = takewhile(lambda word: word.startswith(start), self._words[bisect_left(self._words, start) :])
        by_meaning = {tuple(self._lexicon.words(start)): start}
        for word in nlargest(4 * _MAX_COMPLETIONS, words, key=self._index.spellings.__getitem__):
            by_meaning.setdefault(tuple(self._lexicon.words(word)), word)
        return list(by_meaning.values())[1 : _MAX_COMPLETIONS + 1]

    def _corrections(self, word: str) -> list[str]:
        """The nearest words, commonest first. A word may have one mistake for every four letters, and three at most."""
        from rapidfuzz import process
        from rapidfuzz.distance import OSA

        near = process.extract(word, self._words, scorer=OSA.distance, score_cutoff=min(len(word) // 4, 3), limit=10)
        nearest = (other for other, distance, _ in near if distance == near[0][1])
        return nlargest(3, nearest, key=self._index.spellings.__getitem__)

    @cached_property
    def _words(self) -> list[str]:
        return list(self._index.spellings)


@cache
def _senses() -> dict[str, list[Reading]]:
    """Every sense of each abbreviation, whatever its case. One that needs a context in a note is less likely."""
    senses: dict[str, list[Reading]] = {}
    for line in lines("words/abbreviations*.txt"):
        key, _, rest = line.partition(" = ")
        meaning, _, context = rest.partition(" ? ")
        if meaning != "-":
            is_mixed_case = key not in (key.lower(), key.upper())
            senses.setdefault(key.lower(), []).append(Reading(meaning, 0.85 if context or is_mixed_case else 0.97))
    return senses
