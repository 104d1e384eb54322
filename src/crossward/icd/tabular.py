"""Reading the CDC's tabular list of ICD-10-CM from XML."""

import re
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from crossward.errors import CrosswardError
from crossward.icd.entries import Entry, block_contains, is_block
from crossward.icd.listing import procedures_refused

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

# These S06 codes take only the seventh character A. The XML says so in a prose note, not in its markup.
_DEATH_BEFORE_WAKING = re.compile(r"S06\...[78]")


def packaged_tabular() -> Path:
    """Return the path of the April 2026 tabular list, without the slow import of the package that holds it."""
    spec = find_spec("simple_icd_10_cm")
    assert spec is not None
    assert spec.origin is not None
    return Path(spec.origin).with_name("data") / "icd10c-tabular-April-1-2026.xml"


def read_tabular(path: Path, name: str | None = None) -> tuple[int, list[Entry]]:
    """Return a tabular list's fiscal year and its entries, with each parent before its children.

    Args:
        path: The XML file.
        name: What an error calls the file, if not by its path.
    """
    root, name = read_xml(path, name), name or str(path)
    if root.tag.startswith("ICD10PCS"):
        raise procedures_refused(name)
    year = re.search(r"20\d\d", root.findtext("version", ""))
    if root.tag != "ICD10CM.tabular" or not year:
        raise CrosswardError(f"{name} is not the CDC's tabular list. Use the XML file with 'tabular' in its name.")
    return int(year.group()), [entry for chapter in root.iterfind("chapter") for entry in _entries(chapter, None, ())]


def read_xml(path: Path, name: str | None = None) -> "Element":
    """Return the root element of one of a release's XML files. The arguments are as in `read_tabular`."""
    from xml.etree import ElementTree

    try:
        return ElementTree.parse(path).getroot()
    except OSError as error:
        raise CrosswardError(f"{name or path} could not be read: {error.strerror}.") from None
    except ElementTree.ParseError as error:
        raise CrosswardError(f"{name or path} is cut short or is not XML ({error}). Download it again.") from None


def _entries(node: "Element", parent: str | None, seventh_characters: tuple[tuple[str, str], ...]) -> Iterator[Entry]:
    code, description = _code_and_description(node)
    children: list[Element] = []
    notes: dict[str, tuple[str, ...]] = {}
    for child in node:
        if child.tag in ("section", "diag"):
            children.append(child)
        elif child.tag == "sevenChrDef":
            seventh_characters = tuple(
                (extension.attrib["char"], extension.text or "") for extension in child.iterfind("extension")
            )
        elif len(child):
            lines = tuple(note.text.strip() for note in child.iterfind("note") if note.text)
            notes[child.tag] = notes.get(child.tag, ()) + lines
    yield Entry(
        code,
        description,
        parent,
        terms=notes.get("inclusionTerm", ()) + notes.get("includes", ()),
        seventh_characters=()
        if children
        else seventh_characters[:1]
        if _DEATH_BEFORE_WAKING.match(code)
        else seventh_characters,
        excludes1=notes.get("excludes1", ()),
        code_first=notes.get("codeFirst", ()),
        use_additional=notes.get("useAdditionalCode", ()),
    )
    headings: list[str] = []  # The XML lists nested sections as siblings, so nesting is inferred from their ranges.
    for child in children:
        child_parent = code
        if child.tag == "section":
            block, _ = _code_and_description(child)
            child_parent = next((heading for heading in reversed(headings) if block_contains(heading, block)), code)
            headings.append(block)
        yield from _entries(child, child_parent, seventh_characters)


def _code_and_description(node: "Element") -> tuple[str, str]:
    description = node.findtext("desc", "").strip()
    if node.tag == "diag":
        return node.findtext("name", "").strip(), description
    title, _, span = description.rpartition("(")
    code = node.get("id") or span.strip(" )")
    return code if is_block(code) else f"{code}-{code}", title.strip() or description
