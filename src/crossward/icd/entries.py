"""What a code system says about one code."""

from typing import NamedTuple


class Entry(NamedTuple):
    """A chapter, block, category or code. Instructional notes are its own; `CodeSystem` adds the inherited ones.

    A code that takes a seventh character is one entry, and `sevenths` holds the characters with their meanings.
    """

    code: str
    description: str
    parent: str | None = None
    terms: tuple[str, ...] = ()
    sevenths: tuple[tuple[str, str], ...] = ()
    excludes1: tuple[str, ...] = ()
    code_first: tuple[str, ...] = ()
    use_additional: tuple[str, ...] = ()


def is_block(code: str) -> bool:
    """Whether this is a range of categories, such as J00-J06."""
    return "-" in code


def undotted(code: str) -> str:
    return code.replace(".", "")


def ends(code: str) -> tuple[str, str]:
    """The first and last category of a block, or a code's category twice."""
    first, _, last = code.partition("-")
    return first[:3], (last or first)[:3]


def holds(block: str, code: str) -> bool:
    """Whether a code, or a narrower block, lies in the block."""
    (first, last), (low, high) = ends(block), ends(code)
    return first <= low and high <= last and not (is_block(code) and (first, last) == (low, high))
