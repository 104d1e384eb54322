"""Which of the shipped languages a set of notes is in."""

import re
from collections.abc import Sequence

from crossward.assertion.cues.context import Cues

_SAMPLE = 200
_TELLTALES = {
    "en": re.compile(r"\b(?:the|of|and|with|was|is|has)\b", re.IGNORECASE),
    "es": re.compile(r"\b(?:de|la|el|con|en|que|sin)\b", re.IGNORECASE),
    "ru": re.compile(r"[а-яА-Я]{4,}"),
}


def cues_for(texts: Sequence[str], named: Sequence[str] = ()) -> tuple[Cues, list[str]]:
    """The cues `named`, or else those of the texts' language, with what they are called. English if none fits."""
    sample = " ".join(text[:2000] for text in texts[:: len(texts) // _SAMPLE + 1])
    sources = list(named) or [max(_TELLTALES, key=lambda language: len(_TELLTALES[language].findall(sample)))]
    return Cues.load(*sources), sources
