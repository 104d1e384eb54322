"""The guidelines' tables, in `data/guidelines`, and how a code is looked up in one."""

import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar

from crossward.icd.entries import undotted

_FOLDER = Path(__file__).parents[1] / "data" / "guidelines"
_Value = TypeVar("_Value")


@cache
def load(name: str) -> dict[str, Any]:
    """The tables of one file, by its name without `.toml`."""
    return tomllib.loads((_FOLDER / f"{name}.toml").read_text("utf-8"))


class CodeTable(Generic[_Value]):
    """A table whose keys each stand for the codes that start with them, or for a range such as `I20-I25`.

    A key may list several of these, with spaces between. The narrowest key that holds a code decides.
    """

    def __init__(self, table: Mapping[str, _Value]) -> None:
        rows = [(undotted(key), value) for keys, value in table.items() for key in keys.split()]
        self._prefixes = {key: value for key, value in rows if "-" not in key}
        ranges = [(key.partition("-")[0], key.partition("-")[2], value) for key, value in rows if "-" in key]
        self._ranges = sorted(sorted(ranges, key=lambda row: row[1]), key=lambda row: row[0], reverse=True)
        self.initials = {key[0] for key in self._prefixes} | {
            chr(letter) for first, last, _ in ranges for letter in range(ord(first[0]), ord(last[0]) + 1)
        }
        """The letters that its codes can start with."""
        self._found: dict[str, _Value | None] = {}

    def get(self, code: str) -> _Value | None:
        """The value for a code, or None if no key holds it."""
        if code not in self._found:
            self._found[code] = self._look_up(undotted(code))
        return self._found[code]

    def __contains__(self, code: object) -> bool:
        return isinstance(code, str) and bool(self.get(code))

    def _look_up(self, key: str) -> _Value | None:
        prefix = next((key[:length] for length in range(len(key), 0, -1) if key[:length] in self._prefixes), "")
        for first, last, value in self._ranges:
            if first <= key and key[: len(last)] <= last and len(prefix) < len(first):
                return value
        return self._prefixes.get(prefix)


@cache
def code_set(keys: str) -> CodeTable[bool]:
    """A set of codes, from keys as in `CodeTable`. A key after a minus sign takes codes out: `E08-E13 -E09`."""
    return CodeTable({key.removeprefix("-"): not key.startswith("-") for key in keys.split()})
