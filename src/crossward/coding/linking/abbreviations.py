"""Splitting text into words, with clinical abbreviations spelled out."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from crossward.coding.linking.files import grammar

_PIECE = re.compile(r"\d+(?:[.,]\d+)+|[^\W_]+(?:['’][sS]\b)?|[^\w\s]")
_ENDS_IN_NUMBER = re.compile(r"(?!her)([^\W\d]{3,})(\d[ab]?)")  # CKD4 and stage3b, but not HER2
_LIST_MARKS = frozenset(",;:.()/")
NOT_A_DIAGNOSIS = "nondiagnosis"


class Word(NamedTuple):
    """A word or punctuation mark in lower case, and the offsets of what was written for it."""

    text: str
    start: int
    end: int


class _Sense(NamedTuple):
    pieces: list[str]
    case_matters: bool
    words: list[str]
    context: frozenset[str]
    """One of these words must be in the sentence, if there are any."""


class Abbreviations:
    """The senses of abbreviations, from lines such as `MS = mitral stenosis ? valve murmur`."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._lettered = frozenset(grammar()["lettered"].split())
        self._everyday = frozenset(grammar()["everyday"].split())
        self._senses: dict[str, list[_Sense]] = {}
        for line in lines:
            key, _, rest = line.partition(" = ")
            meaning, _, context = rest.partition(" ? ")
            pieces = _PIECE.findall(key)
            words = [NOT_A_DIAGNOSIS] if meaning.strip() == "-" else _PIECE.findall(meaning.lower())
            sense = _Sense(pieces, key != key.lower(), words, frozenset(context.lower().split()))
            self._senses.setdefault(pieces[0].lower(), []).append(sense)
        for senses in self._senses.values():
            senses.sort(key=lambda sense: -len(sense.pieces))

    def words(self, text: str, start: int, end: int) -> list[Word]:
        """The words of `text[start:end]`. Each word of an abbreviation's meaning has the abbreviation's offsets."""
        matches = list(_PIECE.finditer(text, start, end))
        written = [match[0] for match in matches]
        lowered = [piece.lower() for piece in written]
        all_capitals = len(written) > 2 and text[start:end].isupper()
        words: list[Word] = []
        resume = 0
        for position, match in enumerate(matches):
            if position < resume:
                continue
            piece, (first, last) = lowered[position], match.span()
            if piece in self._senses and (sense := self._sense(position, written, lowered, all_capitals)):
                resume = position + len(sense.pieces)
                words += [Word(word, first, matches[resume - 1].end()) for word in sense.words]
            elif piece[-1] in "0123456789ab" and (parts := _ENDS_IN_NUMBER.fullmatch(piece)):
                words += [*self.words(text, first, first + parts.end(1)), Word(parts[2], first + parts.end(1), last)]
            elif piece[-1] == "s" and written[position][:-1].isupper() and piece[:-1] in self._senses:  # UTIs
                words += [word._replace(end=last) for word in self.words(text, first, last - 1)]
            else:
                words.append(Word(piece, first, last))
        return words

    def _sense(self, position: int, written: list[str], lowered: list[str], all_capitals: bool) -> _Sense | None:
        piece = lowered[position]
        before = lowered[position - 1] if position else ","
        for sense in self._senses[piece]:
            stop = position + len(sense.pieces)
            if (written if sense.case_matters else lowered)[position:stop] != sense.pieces:
                continue
            after = lowered[stop] if stop < len(lowered) else ","
            if len(sense.pieces) == 1:
                if len(piece) == 1 and (before in self._lettered or after in ("cell", "-")):
                    continue
                if all_capitals and piece in self._everyday and not {before, after} <= _LIST_MARKS:
                    continue
            elif piece.isdigit() and "/" in (before, after):  # 2/2/2020
                continue
            if not sense.context or not sense.context.isdisjoint(lowered):
                return sense
        return None
