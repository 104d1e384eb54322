"""The codes that take the place of one that a release does not have, or no longer lets stand alone."""

from crossward.icd.entries import is_block, undotted
from crossward.icd.system import CodeSystem

# Most retired codes are split, and their successors are under them. These went, wholly or in part, to another category.
_MOVED = {"M72.2": "M67.A0", "S23.420": "S43.6"}


def is_retired(code: str, earlier: CodeSystem, system: CodeSystem) -> bool:
    """Whether a code that needed no more than a seventh character in one release is a heading or missing in another."""
    entry = earlier.entry(code)
    if entry is None or entry.code in earlier.children or is_block(code):
        return False
    return entry.code not in system.entries or entry.code in system.children


def successors(code: str, system: CodeSystem) -> list[str]:
    """Return the codes of a release that may stand for a code of an earlier or later one, without seventh characters.

    The list is empty if the release lacks even the code's category.
    """
    nearest = system.nearest(code)
    moved = next((to for old, to in _MOVED.items() if undotted(code).startswith(undotted(old))), "")
    if moved in system.entries and not system.entry(code):
        return list(system.leaves(moved))
    headings = [*([nearest.code] if nearest else []), *([moved] if moved in system.entries else [])]
    return [leaf for heading in headings for leaf in system.leaves(heading)]


def nearest_code(code: str, system: CodeSystem) -> str | None:
    """Return a code as a release has it: itself, the heading that it moved to, or the nearest above it."""
    if system.entry(code):
        return code
    nearest = system.nearest(_MOVED.get(code, code))
    return nearest.code if nearest else None
