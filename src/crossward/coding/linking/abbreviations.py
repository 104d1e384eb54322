"""Splitting text into words, with clinical abbreviations spelled out."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from crossward.coding.linking.files import grammar

_PIECE = re.compile(r"\d+(?:[.,]\d+)+|[^\W_]+(?:['’][sS]\b)?|[^\w\s]")
_ENDS_IN_NUMBER = re.compile(r"(?!her)([^\W\d]{3,})(\d[ab]?)")  # CKD4 and stage3b, but not HER2
_RUN_TOGETHER = re.compile(r"([^\W\d]{2,}?)(type|stage)(\d[ab]?|i{1,3}|iv)?")  # DMtype2
_LIST_MARKS = frozenset(",;:.()/")
_BEFORE_A_DISEASE = frozenset({"with", "has", "for", "dx", "o", "known", "mild", "moderate", "severe", "critical"})
_AFTER_A_DISEASE = _LIST_MARKS | {"and", "with", "on", "who", "s", "since", "presents", "presenting"}
NOT_A_DIAGNOSIS = "nondiagnosis"
_CACHED_WORDS = 1 << 17

Word = tuple[str, int, int]
"""A word or punctuation mark in lower case, and the offsets of what was written for it."""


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
        self._ordinary: set[str] = set()
        """The words seen so far that are no abbreviation, however they are written."""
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
            if piece in self._ordinary:
                words.append((piece, first, last))
            elif piece in self._senses and (sense := self._sense(position, written, lowered, all_capitals)):
                resume = position + len(sense.pieces)
                words += [(word, first, matches[resume - 1].end()) for word in sense.words]
            elif piece[-1] in "12345abeiv" and (parts := _RUN_TOGETHER.fullmatch(piece)) and parts[1] in self._senses:
                for start_of_part, end_of_part in map(parts.span, (1, 2, 3) if parts[3] else (1, 2)):
                    words += self.words(text, first + start_of_part, first + end_of_part)
            elif piece[-1] in "0123456789ab" and (parts := _ENDS_IN_NUMBER.fullmatch(piece)):
                words += [*self.words(text, first, first + parts.end(1)), (parts[2], first + parts.end(1), last)]
            elif self._is_plural(written[position], all_capitals):  # UTIs
                words += [(word, opening, last) for word, opening, _ in self.words(text, first, last - 1)]
            else:
                words.append((piece, first, last))
                if piece not in self._senses and piece[:-1] not in self._senses and len(self._ordinary) < _CACHED_WORDS:
                    self._ordinary.add(piece)
        return words

    def _is_plural(self, written: str, all_capitals: bool) -> bool:
        singular = written[:-1]
        is_word = all_capitals and written.lower() in self._everyday
        return written[-1] in "sS" and singular.isupper() and singular.lower() in self._senses and not is_word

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
                if all_capitals and piece in self._everyday and not _stands_alone(lowered, position):
                    continue
            elif piece.isdigit() and "/" in (before, after):  # 2/2/2020
                continue
            if not sense.context or not sense.context.isdisjoint(lowered):
                return sense
        return None


def _stands_alone(words: list[str], position: int) -> bool:
    """Whether a word amid capitals stands where a disease would: as an item of a list, or as in "PT WITH AIDS AND"."""
    before, after = words[position - 1] if position else ",", "".join(words[position + 1 : position + 2]) or ","
    if before in _LIST_MARKS:
        return after in _LIST_MARKS or (after == "and" and before == ",")
    is_history = before == "of" and position > 1 and words[position - 2] in ("history", "hx", "diagnosis")
    is_last_item = before == "and" and "," in words[max(position - 4, 0) : position] and after in _LIST_MARKS
    return is_last_item or ((is_history or before in _BEFORE_A_DISEASE) and after in _AFTER_A_DISEASE)
