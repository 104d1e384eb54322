"""The codes that an instructional note points to, as in "type 1 diabetes mellitus (E10.-)"."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import cache

from crossward.icd.entries import undotted

_CODE = r"[A-Z][0-9A][0-9A-Z](?:\.[0-9A-Z]{1,4})?"
_REFERENCE = re.compile(rf"\b({_CODE})(?:\.?-*\s?-\s?({_CODE}))?")
_BRACKETS = re.compile(r"\(([^()]*)\)")


def referred_to(note: str, keys: Sequence[str]) -> list[str]:
    """Those of the sorted, undotted codes that the note names, or that are under one that it names."""
    return [
        key for first, last in _ranges(note) for key in keys[bisect_left(keys, first) : bisect_left(keys, last + "~")]
    ]


@cache
def _ranges(note: str) -> tuple[tuple[str, str], ...]:
    # "T36-T50 with fifth or sixth character 5" narrows its range in prose. Taken whole it would raise false conflicts.
    plain = [inside for inside in _BRACKETS.findall(note) if not re.search(r"\b(with|except)\b", inside)]
    return tuple((undotted(first), undotted(last or first)) for first, last in _REFERENCE.findall(" ".join(plain)))
