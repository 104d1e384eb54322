"""A code system's terms, reduced to the words that a note would have to say."""

import re
from collections.abc import Iterator
from enum import IntFlag, auto
from typing import NamedTuple

from crossward.coding.text.normalization import Normalizer, Word
from crossward.icd.entries import Entry, is_block
from crossward.icd.system import CodeSystem

_SITES = re.compile(r"(.*\bof )([^,]+?) (?:and|or) (?!of\b)([^,]+)(.*)")


class TermFlag(IntFlag):
    """What a term said before it was reduced, and where it came from."""

    INCLUSION = auto()
    INDEX = auto()
    OTHER = auto()
    UNSPECIFIED = auto()
    WITHOUT = auto()
    ONE_OF_SEVERAL = auto()
    SIDED = auto()
    HAS_CHILDREN = auto()
    TAKES_SEVENTH = auto()
    ELSEWHERE = auto()


class Term(NamedTuple):
    """One name of a code, as the normalized words that a note must have."""

    code: str
    words: tuple[Word, ...]
    flags: TermFlag


def _is_more_than_initials(term: str) -> bool:
    """Whether a term is more than an acronym. PIN and LAD are official terms, but in notes a pin and an artery."""
    return not re.fullmatch(r"[A-Z]{1,5}(?:[- ](?:[A-Z]{1,3}|\d))?(?: [(\[].*)?", term)


class TermReader:
    """Reduces a code system's descriptions and inclusion terms to `Term`s, without filler such as "unspecified"."""

    def __init__(self, system: CodeSystem, normalizer: Normalizer) -> None:
        self._system, self._normalizer = system, normalizer
        filler = normalizer.data["filler"]
        self._marks = {
            TermFlag.OTHER: re.compile(filler["other"]),
            TermFlag.UNSPECIFIED: re.compile(filler["unspecified"]),
        }
        self._absent = re.compile(filler["absent"])
        self._cuts = [re.compile(pattern) for pattern in filler["cut"]]
        described = {
            code: [*self._reduced(entry, entry.description, TermFlag(0))] for code, entry in system.entries.items()
        }
        self._described, self.descriptions = described, {code: terms[0] for code, terms in described.items()}

    def terms(self) -> Iterator[Term]:
        """Yield the descriptions, the inclusion terms and, for ICD-10-CM, the names in `data/synonyms.txt`."""
        linked = set(self._normalizer.data["linked"])
        for entry in self._system.entries.values():
            if not (self._system.is_icd10cm and (is_block(entry.code) or entry.code in linked)):
                yield from self._described[entry.code]
                for term in filter(_is_more_than_initials, entry.terms):
                    yield from self._reduced(entry, term, TermFlag.INCLUSION)
        yield from self._named(self._normalizer.data["index"] if self._system.is_icd10cm else [])

    def local_terms(self) -> Iterator[Term]:
        """Yield the names in the notes' language."""
        return self._named(self._normalizer.data.get("local_names", []))

    def _named(self, names: list[list[str]]) -> Iterator[Term]:
        for code, name in names:
            if indexed := self._system.nearest(code):
                yield self._term(indexed, name, TermFlag.INDEX)

    def _reduced(self, entry: Entry, text: str, flags: TermFlag) -> Iterator[Term]:
        text = text.lower()
        if "classified elsewhere" in text:
            flags |= TermFlag.ELSEWHERE
        for flag, mark in self._marks.items():
            if mark.search(text):
                flags |= flag
        text, absences = self._absent.subn(" ", self._cuts[0].sub(" ", text))
        if absences:
            flags |= TermFlag.WITHOUT
        for cut in self._cuts[1:]:
            text = cut.sub(" ", text)
        yield self._term(entry, text, flags)
        if sites := _SITES.fullmatch(text):  # in ICD, "of bronchus and lung" means of either
            head, first, second, tail = sites.groups()
            for site in (first, second):
                if self._normalizer.stems(site):
                    yield self._term(entry, head + site + tail, flags | TermFlag.ONE_OF_SEVERAL)

    def _term(self, entry: Entry, text: str, flags: TermFlag) -> Term:
        words = {word.stem: word for word in self._normalizer.words(text, [(0, len(text))])}
        if not self._normalizer.sides.isdisjoint(words):
            flags |= TermFlag.SIDED
        if entry.code in self._system.children:
            flags |= TermFlag.HAS_CHILDREN
        if entry.seventh_characters:
            flags |= TermFlag.TAKES_SEVENTH
        return Term(entry.code, tuple(words.values()), flags)
