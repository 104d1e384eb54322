"""The Alphabetic Index of ICD-10-CM and its tables of neoplasms, drugs and external causes."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element


class IndexTerm(NamedTuple):
    """A main term or subterm of the Index, or a row of one of its tables."""

    title: str
    nonessential: str = ""
    """The modifiers that the Index prints in brackets, which may be there or not."""
    code: str = ""
    manifestation: str = ""
    see: str = ""
    see_also: str = ""
    cells: tuple[str, ...] = ()
    """In a table, the code in each column."""
    terms: tuple["IndexTerm", ...] = ()


@dataclass(frozen=True)
class AlphabeticIndex:
    """The main terms of each part. A part is read when it is first used, and is empty if the release lacks it."""

    files: dict[str, Path]
    fingerprint: str

    @cached_property
    def diseases(self) -> list[IndexTerm]:
        return self._read("index")

    @cached_property
    def neoplasms(self) -> list[IndexTerm]:
        return self._read("neoplasm")

    @cached_property
    def drugs(self) -> list[IndexTerm]:
        return self._read("drug")

    @cached_property
    def external_causes(self) -> list[IndexTerm]:
        return self._read("eindex")

    def _read(self, part: str) -> list[IndexTerm]:
        if part not in self.files:
            return []
        return [_term(node) for node in ElementTree.parse(self.files[part]).iterfind("letter/mainTerm")]


def _term(node: Element) -> IndexTerm:
    title = node.find("title")
    assert title is not None
    return IndexTerm(
        " ".join("".join([title.text or "", *(child.tail or "" for child in title)]).split()),
        " ".join(child.text or "" for child in title),
        node.findtext("code", "").strip(),
        node.findtext("manif", "").strip(),
        node.findtext("see", "").strip(),
        node.findtext("seeAlso", "").strip(),
        tuple((cell.text or "").strip() for cell in node.iterfind("cell")),
        tuple(map(_term, node.iterfind("term"))),
    )
