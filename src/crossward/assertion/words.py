"""The words of a text, spelled as cues and terms are looked up."""

import re
import unicodedata
from functools import lru_cache

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # Chinese and Japanese have no spaces, so each character is a word.
LETTERS = rf"[^\W_{_UNSPACED}]+"
WORD = re.compile(rf"{LETTERS}|\S")
_YEAR = re.compile(r"(?:19|20)\d\d")


def fold(word: str) -> str:
    """Without case or accents."""
    if word.isascii():
        return word.lower()
    return "".join(c for c in unicodedata.normalize("NFD", word.casefold()) if not "\u0300" <= c <= "\u036f")


@lru_cache(maxsize=1 << 16)
def cue_key(word: str) -> str:
    """Folded, with one spelling for all years and another for all other numbers."""
    if word.isdigit():
        return "2000" if _YEAR.fullmatch(word) else "1"
    return fold(word)


def cue_keys(phrase: str) -> tuple[str, ...]:
    return tuple(map(cue_key, WORD.findall(phrase)))
