"""Tokenizing text, and normalizing words for lookup among cues and terms."""

import re
import unicodedata
from functools import lru_cache

from crossward.notes.cleaning import HAN

LETTERS = rf"[^\W_{HAN}]+"  # Chinese and Japanese have no spaces, so `WORD` takes each character as a word.
WORD = re.compile(rf"{LETTERS}|\S")
_ACCENTS = re.compile("[\u0300-\u036f]")
_YEAR = re.compile(r"(?:19|2[0-2])\d\d")  # De-identification shifts dates by up to two centuries.


def unaccented(word: str) -> str:
    """Return a word without its accents."""
    return word if word.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFD", word))


def fold(word: str) -> str:
    """Return a word in lower case and without accents."""
    return word.lower() if word.isascii() else unaccented(word.casefold())


@lru_cache(maxsize=1 << 16)
def cue_key(word: str) -> str:
    """Return a word's lookup key: the folded word, with every year as "2000" and every other number as "1"."""
    if word.isdigit():
        return "2000" if _YEAR.fullmatch(word) else "1"
    return fold(word)


def cue_keys(phrase: str) -> tuple[str, ...]:
    """Return the lookup key of each word in a phrase."""
    return tuple(map(cue_key, WORD.findall(phrase)))
