"""Parsing the code references in an instructional note, as in "type 1 diabetes mellitus (E10.-)"."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from crossward.icd.entries import undotted

_CODE = r"[A-Z][0-9A][0-9A-Z](?:\.[0-9A-Z]{1,4})?"
_REFERENCE = re.compile(rf"\b({_CODE})(?:(?:\.?-*\s?-\s?|\.?-? to )({_CODE}))?")
_BRACKETS = re.compile(r"\(([^()]*)\)")
_CATEGORY = re.compile(rf"\b(?:from|categor(?:y|ies)) ({_CODE}(?:(?:-|,? or |, ){_CODE})*)\b")
# A note may give its codes without brackets: "conditions classified to Q67.0-Q67.4", "torticollis NOS M43.6".
_UNBRACKETED = re.compile(r"\b[A-Z]\d\d\b.*")
_APPLIES_TO = re.compile(r"\bfor codes\b")
_CHARACTER_INDEX = {"fifth": 4, "5th": 4, "sixth": 5, "6th": 5, "seventh": 6, "7th": 6}
_CHARACTERS = r"characters? (\w(?:-\w)?)"


class _Range(NamedTuple):
    """An inclusive range of undotted codes."""

    first: str
    last: str
    pattern: str
    """A regular expression that the start of the undotted code must also match. It may be empty."""


def referred_to(note: str, keys: Sequence[str]) -> list[str]:
    """Return the codes among `keys` that a note refers to, directly or through a code above them.

    Args:
        note: One line of an instructional note.
        keys: Undotted codes, sorted.
    """
    return [
        key
        for first, last, pattern in _ranges(note)
        for key in keys[bisect_left(keys, first) : bisect_left(keys, last + "~")]
        if not pattern or re.match(pattern, key)
    ]


@cache
def _ranges(note: str) -> tuple[_Range, ...]:
    lists = [*_BRACKETS.findall(note), *_CATEGORY.findall(_BRACKETS.sub("", note))]
    ranges = tuple(code_range for references in lists for code_range in _ranges_in(references))
    unbracketed = _UNBRACKETED.search(_BRACKETS.sub("", note))
    if ranges or not unbracketed or _APPLIES_TO.search(note):
        return ranges
    return tuple(_ranges_in(unbracketed[0]))


def _ranges_in(references: str) -> Iterator[_Range]:
    """Yield the code ranges in one list of references, such as "T36-T50 with fifth or sixth character 5".

    A list with a qualifier that cannot be parsed is skipped, since the unqualified range would report false conflicts.
    """
    codes, qualified, qualifier = references.partition("with ")
    pattern = _qualifier_pattern(qualifier.strip()) if qualified else ""
    if pattern is not None and "except" not in references:
        yield from (
            _Range(undotted(first), undotted(last or first), pattern) for first, last in _REFERENCE.findall(codes)
        )


def _qualifier_pattern(qualifier: str) -> str | None:
    """Return a regular expression for a qualifier such as "fifth character 2", or None if it is not understood."""
    if match := re.fullmatch(rf"fifth or six(?:th)? {_CHARACTERS}", qualifier):  # a drug's intent: T36.0X5, but T36.95X
        return rf".{{5}}[{match[1]}]|.{{4}}[{match[1]}](?:X|$)"
    if match := re.fullmatch(rf"({'|'.join(_CHARACTER_INDEX)})[ -]{_CHARACTERS}", qualifier):
        return rf".{{{_CHARACTER_INDEX[match[1]]}}}[{match[2]}]"
    if qualifier == "fifth or sixth character to indicate intent":
        return ""
    if qualifier == "open fracture 7th character":
        return r".{6}[BCEFHJMNQR]"
    if match := re.fullmatch(r"fifth to sixth characters (\d\d)", qualifier):
        return rf".{{4}}{match[1]}"
    if match := re.fullmatch(r"5th character \.(\d)", qualifier):  # F10.26 and F10.96: the dot is a misprint
        return rf".{{4}}{match[1]}"
    if match := re.fullmatch(r"final characters -(\d\d)", qualifier):
        return rf".{{4}}{match[1]}$"
    if match := re.fullmatch(r"\.(\d)(\d)-\.\1(\d)", qualifier):
        return rf".{{3}}{match[1]}[{match[2]}-{match[3]}]"
    if match := re.fullmatch(r"\.(\d+)-?", qualifier):
        return rf".{{3}}{match[1]}"
    return None
