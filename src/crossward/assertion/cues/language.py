"""Choosing the built-in cues by detecting the language of the notes."""

import re
from collections.abc import Sequence

from crossward.assertion.cues.context import Cues

_SAMPLE_SIZE = 200
_LANGUAGE_PATTERNS = {
    "en": re.compile(r"\b(?:the|of|and|with|was|is|has)\b", re.IGNORECASE),
    "es": re.compile(r"\b(?:de|la|el|con|en|que|sin)\b", re.IGNORECASE),
    "ru": re.compile(r"[а-яА-Я]{4,}"),
}


def cues_for(texts: Sequence[str], named: Sequence[str] = ()) -> tuple[Cues, list[str]]:
    """Return the cues to use, and the names of their sources.

    Args:
        texts: The notes. A sample of them decides the language, which is English if nothing matches.
        named: Languages or cue files that the user chose. If there are any, nothing is detected.
    """
    sample = " ".join(text[:2000] for text in texts[:: len(texts) // _SAMPLE_SIZE + 1])
    sources = list(named) or [
        max(_LANGUAGE_PATTERNS, key=lambda language: len(_LANGUAGE_PATTERNS[language].findall(sample)))
    ]
    return Cues.load(*sources), sources
