"""Parsing XML and HTML safely, and turning a tree of markup into the lines that a person would have typed.

Sections, lists and the scope of a denial are found by line, so where the lines end decides what is coded.
"""

import re
from collections.abc import Callable
from enum import Enum, auto
from typing import TypeAlias

from lxml import etree

from crossward.errors import CrosswardError
from crossward.notes.documents.typography import TableRows, as_heading
from crossward.notes.limits import MAX_NESTING, MAX_NOTE_CHARACTERS, check_elements, too_deep, too_long

Element: TypeAlias = etree._Element

MAX_MARKUP_NESTING = 2000
"""The maximum depth of XML and HTML. Tags that are never closed nest deeply in real pages."""

# Markers for what stands between two pieces of text. A run of them becomes one line end or one blank line.
_NEW_LINE, _BLANK_LINE, _BULLET = "\x01", "\x02", "\x03"
_MARKERS = dict.fromkeys(range(1, 4))
_SPACING = re.compile("[ \t\xa0\n\x01-\x03]+")


class Role(Enum):
    """What an element does to the layout of the text."""

    HIDDEN = auto()
    INLINE = auto()
    BLOCK = auto()
    PARAGRAPH = auto()
    """A block that leaves a blank line if it is empty."""
    HEADING = auto()
    LIST = auto()
    ITEM = auto()
    TABLE = auto()
    ROW = auto()
    CELL = auto()


def parse_xml(data: bytes, name: str, encoding: str | None = None) -> Element:
    """Parse XML without expanding an entity or loading anything that it refers to."""
    check_elements(data.count(b"<") - data.count(b"</"), name)
    parser = etree.XMLParser(
        encoding=encoding,
        resolve_entities=False,
        no_network=True,
        huge_tree=True,  # An embedded PDF is one long text. The document's own size is already limited.
        remove_comments=True,
        remove_pis=True,
    )
    entities = CrosswardError(f"{name} declares XML entities, of which the limit is none. Export it without a DOCTYPE.")
    if b"<!ENTITY" in data.replace(b"\0", b""):
        raise entities
    try:
        root = etree.fromstring(data.lstrip(b" \r\n\t"), parser)
    except etree.XMLSyntaxError as error:
        if "depth" in error.msg:
            raise too_deep(name, MAX_MARKUP_NESTING) from None
        raise CrosswardError(
            f"{name}, line {error.lineno}, is cut short, not valid XML or not in its stated encoding. Export it again."
        ) from None
    if next(root.iter(etree.Entity), None) is not None:
        raise entities
    return root


def local_name(element: Element) -> str:
    """Return an element's tag without its namespace."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def render(
    root: Element, name: str, role_of: Callable[[Element], Role | str], spaced: Callable[[Element, str], str]
) -> str:
    """Return the text of a tree, with a line for each block, a colon after each heading and a bullet before each item.

    Args:
        root: The tree.
        name: The document's name in messages.
        role_of: Gives an element's role, or the text that stands for it, such as a line end.
        spaced: Given an element and a piece of text directly inside it, gives that text with the right white space.
    """
    writer, roles = _Writer(name), []
    walk = etree.iterwalk(root, events=("start", "end"))
    for event, element in walk:
        if event == "start":
            roles.append(role := role_of(element))
            if len(roles) > MAX_MARKUP_NESTING:
                raise too_deep(name, MAX_MARKUP_NESTING)
            if isinstance(role, str) or role is Role.HIDDEN:
                writer.write(role if isinstance(role, str) else "")
                walk.skip_subtree()
            else:
                writer.start(role)
                writer.write(element.text and spaced(element, element.text))
        else:
            if isinstance(role := roles.pop(), Role) and role is not Role.HIDDEN:
                writer.end(role)
            if roles and element.tail and (parent := element.getparent()) is not None:
                writer.write(spaced(parent, element.tail))
    return writer.text()


class _Writer:
    """Collects text. Headings and cells are collected apart, since their layout depends on all of their text."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._pieces: list[list[str]] = [[]]
        self._rows: list[list[str]] = []
        self._tables = [TableRows(name)]
        self._starts: list[int] = []
        self._length = self._lists = 0

    def write(self, text: str | None) -> None:
        if text:
            self._pieces[-1].append(text.translate(_MARKERS))
            self._length += len(text.strip())
            if self._length > MAX_NOTE_CHARACTERS:
                raise too_long(self._name)

    def start(self, role: Role) -> None:
        self._starts.append(self._length)
        if role in (Role.HEADING, Role.CELL):
            self._pieces.append([])
            if len(self._pieces) > MAX_NESTING:
                raise too_deep(self._name)
        elif role is not Role.INLINE:
            self._pieces[-1].append(_NEW_LINE + _BULLET * (role is Role.ITEM))
        self._lists += role is Role.LIST
        if role is Role.TABLE:
            self._tables.append(TableRows(self._name))
        elif role is Role.ROW:
            self._rows.append([])

    def end(self, role: Role) -> None:
        empty = self._starts.pop() == self._length
        self._lists -= role is Role.LIST
        inner = _resolved(self._pieces.pop()) if role in (Role.HEADING, Role.CELL) else ""
        pieces = self._pieces[-1]
        if role is Role.CELL and self._rows:
            self._rows[-1].append(inner)
        elif role in (Role.HEADING, Role.CELL):
            pieces.append(_BLANK_LINE + (as_heading(inner) if role is Role.HEADING else inner) + _NEW_LINE)
        elif role is Role.ROW:
            row = self._tables[-1].text(self._rows.pop())
            pieces.append(row + (_BLANK_LINE if row.endswith("\n") else _NEW_LINE))
        elif role is Role.TABLE:
            self._tables.pop()
            pieces.append(_BLANK_LINE)
        elif (role is Role.PARAGRAPH and empty) or (role is Role.LIST and not self._lists):
            pieces.append(_BLANK_LINE)
        elif role is not Role.INLINE:
            pieces.append(_NEW_LINE)

    def text(self) -> str:
        return _resolved(self._pieces[0])


def _resolved(pieces: list[str]) -> str:
    """Join pieces of text, replacing each run of markers and white space with what it amounts to."""
    return _SPACING.sub(_spacing, "".join(pieces).rstrip(" \t\xa0\n\x01\x02\x03")).strip()


def _spacing(match: re.Match[str]) -> str:
    run = match[0]
    if not run.strip(" \t\xa0"):
        return "\t" if "\t" in run else " "
    blank = _BLANK_LINE in run or run.count("\n") > 1 or -1 < run.find(_NEW_LINE) < run.find("\n")
    return ("\n\n" if blank else "\n") + ("• " if _BULLET in run else "")
