"""Normalization of notes and terms into comparable words: stemmed, with abbreviations expanded and synonyms merged."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from importlib.metadata import version
from importlib.resources import files
from typing import Any, NamedTuple

from Stemmer import Stemmer

from crossward.coding.text.languages import names_in, spanish_inflections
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
_MAX_WORD_LENGTH = 60
_LATIN = str.maketrans("авсе", "abce")  # the letter in "hepatitis B" may be Cyrillic or Latin

_Token = tuple[str, str, int, int]
"""(stem, word as written, start, end), with an empty stem for a break between clauses."""


class Word(NamedTuple):
    """A normalized word, with its lower-case form before stemming, its offsets, and its sentence and clause numbers."""

    stem: str
    written: str
    start: int
    end: int
    sentence: int
    clause: int


@lru_cache(1 << 16)
def stem(word: str) -> str:
    """Return the stem of a lower-case English or Russian word."""
    if len(word) > _MAX_WORD_LENGTH:
        return word
    if "а" <= word[0] <= "ё":
        return _FLEETING_VOWEL.sub("", _RUSSIAN_ENDING.sub("", word.replace("ё", "е"), count=1))
    word = unaccented(word)
    return word.rstrip("s") if word.endswith(_DISEASE_ENDINGS) else str(_ENGLISH.stemWord(word))


def stemmer_version() -> str:
    """Return the installed version of PyStemmer, whose stems differ between versions."""
    return version("PyStemmer")


def unaccented(word: str) -> str:
    """Return the word without accents."""
    return word if word.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFD", word))


class Normalizer:
    """Turns text into normalized words, by the rules of `data/wording.toml`.

    Its `data` also holds the names of `data/synonyms.txt`, under "index". It may also have "local_names" for
    codes in the notes' language, and a "glossary" that puts its words into English.
    """

    def __init__(self, data: dict[str, Any]) -> None:
        self.data = data
        self._stop = frozenset(data["stop"].split())
        self._breaks = frozenset([*data["breaks"].split(), *",;:()"])
        self._before_letters = frozenset(map(stem, data["before_letters"].split()))
        self.sides = frozenset(map(stem, data["sides"].split()))
        self._synonyms = {stem(word): meaning for word, meaning in data["synonyms"].items()}
        glossary = {unaccented(form): english for form, english in data.get("glossary", {}).items()}
        words = {form: english for form, english in glossary.items() if " " not in form}
        inflected = {form: words[word] for word in filter(str.islower, words) for form in spanish_inflections(word)}
        self._glossary = inflected | words
        self._in_context = [self._stemmed(meaning) for meaning in data["in_context"].values()]
        self._token = re.compile("|".join([*(f"({pattern})" for pattern in data["in_context"]), _TOKEN]))
        self._spelled_out = lru_cache(1 << 16)(self._spell_out)
        self._same: dict[str, list[tuple[list[str], str]]] = {}
        pairs = [(phrase, key) for key, phrases in data["same"].items() for phrase in phrases]
        for phrase, key in sorted(pairs, key=lambda pair: -len(pair[0].split())):
            stems = [*map(stem, phrase.split())]
            self._same.setdefault(stems[0], []).append((stems, stem(key)))
        self._add_phrases({form: english for form, english in glossary.items() if " " in form})

    @staticmethod
    def shipped(wording: dict[str, Any] | None = None) -> "Normalizer":
        """Return the normalizer with the rules that come with the package, and any from `wording_for`."""
        rules = tomllib.loads((files("crossward.coding") / "data" / "wording.toml").read_text("utf-8"))
        return Normalizer(rules | {"index": names_in("synonyms.txt")} | (wording or {}))

    def words(self, text: str, sentences: Iterable[tuple[int, int]]) -> list[Word]:
        """Return the words of a cleaned text, without stop words. `sentences` are (start, end) offsets."""
        words: list[Word] = []
        clause = 0
        for sentence, (start, end) in enumerate(sentences):
            for word_stem, written, first, last in self._merge_phrases(self._tokens(text, start, end)):
                if word_stem:
                    words.append(Word(word_stem, written, first, last, sentence, clause))
                else:
                    clause += 1
            clause += 1
        return words

    def stems(self, term: str) -> list[str]:
        """Return the stems of a term's words."""
        return [word.stem for word in self.words(term, [(0, len(term))])]

    def translates(self, word: str) -> bool:
        """Whether the glossary has this as an ordinary word, in any letter case, and not as an abbreviation."""
        return unaccented(word.lower()) in self._glossary

    def _add_phrases(self, phrases: dict[str, str]) -> None:
        """Let each of the glossary's phrases stand for its English word, as those of the "same" table do."""
        for phrase, english in phrases.items():
            stems, meaning = [token[0] for token in self._tokens(phrase, 0, len(phrase))], self.stems(english)
            if len(stems) > 1 and len(meaning) == 1:
                self._same.setdefault(stems[0], []).append((stems, meaning[0]))
                self._same[stems[0]].sort(key=lambda pair: -len(pair[0]))

    def _tokens(self, text: str, start: int, end: int) -> list[_Token]:
        tokens: list[_Token] = []
        previous = ""
        for match in self._token.finditer(text, start, end):
            pattern = match.lastindex
            for word_stem, written in self._in_context[pattern - 1] if pattern else self._spelled_out(match.group()):
                if previous in self._before_letters and _is_letter(written):
                    word_stem = written.translate(_LATIN)
                if word_stem is not None:
                    tokens.append((previous := word_stem, written, match.start(), match.end()))
        return tokens

    def _spell_out(self, token: str) -> list[tuple[str | None, str]]:
        """Return the stemmed words that a token stands for, after expanding an abbreviation or a synonym."""
        lower = token.lower()
        meaning = self.data["capitals"].get(token) or self.data["shorthand"].get(lower)
        if self._glossary and lower not in self._stop:
            meaning = self._glossary.get(token) or self._glossary.get(unaccented(lower)) or meaning
        return self._stemmed((meaning or self._synonyms.get(stem(lower), lower)).lower())

    def _stemmed(self, words: str) -> list[tuple[str | None, str]]:
        """Return (stem, word) for each word. The stem is "" for a clause break and `None` for a stop word."""
        return [
            ("" if word in self._breaks else None if word in self._stop or _is_letter(word) else stem(word), word)
            for word in words.split()
        ]

    def _merge_phrases(self, tokens: list[_Token]) -> Iterator[_Token]:
        """Yield the tokens, with each phrase of the "same" table replaced by one token for its key."""
        stems = [token[0] for token in tokens]
        next_index = 0
        for index, token in enumerate(tokens):
            if index < next_index:
                continue
            for phrase, key in self._same.get(token[0], ()):
                if stems[index : index + len(phrase)] == phrase:
                    next_index = index + len(phrase)
                    token = key, token[1], token[2], tokens[next_index - 1][3]
                    break
            # "knee pain, left" is one clause, so a break before a lone laterality word is dropped.
            before_laterality = not token[0] and stems[index + 1 : index + 2] and stems[index + 1] in self.sides
            if not (before_laterality and not any(stems[index + 2 : index + 3])):
                yield token


def _is_letter(word: str) -> bool:
    return len(word) == 1 and word.islower()
