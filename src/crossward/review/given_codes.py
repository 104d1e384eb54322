"""The codes that a table already has for the notes of a review."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from crossward.errors import CrosswardError
from crossward.icd.spelling import looks_like_a_code
from crossward.icd.system import CodeSystem
from crossward.notes.columns import Header
from crossward.notes.labels import principal_reader, split_codes, stated_version
from crossward.notes.reading import Note
from crossward.progress import counted, log


class GivenCodes:
    """Reads a column of codes as training does, except that what cannot be used is skipped and the note is kept."""

    def __init__(self, header: Header, column: str, system: CodeSystem) -> None:
        self.column, self._columns, self._system = column, header.with_numbered(column), system
        self._version_of = stated_version(header, column)
        self._principal_of = principal_reader(header, header.find(["seq_num"]), system.spell, system.icd_version)
        self._skipped: dict[str, set[int]] = {}

    def attach(self, notes: Iterable[Note]) -> Iterator[Note]:
        """Yield the notes with their codes. Consecutive rows that repeat a note with another code become one."""
        for _, rows in groupby(map(self._with_codes, notes), lambda note: (note.id, note.patient, note.text)):
            first, *others = rows
            codes = tuple(code for row in (first, *others) for code in row.codes)
            if set(codes) == set(first.codes) and not any(map(self._other_version, (first, *others))):
                yield from (first, *others)
            else:
                principal = tuple(code for row in (first, *others) for code in row.principal)
                yield replace(first, codes=codes, principal=principal)

    def of_row(self, note: Note) -> list[str]:
        """Return the codes in a note's own cells."""
        system = self._system
        typed = split_codes(";".join(note.fields[column] for column in self._columns), system.icd_version)
        if typed and (version := self._other_version(note)):
            self._skipped.setdefault(f"ICD-{version} codes", set()).add(note.row)
            return []
        spelled = map(system.spell, typed)
        codes = [code for code in spelled if system.entry(code) or looks_like_a_code(code, system.icd_version)]
        if len(codes) < len(typed):
            self._skipped.setdefault("words that are not codes", set()).add(note.row)
        return codes

    def report_skipped(self) -> None:
        """Log what was skipped, and where."""
        for what, rows in self._skipped.items():
            log.warning(
                "Skipped %s in %s of %s, from row %d on.", what, counted(len(rows), "row"), self.column, min(rows)
            )

    def _with_codes(self, note: Note) -> Note:
        codes = self.of_row(note)
        principal = tuple(code for code in self._principal_of(note.fields, codes) if code in codes)
        return replace(note, codes=tuple(codes), principal=principal)

    def _other_version(self, note: Note) -> int | None:
        """Return the row's ICD version, if it states one that is not the code system's."""
        try:
            version = self._version_of(note.row, note.fields)
        except CrosswardError:  # A cell such as "2024" names neither version, so the codes are judged by their form.
            return None
        return version if self._system.icd_version not in (None, version) else None


def principal_first(note: Note) -> tuple[str, ...]:
    """Return a note's distinct codes in the order of a claim, which begins with the principal diagnosis."""
    return tuple(sorted(dict.fromkeys(note.codes), key=lambda code: code not in note.principal))
