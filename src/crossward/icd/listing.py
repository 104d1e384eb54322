"""Building a code system's entries from a plain list of codes and descriptions."""

import re
from collections.abc import Iterable

from crossward.errors import CrosswardError
from crossward.icd.entries import Entry, block_contains, category_range, is_block, undotted
from crossward.icd.spelling import dotted, normalize_code

# Seven characters that no diagnosis has: from the numbered sections, then from the lettered ones.
_PROCEDURE = re.compile(r"(?=.*[A-Z])\d[0-9A-Z]{6}|[BCDFG][0-9A-Z]{6}|HZ[0-9A-Z]{5}|X[0-9A-Z]{5}\d")


def entries_from_rows(rows: Iterable[tuple[str, str]], icd_version: int | None) -> list[Entry]:
    """Return an entry for each code in (code, description) rows, inferring its parent from the code.

    When a code has several rows, the first is its description and the others become inclusion terms.
    """
    descriptions: dict[str, dict[str, None]] = {}
    for typed, description in rows:
        code = dotted(normalize_code(typed)) if icd_version == 10 else normalize_code(typed)
        descriptions.setdefault(code, {})[description.strip()] = None
    by_key = {undotted(code): code for code in descriptions if not is_block(code)}
    blocks = [code for code in descriptions if is_block(code)]
    narrowest_first = sorted(
        sorted(blocks, key=lambda block: category_range(block)[1]),
        key=lambda block: category_range(block)[0],
        reverse=True,
    )

    def parent(code: str) -> str | None:
        key = undotted(code)
        shorter = () if is_block(code) else (key[:length] for length in range(len(key) - 1, 2, -1))
        if prefix := next(filter(by_key.__contains__, shorter), None):
            return by_key[prefix]
        return next((block for block in narrowest_first if block_contains(block, code)), None)

    return [Entry(code, first, parent(code), tuple(others)) for code, (first, *others) in descriptions.items()]


def infer_icd_version(codes: Iterable[str]) -> int | None:
    """Infer whether a list of codes is ICD-9 or ICD-10, or return None if it is neither.

    The majority decides, because a single code can be ambiguous: both versions have E and V codes.
    """
    initials = [normalize_code(code)[:1] for code in codes if any(map(str.isdigit, code[:3]))]
    digits = sum(map(str.isdigit, initials))
    letters = sum(initial.isalpha() and initial not in "EV" for initial in initials)
    return 9 if digits > letters else 10 if letters else None


def refuse_procedures(codes: Iterable[str], name: str) -> None:
    """Raise an error if a list of codes is ICD-10-PCS. Codes of digits alone, as ICD-9's are, do not count."""
    lettered = [code for code in (code.strip().upper() for code in codes) if not code.isdigit()]
    if 2 * sum(bool(_PROCEDURE.fullmatch(code)) for code in lettered) > len(lettered):
        raise procedures_refused(name)


def procedures_refused(name: str) -> CrosswardError:
    """Return the error for a file of procedure codes."""
    return CrosswardError(f"{name} holds procedure codes (ICD-10-PCS). crossward assigns diagnoses: give it ICD-10-CM.")
