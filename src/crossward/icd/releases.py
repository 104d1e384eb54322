"""The releases of ICD-10-CM that ship with crossward or are installed, and which one is in force on a day."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from functools import cache, cached_property
from pathlib import Path

import platformdirs

from crossward.errors import CrosswardError
from crossward.icd.addenda import CHANGES_2027, with_changes
from crossward.icd.alphabetic_index import AlphabeticIndex
from crossward.icd.cached_entries import CachedEntries
from crossward.icd.entries import undotted
from crossward.icd.periods import APRIL_2026, FY2027, Period
from crossward.icd.poa import exempt_codes
from crossward.icd.system import CodeSystem
from crossward.icd.tabular import packaged_tabular, read_tabular

MANIFEST = "release.json"
FORMAT = 1


class Part(StrEnum):
    """One of the files of a release."""

    TABULAR = "tabular list"
    INDEX = "Alphabetic Index"
    NEOPLASMS = "table of neoplasms"
    DRUGS = "table of drugs"
    EXTERNAL_CAUSES = "index of external causes"
    POA = "POA-exempt list"


FILE_NAMES = {part: f"{part.name.lower()}.{'txt' if part == Part.POA else 'xml'}" for part in Part}
_INDEX_PARTS = (Part.INDEX, Part.NEOPLASMS, Part.DRUGS, Part.EXTERNAL_CAUSES)


@dataclass(frozen=True, eq=False)
class ReleaseFolder:
    """A folder that holds some parts of one release, and a manifest that lists them."""

    path: Path
    period: Period
    digests: dict[Part, str]

    @staticmethod
    def open(path: Path) -> "ReleaseFolder":
        """Read a folder's manifest, and check that its files are there."""
        try:
            manifest = json.loads((path / MANIFEST).read_bytes())
            if manifest["format"] != FORMAT:
                raise CrosswardError(f"{path} was installed by a newer crossward. Upgrade, or install it again.")
            digests = {Part[name.upper()]: digest for name, digest in manifest["digests"].items()}
            for part in digests:
                (path / FILE_NAMES[part]).stat()
            return ReleaseFolder(path, Period(manifest["year"], manifest["is_april_update"]), digests)
        except (OSError, ValueError, KeyError, TypeError):
            raise CrosswardError(f"The release in {path} is damaged. Install it again, or delete the folder.") from None

    def write_manifest(self) -> None:
        """Write the manifest that `open` reads."""
        digests = {part.name.lower(): digest for part, digest in self.digests.items()}
        manifest = {"format": FORMAT, **self.period._asdict(), "digests": digests}
        (self.path / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", "utf-8")

    def file(self, part: Part) -> Path:
        """Return the path of one part."""
        return self.path / FILE_NAMES[part]

    @cached_property
    def system(self) -> CodeSystem:
        """The tabular list."""
        return CodeSystem.from_tabular(self.file(Part.TABULAR), self.period)


@dataclass(frozen=True, eq=False)
class Release:
    """A tabular list, with the Index and the POA-exempt list that serve it, if any are installed."""

    system: CodeSystem
    index: AlphabeticIndex | None = None
    poa_list: ReleaseFolder | None = field(default=None, repr=False)

    @property
    def fingerprint(self) -> str:
        """A hash of the tabular list and the Index."""
        return self.system.fingerprint + (self.index.fingerprint if self.index else "")

    def is_poa_exempt(self, code: str) -> bool | None:
        """Whether a billable code is exempt from present-on-admission reporting, or None if that is not known.

        It is not known without CMS's list. With another year's list, it is not known for an unlisted code in a
        category that has exempt ones, since the code may be newer than the list.
        """
        if not self.poa_list:
            return None
        key, (listed, groups) = undotted(code), _exempt(self.poa_list)
        if any(key[:length] in listed for length in range(3, len(key) + 1)):
            return True
        is_own_list = self.system.in_force and self.system.in_force[1].year == self.poa_list.period.year
        return False if is_own_list or (key[:3], key[6:]) not in groups else None


@dataclass(frozen=True, slots=True)
class ReleaseInfo:
    """A release that notes can be coded in, as `crossward release list` shows it.

    Attributes:
        name: The name that results give as their `code_system`.
        first_day: The first day on which it is in force.
        last_day: The last.
        folder: Where it is installed, or None if it ships with crossward.
        index: The name of the release whose Alphabetic Index serves it, or None if no Index is installed.
        poa_list: The fiscal year of the POA-exempt list that serves it, or None if no list is installed.
    """

    name: str
    first_day: date
    last_day: date
    folder: Path | None
    index: str | None
    poa_list: int | None


class Releases:
    """The releases that a coder chooses among. Each is read when it is first used.

    Args:
        folders: The installed releases and lists. The first of two that are equally near serves a release.
        system: A tabular list to add to the shipped and installed ones, in place of any with its name.
        only: Whether `system` is to be used for every date.
    """

    def __init__(
        self, folders: Sequence[ReleaseFolder] = (), system: CodeSystem | None = None, *, only: bool = False
    ) -> None:
        self.folders, self.system, self.only = folders, system, only
        self._installed = {folder.period.name: folder for folder in folders if Part.TABULAR in folder.digests}
        periods = [] if only else [APRIL_2026, FY2027, *(folder.period for folder in self._installed.values())]
        self._in_force = {period.name: period.in_force for period in periods}
        if system:
            self._in_force[system.name] = system.in_force or (date.min, date.max)
        self._loaded: dict[str, Release] = {}

    def __reduce__(self) -> tuple[object, ...]:
        return _releases, (self.folders, self.system, self.only)

    def name_on(self, day: date) -> str:
        """Return the name of the release in force on a day or, if none is, of the nearest one."""

        def distance(name: str) -> tuple[int, int]:
            first, last = self._in_force[name]
            return max((first - day).days, (day - last).days, 0), -first.toordinal()

        return min(self._in_force, key=distance)

    def in_force(self, name: str) -> tuple[date, date]:
        """Return the first and last day of a release."""
        return self._in_force[name]

    def __getitem__(self, name: str) -> Release:
        if name not in self._loaded:
            index, poa_list = self._nearest_with(Part.INDEX, name), self._nearest_with(Part.POA, name)
            self._loaded[name] = Release(self._system(name), _index(index) if index else None, poa_list)
        return self._loaded[name]

    def describe(self) -> list[ReleaseInfo]:
        """Describe each release, oldest first, without reading any."""
        described = []
        for name in sorted(self._in_force, key=self._in_force.__getitem__):
            own, index, poa = self._installed.get(name), *(self._nearest_with(p, name) for p in (Part.INDEX, Part.POA))
            serving = index.period.name if index else None, poa.period.year if poa else None
            described.append(ReleaseInfo(name, *self._in_force[name], own.path if own else None, *serving))
        return described

    def _system(self, name: str) -> CodeSystem:
        if self.system and name == self.system.name:
            return self.system
        if name in self._installed:
            return self._installed[name].system
        return CodeSystem.builtin() if name == APRIL_2026.name else _fy2027()

    def _nearest_with(self, part: Part, name: str) -> ReleaseFolder | None:
        first, last = self._in_force[name]

        def distance(folder: ReleaseFolder) -> tuple[int, int]:
            return abs(folder.period.year - last.year), abs((folder.period.in_force[0] - first).days)

        return min((folder for folder in self.folders if part in folder.digests), key=distance, default=None)


def releases_folder() -> Path:
    """Return the folder of installed releases: `CROSSWARD_RELEASES`, or `releases` in the user's data folder."""
    return Path(os.environ.get("CROSSWARD_RELEASES") or Path(platformdirs.user_data_dir("crossward"), "releases"))


def installed_folders() -> list[ReleaseFolder]:
    """Return the installed releases and lists."""
    return [ReleaseFolder.open(manifest.parent) for manifest in sorted(releases_folder().glob(f"[!.]*/{MANIFEST}"))]


def is_url(source: str | Path) -> bool:
    """Whether a user's source of a release is to be downloaded."""
    return isinstance(source, str) and source.lower().startswith(("http://", "https://"))


def _releases(folders: Sequence[ReleaseFolder], system: CodeSystem | None, only: bool) -> Releases:
    return Releases(folders, system, only=only)


def _index(folder: ReleaseFolder) -> AlphabeticIndex:
    parts = [part for part in _INDEX_PARTS if part in folder.digests]
    files = {part.name.lower(): folder.file(part) for part in parts}
    return AlphabeticIndex(files, "".join(folder.digests[part][:8] for part in parts))


@cache
def _exempt(folder: ReleaseFolder) -> tuple[frozenset[str], set[tuple[str, str]]]:
    """Return a list's codes, and the category and seventh character of each."""
    listed = exempt_codes(folder.file(Part.POA))
    return listed, {(key[:3], key[6:]) for key in listed}


@cache
def _fy2027() -> CodeSystem:
    april = packaged_tabular()
    entries = CachedEntries(lambda: (2027, with_changes(read_tabular(april)[1], CHANGES_2027)), april, CHANGES_2027)
    return CodeSystem(FY2027.name, 10, entries, FY2027.in_force)
