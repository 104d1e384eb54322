"""Normalization of a note's text, with a map between the cleaned and the original offsets."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from crossward.notes.export_damage import Edit, broken_words, escapes, joined_words, page_breaks, placeholders

HAN = "\u3040-\u30ff\u3400-\u9fff"
"""Chinese characters and kana, as a range for a character class. They are written without spaces."""

_COMBINING_MARKS = (
    "\u0300-\u036f\u3099\u309a\uff9e\uff9f\u1160-\u11ff"  # accents, kana voicing and Hangul vowels that compose
)
_NEEDS_CLEANING = re.compile(
    r"\xad\r?\n|\r\n?|\x1b\[[0-9;]*m|[\x00-\x08\x0b-\x1f\x7f]|[ -~]?(?:(?!\xad\r?\n)[^\x00-\x7f])+"
)
_CLUSTER = re.compile(rf".[{_COMBINING_MARKS}]*", re.DOTALL)
_REPLACEMENTS = {
    **dict.fromkeys([*range(0x09), *range(0x0E, 0x20), *range(0x7F, 0xA0), *range(0xD800, 0xE000)], " "),
    **dict.fromkeys(map(ord, "\r\v\f\x85\u2028\u2029"), "\n"),
    **dict.fromkeys(map(ord, "\xad\u200b\u2060\ufeff"), ""),
    **dict.fromkeys(map(ord, "‘’´"), "'"),
    **dict.fromkeys(map(ord, "‐‑"), "-"),
}


@dataclass(frozen=True, slots=True)
class Span:
    """A part of a text.

    Attributes:
        start: The offset of its first character, counted in Unicode code points from 0.
        end: The offset just past its last character.
        text: The characters between the two.
    """

    start: int
    end: int
    text: str


class _Resized(NamedTuple):
    """The offsets of the edits that changed a text's length, after and before one pass of cleaning."""

    starts: tuple[int, ...]
    ends: tuple[int, ...]
    earlier_starts: tuple[int, ...]
    earlier_ends: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Cleaned:
    """A cleaned `text` with its `original`, and the offsets of every edit that changed the length."""

    original: str
    text: str
    _passes: tuple[_Resized, ...] = ()

    def span(self, start: int, end: int) -> Span:
        """Return the span of the original that `text[start:end]` came from."""
        for edits in reversed(self._passes):
            start, end = _map_offsets(start, end, *edits)
        return Span(start, end, self.original[start:end])

    def locate(self, start: int, end: int) -> tuple[int, int]:
        """Return the offsets in `text` of `original[start:end]`."""
        for edits in self._passes:
            start, end = _map_offsets(start, end, edits.earlier_starts, edits.earlier_ends, edits.starts, edits.ends)
        return start, end


def clean(original: str) -> Cleaned:
    """Normalize a text, keeping track of its original offsets.

    The result has half-width forms, composed accents, plain spaces, `\\n` line ends and no control characters. Escaped
    line ends are restored, hyphenated words rejoined, page footers left out and de-identification tags blanked. Letter
    case is unchanged.
    """
    text, passes = original, []
    for find_edits in (escapes, _edits, placeholders, page_breaks, broken_words, joined_words):
        text, resized = _edited(text, find_edits(text))
        if resized:
            passes.append(_Resized(*zip(*resized, strict=True)))
    return Cleaned(original, text, tuple(passes))


def _edited(text: str, edits: Iterator[Edit]) -> tuple[str, list[tuple[int, int, int, int]]]:
    """Return the text after the edits, and the new and old offsets of each edit that changed the length."""
    pieces: list[str] = []
    resized = []
    copied_to = length = 0
    for start, end, replacement in edits:
        length += start - copied_to
        if len(replacement) != end - start:
            resized.append((length, length + len(replacement), start, end))
        pieces += text[copied_to:start], replacement
        length += len(replacement)
        copied_to = end
    return "".join([*pieces, text[copied_to:]]), resized


def _edits(text: str) -> Iterator[Edit]:
    """Yield (start, end, replacement) for each part of a text that cleaning may change."""
    if text.isascii() and text.replace("\n", "").isprintable():
        return
    for match in _NEEDS_CLEANING.finditer(text):
        run = match.group()
        if run == "\r\n" or run.startswith(("\x1b[", "\xad\r", "\xad\n")):
            yield *match.span(), "\n" if run == "\r\n" else ""
        elif _normalize(run) != run:
            for cluster in _CLUSTER.finditer(text, *match.span()):
                yield *cluster.span(), _normalize(cluster.group())


def _normalize(text: str) -> str:
    return unicodedata.normalize("NFKC", text.translate(_REPLACEMENTS))


def _map_offsets(
    start: int,
    end: int,
    starts: tuple[int, ...],
    ends: tuple[int, ...],
    other_starts: tuple[int, ...],
    other_ends: tuple[int, ...],
) -> tuple[int, int]:
    """Map offsets from one side of the edits to the other. A span that cuts into an edit grows to cover it."""
    if (i := bisect_right(starts, start) - 1) >= 0:
        start = other_starts[i] if start < ends[i] else other_ends[i] + start - ends[i]
    if (i := bisect_left(starts, end) - 1) >= 0:
        end = other_ends[i] + max(end - ends[i], 0)
    return start, max(start, end)
