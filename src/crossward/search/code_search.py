"""`lookup`: codes that match a query, each with its place in the hierarchy, its notes and its releases."""

import threading
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from crossward.coding.coder import Coder
from crossward.errors import CrosswardError
from crossward.icd import instructions
from crossward.icd.successors import successors
from crossward.icd.system import CodeStatus, CodeSystem
from crossward.notes.dates import readings
from crossward.search.ranking import Ranker

MAX_QUERY_CHARACTERS = 500


@dataclass(frozen=True, slots=True)
class Heading:
    """A chapter, block, category or subcategory."""

    code: str
    description: str


@dataclass(frozen=True, slots=True)
class FoundCode:
    """A code that matches a query.

    Attributes:
        code: The code, as its code system writes it.
        description: Its title.
        billable: Whether it can go on a claim in the release that was searched.
        has_children: Whether more characters can be added to it.
        hierarchy: The headings above it, from its chapter down.
        terms: Its inclusion terms.
        excludes1: Its Excludes1 notes, with those of the headings above it.
        code_first: Likewise its "Code first" notes.
        use_additional: Likewise its "Use additional code" notes.
        releases: The names of the shipped and installed releases in which it is billable.
    """

    code: str
    description: str
    billable: bool
    has_children: bool
    hierarchy: tuple[Heading, ...]
    terms: tuple[str, ...]
    excludes1: tuple[str, ...]
    code_first: tuple[str, ...]
    use_additional: tuple[str, ...]
    releases: tuple[str, ...]

    def to_data(self) -> dict[str, Any]:
        """Return the code as plain data, as `crossward lookup --json` prints it."""
        return {name: list(value) if isinstance(value, tuple) else value for name, value in asdict(self).items()}


def lookup(
    query: str, *, top: int = 10, date: str = "", code_system: str | Path | CodeSystem | None = None
) -> list[FoundCode]:
    """Return the codes that match a query, best first. For many queries, keep one `CodeSearch`.

    Args:
        query: A clinician's or a patient's words, shorthand, or the start of a code.
        top: The most codes to return.
        date: A day, such as "2026-10-01", whose release is searched. The default is today.
        code_system: A release or a table of codes to search instead, as for `Coder.builtin`.
    """
    return CodeSearch(Coder.builtin(code_system)).find(query, top=top, date=date)


class CodeSearch:
    """Searches and browses the code system of a coder. It is safe to use from any thread.

    Args:
        coder: The coder whose releases are searched. By default, the built-in one.
    """

    def __init__(self, coder: Coder | None = None) -> None:
        self._coder = coder or Coder.builtin()
        self._rankers: dict[str, Ranker] = {}
        self._lock = threading.Lock()

    def prepare(self) -> None:
        """Load the index now, so that the first search does not wait for it."""
        self.find("fever")

    def find(self, query: str, *, top: int = 10, date: str = "") -> list[FoundCode]:
        """Return the codes that match a query, best first. The arguments are those of `lookup`."""
        if len(query) > MAX_QUERY_CHARACTERS:
            raise CrosswardError(f"A query may have {MAX_QUERY_CHARACTERS} characters. Use `code` for a whole note.")
        if top < 1:
            raise CrosswardError("--top must be 1 or more.")
        if date and not readings(date):
            raise CrosswardError("--date is not a date. Write it as YYYY-MM-DD.")
        release = self._coder.release_of(date)
        system = release.system
        with self._lock:
            if system.name not in self._rankers:
                self._rankers[system.name] = Ranker(release, partial(self._coder.billing_coder, date))
            codes = self._of_another_release(query, system) or self._rankers[system.name].codes(query, top)
        return [self._described(code, system) for code in codes[:top]]

    def under(self, code: str, *, date: str = "") -> tuple[FoundCode | None, list[FoundCode]]:
        """Return a heading and the codes directly under it. For a code with none under it, those of its own heading."""
        system = self._coder.release_of(date).system
        heading = code if _children(code, system) else next(iter(_above(code, system)), None)
        if heading is None:
            return None, []
        return self._described(heading, system), [self._described(each, system) for each in _children(heading, system)]

    def _of_another_release(self, query: str, system: CodeSystem) -> list[str]:
        """If the query is a code that only another release has: that code, and then what this one has in its place."""
        code = system.spell(query)
        is_elsewhere = code[1:2].isdigit() and not system.entry(code) and self._having(code)
        return [code, *successors(code, system)] if is_elsewhere else []

    def _having(self, code: str) -> list[CodeSystem]:
        releases = self._coder.releases
        systems = (releases[release.name].system for release in releases.describe())
        return [system for system in systems if system.entry(code)]

    def _described(self, code: str, searched: CodeSystem) -> FoundCode:
        having = self._having(code)
        system = searched if searched.entry(code) else having[-1]
        lineage = list(system.lineage(code))
        return FoundCode(
            code=code,
            description=system.describe(code),
            billable=searched.status(code) == CodeStatus.BILLABLE,
            has_children=bool(_children(code, searched)),
            hierarchy=tuple(Heading(above, system.describe(above)) for above in reversed(_above(code, system))),
            terms=lineage[0].terms,
            excludes1=tuple(note for entry in lineage for note in entry.excludes1),
            code_first=tuple(map(str, instructions.code_first(code, system))),
            use_additional=tuple(map(str, instructions.use_additional(code, system))),
            releases=tuple(other.name for other in having if other.status(code) == CodeStatus.BILLABLE),
        )


def _children(code: str, system: CodeSystem) -> list[str]:
    if system.status(code) != CodeStatus.INCOMPLETE:
        return []
    return system.children.get(code) or system.completions(code)


def _above(code: str, system: CodeSystem) -> list[str]:
    """The headings above a code, nearest first."""
    return [entry.code for entry in system.lineage(code) if entry.code != code]
