"""A tabular list's entries in the cache, from which only those that are used get parsed."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from crossward.caches import cached_table, version_of_files
from crossward.icd.entries import Entry


class CachedEntries(Mapping[str, Entry]):
    """The entries of a tabular list, by code.

    Args:
        read: Returns the fiscal year and the entries. It is called only if they are not in the cache.
        sources: The files that `read` reads.
    """

    def __init__(self, read: Callable[[], tuple[int, list[Entry]]], *sources: Path) -> None:
        def build() -> tuple[Any, dict[str, Entry]]:
            year, listed = read()
            entries = {entry.code: entry for entry in listed}
            return (year, fingerprint_of(entries.values()), children_of(entries.values())), entries

        readers = (
            Path(__file__).with_name(f"{name}.py") for name in ("addenda", "cached_entries", "entries", "tabular")
        )
        header, self._rows = cached_table(f"tabular-{version_of_files(*sources, *readers)}", build)
        self.year: int = header[0]
        self.fingerprint: str = header[1]
        self.children: dict[str, list[str]] = header[2]
        self._parsed: dict[str, Entry] = {}

    def __getitem__(self, code: str) -> Entry:
        if code not in self._parsed:
            self._parsed[code] = entry_from_data(json.loads(self._rows[code]))
        return self._parsed[code]

    def get(self, code: str, default: Any = None) -> Any:
        return self._parsed.get(code) or (self[code] if code in self._rows else default)

    def __contains__(self, code: object) -> bool:
        return code in self._rows

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)


def entry_from_data(fields: Iterable[Any]) -> Entry:
    """Rebuild an entry that was written as JSON."""
    code, description, parent, terms, seventh_characters, *notes = fields
    return Entry(code, description, parent, tuple(terms), tuple(map(tuple, seventh_characters)), *map(tuple, notes))


def fingerprint_of(entries: Iterable[Entry]) -> str:
    """Return a hash of the entries."""
    return hashlib.blake2b(json.dumps(list(entries)).encode(), digest_size=12).hexdigest()


def children_of(entries: Iterable[Entry]) -> dict[str, list[str]]:
    """Return the codes directly under each entry that has any."""
    children: dict[str, list[str]] = {}
    for entry in entries:
        if entry.parent:
            children.setdefault(entry.parent, []).append(entry.code)
    return children
