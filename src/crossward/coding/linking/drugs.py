"""The drugs and other substances that a text names, from `drugs.txt` and the Index's table of drugs."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from crossward.coding.linking.files import lines, split_names
from crossward.icd.alphabetic_index import IndexTerm

_WORD = re.compile(r"[^\W_]+")

DrugTable = dict[str, list[tuple[list[str], str, str]]]
"""By its first word, each name's words, its poisoning code without the intent, and its code for long-term use."""


class DrugName(NamedTuple):
    """A drug in a text."""

    start: int
    end: int
    stem: str
    """Its poisoning code, without the character for the intent."""
    long_term: str
    """Its code for long-term use, or nothing."""


class Drugs:
    """Finds the longest names of drugs in a text, in any letter case."""

    def __init__(self, table: DrugTable) -> None:
        self._table = table

    def find(self, text: str, start: int, end: int) -> list[DrugName]:
        """The drugs in `text[start:end]`."""
        words = _words(text[start:end])
        if self._table.keys().isdisjoint(words):
            return []
        spans = [match.span() for match in _WORD.finditer(text, start, end)]
        found: list[DrugName] = []
        for position, word in enumerate(words):
            for parts, stem, long_term in self._table.get(word, ()):
                stop = position + len(parts)
                if words[position:stop] == parts and not (found and found[-1].end > spans[position][0]):
                    found.append(DrugName(spans[position][0], spans[stop - 1][1], stem, long_term))
        return found


def drug_table(official: Sequence[IndexTerm]) -> DrugTable:
    """The shipped names with their abbreviations, and those of the Index's table that they lack."""
    names = {name: (stem, "") for name, stem in _official_names(official)}
    for line in lines("drugs.txt"):
        stem, long_term, listed = line.split(None, 2)
        names |= dict.fromkeys(split_names(listed.lower()), (stem, long_term.strip("-")))
    for line in lines("words/abbreviations*.txt"):
        short, _, meaning = line.lower().partition(" = ")
        if meaning in names and len(short) > 2:
            names.setdefault(short, names[meaning])
    table: DrugTable = {}
    for name in sorted(names, key=lambda name: -len(name)):
        if words := _words(name):
            table.setdefault(words[0], []).append((words, *names[name]))
    return table


def _words(text: str) -> list[str]:
    """The words in lower case, and without a plural's "s"."""
    return [word.lower().removesuffix("s") if len(word) > 4 else word.lower() for word in _WORD.findall(text)]


def _official_names(terms: Sequence[IndexTerm]) -> Iterator[tuple[str, str]]:
    """The table's main terms. Short ones, such as "Gas" and "Water", are everyday words and are left out."""
    for term in terms:
        name = term.title.lower().partition(",")[0].removesuffix(" nec")
        if term.cells and term.cells[0].startswith("T") and len(name) > 7:
            yield name, term.cells[0].rstrip("-X")[:-1]
