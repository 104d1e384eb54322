"""A code system: its codes, their hierarchy and their rules."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from crossward.icd.chapters import chapter
from crossward.icd.entries import Entry, is_block, undotted
from crossward.icd.listing import listed_entries, revision_of
from crossward.icd.references import referred_to
from crossward.icd.spelling import dotted, tidy, without_marks
from crossward.icd.tabular import packaged_tabular, read_tabular

_ICD_10_CM = "ICD-10-CM "


class Status(StrEnum):
    BILLABLE = "billable"
    INCOMPLETE = "incomplete"
    UNKNOWN = "unknown"


@dataclass(frozen=True, eq=False)
class CodeSystem:
    """Methods take codes as `spell` gives them, and answer sensibly for codes that the system lacks."""

    name: str
    icd_version: int | None
    entries: dict[str, Entry] = field(repr=False)
    in_force: tuple[date, date] | None = None

    @staticmethod
    @cache
    def builtin() -> "CodeSystem":
        """ICD-10-CM, April 2026."""
        _, entries = read_tabular(packaged_tabular())
        return CodeSystem(f"{_ICD_10_CM}2026-04", 10, _by_code(entries), (date(2026, 4, 1), date(2026, 9, 30)))

    @staticmethod
    def from_tabular(path: Path) -> "CodeSystem":
        """Any year's ICD-10-CM. The XML names its fiscal year, but not whether it is the April update."""
        year, entries = read_tabular(path)
        return CodeSystem(f"{_ICD_10_CM}FY{year}", 10, _by_code(entries), (date(year - 1, 10, 1), date(year, 9, 30)))

    @staticmethod
    def from_rows(name: str, rows: Iterable[tuple[str, str]], icd_version: int | None = None) -> "CodeSystem":
        """Any list of (code, description). A code with nothing under it counts as billable."""
        rows = list(rows)
        icd_version = icd_version or revision_of(code for code, _ in rows)
        return CodeSystem(name, icd_version, _by_code(listed_entries(rows, icd_version)))

    def to_data(self) -> dict[str, Any]:
        in_force = self.in_force and [day.isoformat() for day in self.in_force]
        entries = list(self.entries.values())
        return {"name": self.name, "icd_version": self.icd_version, "in_force": in_force, "entries": entries}

    @staticmethod
    def from_data(data: dict[str, Any]) -> "CodeSystem":
        entries = (
            Entry(code, description, parent, tuple(terms), tuple(map(tuple, sevenths)), *map(tuple, notes))
            for code, description, parent, terms, sevenths, *notes in data["entries"]
        )
        in_force = data["in_force"] and tuple(map(date.fromisoformat, data["in_force"]))
        return CodeSystem(data["name"], data["icd_version"], _by_code(entries), in_force)

    @property
    def is_icd10cm(self) -> bool:
        """Whether this is a release of the CDC's list, to which crossward's shorthand and conventions apply."""
        return self.name.startswith(_ICD_10_CM)

    def spell(self, typed: str) -> str:
        """The code as this system writes it. One that it lacks is tidied and kept."""
        code = tidy(typed)
        if code in self.entries:
            return code
        code = without_marks(code)
        return self._by_key.get(undotted(code)) or (dotted(code) if self.icd_version == 10 else code)

    def entry(self, code: str) -> Entry | None:
        """The entry of a code, which may carry placeholders and a seventh character beyond the entry's own."""
        if found := self.entries.get(code):
            return found
        key = undotted(code)
        stems = (key[:length] for length in range(min(len(key), 6), 2, -1) if not key[length:6].strip("X"))
        stem = next(filter(self._by_key.__contains__, stems), None)
        found = self.entries[self._by_key[stem]] if stem else None
        return found if found and found.sevenths and (len(key) < 7 or key[6:] in dict(found.sevenths)) else None

    def status(self, code: str) -> Status:
        entry = self.entry(code)
        if entry is None:
            return Status.UNKNOWN
        if entry.sevenths:
            return Status.BILLABLE if len(undotted(code)) == 7 else Status.INCOMPLETE
        return Status.INCOMPLETE if code in self.children or is_block(code) else Status.BILLABLE

    def describe(self, code: str) -> str:
        """The official description, or an empty one for a code that the system lacks."""
        entry = self.entry(code)
        if entry is None:
            return ""
        meaning = dict(entry.sevenths).get(undotted(code)[6:])
        return f"{entry.description}, {meaning}" if meaning else entry.description

    def nearest(self, code: str) -> Entry | None:
        """The code's entry or, for one that the system lacks, the closest entry above it."""
        key = undotted(code)
        above = (self._by_key.get(key[:length]) for length in range(len(key) - 1, 2, -1))
        return self.entry(code) or next((self.entries[each] for each in above if each), None)

    def lineage(self, code: str) -> Iterator[Entry]:
        """The code's nearest entry, then each one above it up to the chapter."""
        entry = self.nearest(code)
        while entry:
            yield entry
            entry = self.entries[entry.parent] if entry.parent else None

    def completions(self, code: str) -> list[str]:
        """The code with each seventh character that it takes."""
        entry = self.entry(code)
        return [dotted(undotted(entry.code).ljust(6, "X") + seventh) for seventh, _ in entry.sevenths] if entry else []

    def category(self, code: str) -> str:
        """The first three characters, or four for ICD-9's E codes. A block is its own category."""
        if is_block(code) or self.icd_version is None:
            return code.partition(".")[0]
        return undotted(code)[: 4 if self.icd_version == 9 and code.startswith("E") else 3]

    def chapter(self, code: str) -> str:
        return chapter(code, self.icd_version)

    def chapters(self, codes: Iterable[str]) -> Counter[str]:
        return Counter(map(self.chapter, codes))

    def exclusions(self, codes: Iterable[str]) -> dict[tuple[str, str], str]:
        """By (code, other), the Excludes1 note, the code's own or inherited, that forbids the other beside it."""
        by_key = {undotted(code): code for code in codes}
        keys = sorted(by_key)
        found: dict[tuple[str, str], str] = {}
        for key, code in by_key.items():
            for note in (note for entry in self.lineage(code) for note in entry.excludes1):
                if key not in (others := referred_to(note, keys)):
                    found |= {pair: note for other in others if (pair := (code, by_key[other])) not in found}
        return found

    @cached_property
    def fingerprint(self) -> str:
        """The same for two systems with the same entries, whatever their files were called."""
        return hashlib.blake2b(json.dumps(list(self.entries.values())).encode(), digest_size=12).hexdigest()

    @cached_property
    def children(self) -> dict[str, list[str]]:
        """The entries directly under each entry that has any."""
        children: dict[str, list[str]] = {}
        for entry in self.entries.values():
            if entry.parent:
                children.setdefault(entry.parent, []).append(entry.code)
        return children

    @cached_property
    def _by_key(self) -> dict[str, str]:
        return {undotted(code): code for code in self.entries}


def _by_code(entries: Iterable[Entry]) -> dict[str, Entry]:
    return {entry.code: entry for entry in entries}
