"""A code system: its codes, their hierarchy and their rules."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from crossward.errors import CrosswardError
from crossward.icd.cached_entries import CachedEntries, children_of, entry_from_data, fingerprint_of
from crossward.icd.chapters import chapter
from crossward.icd.entries import Entry, is_block, undotted
from crossward.icd.listing import entries_from_rows, infer_icd_version, refuse_procedures
from crossward.icd.periods import APRIL_2026, ICD_10_CM, Period, names_april
from crossward.icd.references import referred_to
from crossward.icd.spelling import dotted, normalize_code, without_marks
from crossward.icd.tabular import packaged_tabular, read_tabular


class CodeStatus(StrEnum):
    """Whether a code is billable, needs more characters, or is not in the code system."""

    BILLABLE = "billable"
    INCOMPLETE = "incomplete"
    UNKNOWN = "unknown"


@dataclass(frozen=True, eq=False)
class CodeSystem:
    """A set of diagnosis codes with their descriptions, hierarchy and instructional notes.

    Get one from `builtin`, `from_tabular` or `from_rows`. Methods expect codes in the form that `spell` returns, and
    none of them raises an error for an unknown code.

    Attributes:
        name: The system and its release, such as "ICD-10-CM 2026-04".
        icd_version: 9 or 10, or None if the codes are not ICD.
        entries: Every chapter, block, category and code, by its code.
        in_force: The first and last day on which the release is valid, if known.
    """

    name: str
    icd_version: int | None
    entries: Mapping[str, Entry] = field(repr=False)
    in_force: tuple[date, date] | None = None

    @staticmethod
    @cache
    def builtin() -> "CodeSystem":
        """Return the April 2026 release of ICD-10-CM, which is installed with crossward."""
        return CodeSystem.from_tabular(packaged_tabular(), APRIL_2026)

    @staticmethod
    def from_tabular(path: Path, period: Period | None = None) -> "CodeSystem":
        """Read any year's ICD-10-CM from the CDC's tabular list.

        Args:
            path: The tabular list's XML file.
            period: Which release it is. By default it is that of the fiscal year that the file states, or that year's
                April update if the file's name says April.
        """
        try:
            entries = CachedEntries(lambda: read_tabular(Path(path)), Path(path))
        except OSError as error:
            raise CrosswardError(f"{path} could not be read: {error.strerror}.") from None
        period = period or Period(entries.year, names_april(Path(path).name))
        return CodeSystem(period.name, 10, entries, period.in_force)

    @staticmethod
    def from_rows(name: str, rows: Iterable[tuple[str, str]], icd_version: int | None = None) -> "CodeSystem":
        """Build a code system from a list of codes. A code with no codes under it is billable.

        Args:
            name: What to call the system in outputs.
            rows: (code, description) pairs. Further rows for one code add synonyms.
            icd_version: 9 or 10. By default it is inferred from the codes.
        """
        rows = list(rows)
        refuse_procedures((code for code, _ in rows), name)
        icd_version = icd_version or infer_icd_version(code for code, _ in rows)
        return CodeSystem(name, icd_version, _by_code(entries_from_rows(rows, icd_version)))

    def to_data(self) -> dict[str, Any]:
        """Return the code system as data that can be written as JSON."""
        in_force = self.in_force and [day.isoformat() for day in self.in_force]
        entries = list(self.entries.values())
        return {"name": self.name, "icd_version": self.icd_version, "in_force": in_force, "entries": entries}

    @staticmethod
    def from_data(data: dict[str, Any]) -> "CodeSystem":
        """Rebuild a code system from the result of `to_data`."""
        entries = map(entry_from_data, data["entries"])
        in_force = data["in_force"] and tuple(map(date.fromisoformat, data["in_force"]))
        return CodeSystem(data["name"], data["icd_version"], _by_code(entries), in_force)

    @property
    def is_icd10cm(self) -> bool:
        """Whether this is a release of ICD-10-CM, to which the built-in synonyms and coding guidelines apply."""
        return self.name.startswith(ICD_10_CM)

    def spell(self, typed: str) -> str:
        """Return a code in this system's standard form, such as "J18.9" for "j189".

        Args:
            typed: The code as it was typed. An unknown code is normalized and returned too.
        """
        code = normalize_code(typed)
        if code in self.entries:
            return code
        code = without_marks(code)
        return self._by_undotted.get(undotted(code)) or (dotted(code) if self.icd_version == 10 else code)

    def entry(self, code: str) -> Entry | None:
        """Return a code's entry, or None. The code may end in placeholder Xs and a seventh character."""
        if entry := self.entries.get(code):
            return entry
        key = undotted(code)
        stems = (key[:length] for length in range(min(len(key), 6), 2, -1) if not key[length:6].strip("X"))
        stem = next(filter(self._by_undotted.__contains__, stems), None)
        entry = self.entries[self._by_undotted[stem]] if stem else None
        return (
            entry
            if entry and entry.seventh_characters and (len(key) < 7 or key[6:] in dict(entry.seventh_characters))
            else None
        )

    def status(self, code: str) -> CodeStatus:
        """Return whether a code is billable, incomplete or unknown."""
        entry = self.entry(code)
        if entry is None:
            return CodeStatus.UNKNOWN
        if entry.seventh_characters:
            return CodeStatus.BILLABLE if len(undotted(code)) == 7 else CodeStatus.INCOMPLETE
        return CodeStatus.INCOMPLETE if code in self.children or is_block(code) else CodeStatus.BILLABLE

    def describe(self, code: str) -> str:
        """Return a code's official description, or an empty string for an unknown code."""
        entry = self.entry(code)
        if entry is None:
            return ""
        meaning = dict(entry.seventh_characters).get(undotted(code)[6:])
        return f"{entry.description}, {meaning}" if meaning else entry.description

    def nearest(self, code: str) -> Entry | None:
        """Return a code's entry or, for an unknown code, the entry of its longest known prefix."""
        key = undotted(code)
        prefixes = (self._by_undotted.get(key[:length]) for length in range(len(key) - 1, 2, -1))
        return self.entry(code) or next((self.entries[prefix] for prefix in prefixes if prefix), None)

    def lineage(self, code: str) -> Iterator[Entry]:
        """Yield a code's nearest entry, then its ancestors up to the chapter."""
        entry = self.nearest(code)
        while entry:
            yield entry
            entry = self.entries[entry.parent] if entry.parent else None

    def leaves(self, code: str) -> Iterator[str]:
        """Yield the codes under an entry that have none under them, or the entry itself if it has none."""
        children = self.children.get(code)
        if not children:
            yield code
        for child in children or ():
            yield from self.leaves(child)

    def completions(self, code: str) -> list[str]:
        """Return a code with each seventh character that it takes, or an empty list if it takes none."""
        entry = self.entry(code)
        return (
            [dotted(undotted(entry.code).ljust(6, "X") + seventh) for seventh, _ in entry.seventh_characters]
            if entry
            else []
        )

    def category(self, code: str) -> str:
        """Return a code's category: its first three characters, or four for ICD-9's E codes.

        A block is returned unchanged.
        """
        if is_block(code) or self.icd_version is None:
            return code.partition(".")[0]
        return undotted(code)[: 4 if self.icd_version == 9 and code.startswith("E") else 3]

    def chapter(self, code: str) -> str:
        """Return the range and title of a code's chapter."""
        return chapter(code, self.icd_version)

    def chapters(self, codes: Iterable[str]) -> Counter[str]:
        """Count the codes in each chapter."""
        return Counter(map(self.chapter, codes))

    def exclusions(self, codes: Iterable[str]) -> dict[tuple[str, str], str]:
        """Find the pairs of codes that an Excludes1 note forbids together.

        Args:
            codes: The codes of one note or claim.

        Returns:
            The text of the Excludes1 note for each (code, excluded code) pair. Inherited notes count.
        """
        by_key = {undotted(code): code for code in codes}
        keys = sorted(by_key)
        conflicts: dict[tuple[str, str], str] = {}
        for key, code in by_key.items():
            for note in (note for entry in self.lineage(code) for note in entry.excludes1):
                if key not in (others := referred_to(note, keys)):
                    conflicts |= {pair: note for other in others if (pair := (code, by_key[other])) not in conflicts}
        return conflicts

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the entries, which does not depend on the system's name or file."""
        entries = self.entries
        return entries.fingerprint if isinstance(entries, CachedEntries) else fingerprint_of(entries.values())

    @cached_property
    def children(self) -> dict[str, list[str]]:
        """The codes directly under each entry that has any."""
        entries = self.entries
        return entries.children if isinstance(entries, CachedEntries) else children_of(entries.values())

    @cached_property
    def _by_undotted(self) -> dict[str, str]:
        return {undotted(code): code for code in self.entries}


def _by_code(entries: Iterable[Entry]) -> dict[str, Entry]:
    return {entry.code: entry for entry in entries}
