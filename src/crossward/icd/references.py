"""The codes that an instructional note points to, as in "type 1 diabetes mellitus (E10.-)"."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from crossward.icd.entries import undotted

_CODE = r"[A-Z][0-9A][0-9A-Z](?:\.[0-9A-Z]{1,4})?"
_REFERENCE = re.compile(rf"\b({_CODE})(?:(?:\.?-*\s?-\s?| to )({_CODE}))?")
_BRACKETS = re.compile(r"\(([^()]*)\)")
_CATEGORY = re.compile(rf"\b(?:from|categor(?:y|ies)) ({_CODE}(?:(?:-|,? or |, ){_CODE})*)\b")
_PLACES = {"fifth": 4, "5th": 4, "sixth": 5, "6th": 5, "seventh": 6, "7th": 6}
_CHARACTERS = r"characters? (\w(?:-\w)?)"


class _Range(NamedTuple):
    first: str
    last: str
    shape: str
    """A pattern that the undotted code must start with."""


def referred_to(note: str, keys: Sequence[str]) -> list[str]:
    """Those of the sorted, undotted codes that the note names, or that are under one that it names."""
    return [
        key
        for first, last, shape in _ranges(note)
        for key in keys[bisect_left(keys, first) : bisect_left(keys, last + "~")]
        if not shape or re.match(shape, key)
    ]


@cache
def _ranges(note: str) -> tuple[_Range, ...]:
    lists = [*_BRACKETS.findall(note), *_CATEGORY.findall(_BRACKETS.sub("", note))]
    return tuple(found for listed in lists for found in _ranges_in(listed))


def _ranges_in(listed: str) -> Iterator[_Range]:
    """A range that is narrowed in words that cannot be read is passed over: whole, it would raise false conflicts."""
    codes, narrowed, how = listed.partition("with ")
    shape = _shape(how.strip()) if narrowed else ""
    if shape is not None and "except" not in listed:
        yield from (
            _Range(undotted(first), undotted(last or first), shape) for first, last in _REFERENCE.findall(codes)
        )


def _shape(how: str) -> str | None:
    if match := re.fullmatch(rf"fifth or six(?:th)? {_CHARACTERS}", how):  # a drug's intent: T36.0X5, but T36.95X
        return rf".{{5}}[{match[1]}]|.{{4}}[{match[1]}](?:X|$)"
    if match := re.fullmatch(rf"({'|'.join(_PLACES)})[ -]{_CHARACTERS}", how):
        return rf".{{{_PLACES[match[1]]}}}[{match[2]}]"
    if match := re.fullmatch(r"final characters -(\d\d)", how):
        return rf".{{4}}{match[1]}$"
    if match := re.fullmatch(r"\.(\d)(\d)-\.\1(\d)", how):
        return rf".{{3}}{match[1]}[{match[2]}-{match[3]}]"
    if match := re.fullmatch(r"\.(\d+)-?", how):
        return rf".{{3}}{match[1]}"
    return None
