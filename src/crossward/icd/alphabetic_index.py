"""The Alphabetic Index of ICD-10-CM and its tables of neoplasms, drugs and external causes."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from crossward.icd.tabular import read_xml

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_COLUMNS = 6  # of codes, in both the table of neoplasms and the table of drugs


class IndexTerm(NamedTuple):
    """A main term or subterm of the Index, or a row of one of its tables."""

    title: str
    nonessential: str = ""
    """The modifiers that the Index prints in brackets, which may be there or not."""
    code: str = ""
    """As printed, so an incomplete one may end in a dash. For "see category", it is that category."""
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
    """By part: `index`, `neoplasms`, `drugs` or `external_causes`."""
    fingerprint: str

    @cached_property
    def diseases(self) -> list[IndexTerm]:
        return self._read("index")

    @cached_property
    def neoplasms(self) -> list[IndexTerm]:
        return self._read("neoplasms")

    @cached_property
    def drugs(self) -> list[IndexTerm]:
        return self._read("drugs")

    @cached_property
    def external_causes(self) -> list[IndexTerm]:
        return self._read("external_causes")

    def _read(self, part: str) -> list[IndexTerm]:
        return read_index(self.files[part]) if part in self.files else []


def read_index(path: Path, name: str | None = None) -> list[IndexTerm]:
    """Return the main terms of the Index or of one of its tables. `name` is what an error calls the file."""
    return [_term(node) for node in read_xml(path, name).iterfind("letter/mainTerm")]


def _term(node: "Element") -> IndexTerm:
    title, nonessential = "", ""
    texts: dict[str, str] = {}
    cells: dict[int, str] = {}
    terms = []
    for child in node:
        if child.tag == "term":
            terms.append(_term(child))
        elif child.tag == "title":
            title = " ".join(" ".join([child.text or "", *(inner.tail or "" for inner in child)]).split())
            nonessential = " ".join(inner.text or "" for inner in child)
        elif child.tag == "cell":  # the first column is the title's
            column = child.get("col", "")
            cells[int(column) - 2 if column.isdecimal() else len(cells)] = (child.text or "").strip()
        else:
            texts.setdefault(child.tag, "".join(child.itertext()).strip())
    return IndexTerm(
        title.replace(" ,", ","),
        nonessential,
        texts.get("code") or texts.get("subcat") or texts.get("seecat", ""),
        texts.get("manif", ""),
        texts.get("see", ""),
        texts.get("seeAlso", ""),
        tuple(cells.get(column, "") for column in range(_COLUMNS if cells else 0)),
        tuple(terms),
    )
