"""CMS's list of the codes that are exempt from present-on-admission reporting."""

import re
from pathlib import Path

from crossward.errors import CrosswardError
from crossward.icd.entries import undotted

_ROW = re.compile(r'^(?:\d+[\t ,]+)?"?([A-Z][0-9A][0-9A-Z]\.?[0-9A-Z]{0,4})\b', re.MULTILINE)
_YEAR = re.compile(r"(?:order|fy)[ _-]?(?:20)?(\d\d)|20([1-9]\d)", re.IGNORECASE)


def exempt_codes(path: Path) -> frozenset[str]:
    """Return the codes of a list, without their dots. A row has an optional order number, the code and its title."""
    return frozenset(map(undotted, _ROW.findall(path.read_text("latin-1"))))


def fiscal_year(path: Path, name: str) -> int:
    """Return a list's fiscal year, which its first column's heading or else its name gives."""
    heading = path.read_text("latin-1").partition("\n")[0]
    found = _YEAR.search(heading[:20]) or _YEAR.search(name.rpartition("/")[2]) or _YEAR.search(name)
    if not found:
        raise CrosswardError(f"{name} does not say which year it is for. Put the fiscal year in its name.")
    return 2000 + int(found[1] or found[2])
