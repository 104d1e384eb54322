"""Telling the language of one text, by its script, its commonest words and its spelling."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from crossward.assertion.words import unaccented

_FILE = Path(__file__).parents[1] / "data" / "languages.toml"
_SAMPLE = 120  # characters, from each of three places in a long text
_WORD = re.compile(r"[a-z]+(?:-[a-z]+)*")


@dataclass(frozen=True, slots=True)
class _Language:
    code: str
    name: str
    words: frozenset[str]
    """Each of these counts 1, and each of `weak_words` a half."""
    weak_words: frozenset[str]
    spelling: re.Pattern[str] | None
    script: re.Pattern[str] | None

    def score(self, words: set[str]) -> float:
        return len(words & self.words) + len(words & self.weak_words) / 2

    def spelled(self, words: set[str]) -> int:
        return sum(len(word) > 4 and bool(self.spelling and self.spelling.search(word)) for word in words - self.words)


def language_of(text: str) -> str | None:
    """Return the code of a text's language, such as "es", or None if nothing in it tells."""
    languages, length = _languages(), len(text)
    if length > 3 * _SAMPLE:
        text = " ".join(text[at : at + _SAMPLE] for at in (0, length // 3, 2 * length // 3))
    text = text.lower()
    words = set(_WORD.findall(unaccented(text)))
    if not text.isascii():
        for language in languages.values():
            if language.script and 2 * len(language.script.findall(text)) > max(sum(map(len, words)), 2):
                return language.code
    scores = {code: language.score(words) for code, language in languages.items()}
    best = max(scores, key=scores.__getitem__)  # In a tie, the earlier language of the file wins.
    if best not in ("en", "es") and words & languages[best].words:
        return best
    english, spanish = scores["en"], scores["es"]
    if abs(english - spanish) < 3:  # A short text has few common words, so its spelling is heard too.
        english += languages["en"].spelled(words)
        spanish += languages["es"].spelled(words) + any(mark in text for mark in "¿¡ñíóú")
    return None if max(english, spanish) < 1 else "en" if english >= spanish else "es"


def name_of(language: str) -> str:
    """Return a language's name in English."""
    return _languages()[language].name


@cache
def _languages() -> dict[str, _Language]:
    return {
        code: _Language(
            code,
            table["name"],
            frozenset(table.get("words", "").split()),
            frozenset(table.get("weak_words", "").split()),
            re.compile(table["spelling"]) if "spelling" in table else None,
            re.compile(f"[{table['script']}]") if "script" in table else None,
        )
        for code, table in tomllib.loads(_FILE.read_text("utf-8"))["languages"].items()
    }
