"""A code system from a plain list of codes and descriptions."""

from collections.abc import Iterable

from crossward.icd.entries import Entry, ends, holds, is_block, undotted
from crossward.icd.spelling import dotted, tidy


def listed_entries(rows: Iterable[tuple[str, str]], icd_version: int | None) -> list[Entry]:
    """Entries whose hierarchy comes from their codes. A code's further rows become its inclusion terms."""
    names: dict[str, dict[str, None]] = {}
    for typed, description in rows:
        code = dotted(tidy(typed)) if icd_version == 10 else tidy(typed)
        names.setdefault(code, {})[description.strip()] = None
    by_key = {undotted(code): code for code in names if not is_block(code)}
    blocks = [code for code in names if is_block(code)]
    narrowest_first = sorted(sorted(blocks, key=lambda block: ends(block)[1]), key=lambda b: ends(b)[0], reverse=True)

    def parent(code: str) -> str | None:
        key = undotted(code)
        shorter = () if is_block(code) else (key[:length] for length in range(len(key) - 1, 2, -1))
        if prefix := next(filter(by_key.__contains__, shorter), None):
            return by_key[prefix]
        return next((block for block in narrowest_first if holds(block, code)), None)

    return [Entry(code, first, parent(code), tuple(others)) for code, (first, *others) in names.items()]


def revision_of(codes: Iterable[str]) -> int | None:
    """The ICD revision of a whole list that does not state one. No single code can tell, as both have E and V codes."""
    initials = [tidy(code)[:1] for code in codes if any(map(str.isdigit, code[:3]))]
    digits = sum(map(str.isdigit, initials))
    letters = sum(initial.isalpha() and initial not in "EV" for initial in initials)
    return 9 if digits > letters else 10 if letters else None
