"""Notes and terms as comparable words: stemmed, with shorthand spelled out and synonyms made one."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

from Stemmer import Stemmer

from crossward.notes.cleaning import HAN

_TOKEN = rf"[{HAN}]|\d+[.,]\d+|[^\W_{HAN}]+|[,;:()]"
_ACCENTS = re.compile("[\u0300-\u036f]")
_ENGLISH = Stemmer("english", 0)
# Endings of nouns and adjectives only: Snowball takes the -ит of гастрит for a verb's, but leaves it in гастрита.
_RUSSIAN_ENDING = re.compile(
    "(?<=...)(?:[оеая]м|[ое]в)?(?:и?[ыиая]ми|[ое]го|[ое]му|и?[аяыи][мх]|[ое][мв]|[аеиоуыэюяйь]{1,3})?$"
)
_FLEETING_VOWEL = re.compile("(?<=...)[ео](?=[кц]$)")  # почки, почек
_DISEASE_ENDINGS = ("itis", "ism", "isms")  # Snowball would make sinusitis a sinus, and alcoholism alcohol
_LONGEST_WORD = 60
_LATIN = str.maketrans("авсе", "abce")  # hepatitis is lettered in either alphabet

_Token = tuple[str, str, int, int]
"""(stem, word as written, start, end), with an empty stem for a break between clauses."""


class Word(NamedTuple):
    stem: str
    written: str
    start: int
    end: int
    sentence: int
    clause: int


@lru_cache(1 << 16)
def stem(word: str) -> str:
    if len(word) > _LONGEST_WORD:
        return word
    if "а" <= word[0] <= "ё":
        return _FLEETING_VOWEL.sub("", _RUSSIAN_ENDING.sub("", word.replace("ё", "е"), count=1))
    word = unaccented(word)
    return word.rstrip("s") if word.endswith(_DISEASE_ENDINGS) else str(_ENGLISH.stemWord(word))


def unaccented(word: str) -> str:
    return word if word.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFD", word))


class Normalizer:
    """The rules of `data/wording.toml`, and the names of `data/synonyms.txt`."""

    def __init__(self, data: dict[str, Any]) -> None:
        self.data = data
        self._stop = frozenset(data["stop"].split())
        self._breaks = frozenset([*data["breaks"].split(), *",;:()"])
        self._before_letters = frozenset(map(stem, data["before_letters"].split()))
        self.sides = frozenset(map(stem, data["sides"].split()))
        self._synonyms = {stem(word): meaning for word, meaning in data["synonyms"].items()}
        self._in_context = [self._stemmed(meaning) for meaning in data["in_context"].values()]
        self._token = re.compile("|".join([*(f"({pattern})" for pattern in data["in_context"]), _TOKEN]))
        self._spelled_out = lru_cache(1 << 16)(self._spell_out)
        self._same: dict[str, list[tuple[list[str], str]]] = {}
        pairs = [(phrase, key) for key, phrases in data["same"].items() for phrase in phrases]
        for phrase, key in sorted(pairs, key=lambda pair: -len(pair[0].split())):
            stems = [*map(stem, phrase.split())]
            self._same.setdefault(stems[0], []).append((stems, stem(key)))

    def __reduce__(self) -> tuple[type["Normalizer"], tuple[dict[str, Any]]]:
        return Normalizer, (self.data,)

    @staticmethod
    def shipped() -> "Normalizer":
        folder = files("crossward.coding") / "data"
        lines = (folder / "synonyms.txt").read_text("utf-8").splitlines()
        index = [line.split(" ", 1) for line in lines if not line.startswith("#")]
        names = [[code, name] for code, joined in index for name in joined.split("; ")]
        return Normalizer(tomllib.loads((folder / "wording.toml").read_text("utf-8")) | {"index": names})

    def words(self, text: str, sentences: Iterable[tuple[int, int]]) -> list[Word]:
        """The words of a cleaned text that can name a diagnosis."""
        words: list[Word] = []
        clause = 0
        for sentence, (start, end) in enumerate(sentences):
            for found, written, first, last in self._unified(self._tokens(text, start, end)):
                if found:
                    words.append(Word(found, written, first, last, sentence, clause))
                else:
                    clause += 1
            clause += 1
        return words

    def stems(self, term: str) -> list[str]:
        return [word.stem for word in self.words(term, [(0, len(term))])]

    def _tokens(self, text: str, start: int, end: int) -> list[_Token]:
        tokens: list[_Token] = []
        previous = ""
        for match in self._token.finditer(text, start, end):
            pattern = match.lastindex
            for found, written in self._in_context[pattern - 1] if pattern else self._spelled_out(match.group()):
                if previous in self._before_letters and _is_letter(written):
                    found = written.translate(_LATIN)
                if found is not None:
                    tokens.append((previous := found, written, match.start(), match.end()))
        return tokens

    def _spell_out(self, token: str) -> list[tuple[str | None, str]]:
        lower = token.lower()
        meaning = self.data["capitals"].get(token) or self.data["shorthand"].get(lower)
        return self._stemmed((meaning or self._synonyms.get(stem(lower), lower)).lower())

    def _stemmed(self, words: str) -> list[tuple[str | None, str]]:
        """Each word's stem, which is empty for a break and None for a word that carries nothing, and the word."""
        return [
            ("" if word in self._breaks else None if word in self._stop or _is_letter(word) else stem(word), word)
            for word in words.split()
        ]

    def _unified(self, tokens: list[_Token]) -> Iterator[_Token]:
        stems = [token[0] for token in tokens]
        taken = 0
        for at, token in enumerate(tokens):
            if at < taken:
                continue
            for phrase, key in self._same.get(token[0], ()):
                if stems[at : at + len(phrase)] == phrase:
                    taken = at + len(phrase)
                    token = key, token[1], token[2], tokens[taken - 1][3]
                    break
            afterthought = not token[0] and stems[at + 1 : at + 2] and stems[at + 1] in self.sides
            if not (afterthought and not any(stems[at + 2 : at + 3])):  # "knee pain, left" is one clause
                yield token


def _is_letter(word: str) -> bool:
    return len(word) == 1 and word.islower()
