"""Tokenizing text, and normalizing words for lookup among cues and terms."""

import re
import unicodedata
from functools import lru_cache

from crossward.notes.cleaning import HAN

LETTERS = rf"[^\W_{HAN}]+"  # Chinese and Japanese have no spaces, so `WORD` takes each character as a word.
WORD = re.compile(rf"{LETTERS}|\S")
_YEAR = re.compile(r"(?:19|20)\d\d")


def fold(word: str) -> str:
    """Return a word in lower case and without accents."""
    if word.isascii():
        return word.lower()
    return "".join(c for c in unicodedata.normalize("NFD", word.casefold()) if not "\u0300" <= c <= "\u036f")


@lru_cache(maxsize=1 << 16)
def cue_key(word: str) -> str:
    """Return a word's lookup key: the folded word, with every year as "2000" and every other number as "1"."""
    if word.isdigit():
        return "2000" if _YEAR.fullmatch(word) else "1"
    return fold(word)


def cue_keys(phrase: str) -> tuple[str, ...]:
    """Return the lookup key of each word in a phrase."""
    return tuple(map(cue_key, WORD.findall(phrase)))
