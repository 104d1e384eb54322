"""One entry of a code system, and functions on codes and blocks of codes."""

from typing import NamedTuple


class Entry(NamedTuple):
    """A chapter, block, category or code, with the notes printed directly under it.

    Notes inherited from higher entries are not repeated here: walk `CodeSystem.lineage` for those.

    Attributes:
        code: The code with its dot, or a range such as "J00-J06" for a block or chapter.
        description: The official title.
        parent: The code of the entry directly above, or None for a chapter.
        terms: The inclusion terms.
        seventh_characters: (character, meaning) pairs. A code that takes a seventh character is one entry.
        excludes1: The lines of the Excludes1 note.
        code_first: The lines of the "Code first" note.
        use_additional: The lines of the "Use additional code" note.
    """

    code: str
    description: str
    parent: str | None = None
    terms: tuple[str, ...] = ()
    seventh_characters: tuple[tuple[str, str], ...] = ()
    excludes1: tuple[str, ...] = ()
    code_first: tuple[str, ...] = ()
    use_additional: tuple[str, ...] = ()


def is_block(code: str) -> bool:
    """Whether this is a range of categories, such as J00-J06."""
    return "-" in code


def undotted(code: str) -> str:
    """Return a code without its dot."""
    return code.replace(".", "")


def category_range(code: str) -> tuple[str, str]:
    """Return the first and last category of a block. For a single code, both are its category."""
    first, _, last = code.partition("-")
    return first[:3], (last or first)[:3]


def block_contains(block: str, code: str) -> bool:
    """Whether a block contains a code or a narrower block."""
    (first, last), (low, high) = category_range(block), category_range(code)
    return first <= low and high <= last and not (is_block(code) and (first, last) == (low, high))
