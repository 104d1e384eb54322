"""Attaching true codes to notes, from a column of the notes' table or from a second file with one code a row."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, groupby
from math import inf
from pathlib import Path

from crossward.errors import CrosswardError
from crossward.notes import columns
from crossward.notes.columns import Header, Layout, plain
from crossward.notes.formats import Row
from crossward.notes.reading import Note, NoteReader, grouped, key_of
from crossward.notes.tables import FORMATS, Source, Table, format_of, open_table
from crossward.progress import counted

_NO_CODE = {"na", "n/a", "nan", "none", "null", "<na>", "-"}
_YES = {"y", "yes", "true", "1"}
_DECIMAL_COMMA = re.compile(r"\b([^\W\d]\d[\dA-Za-z]),(?=\d)")
_SPACED_BLOCK = re.compile(r"(?<=\w\d\d) *[-‐-―−] *(?=[^\W\d]\d\d\b)")
_CODE = re.compile(r"""[^\s;,|、\[\]{}()'"“”‘’]+""")
_VERSION = re.compile(r"(?:icd)?(9|10)(?:cm)?")
_ONLY_IN = {9: re.compile(r"\d{3}(\.?\d{1,2})?|E[089]\d\d\.\d"), 10: re.compile(r"[A-DF-UW-Z]\d\w(\.?\w{1,4})?")}
_ICD_9_V_CODE = re.compile(r"V\d\d\.?\d{1,2}")


def split_codes(cell: str, icd_version: int | None = None) -> list[str]:
    """Split a cell into its codes, whichever separators, brackets or quotes it uses.

    Unless `icd_version` is 9, `J18,9` is read as one code with a decimal comma, since no ICD-10 code starts with a
    digit.
    """
    cell = _SPACED_BLOCK.sub("-", unicodedata.normalize("NFKC", cell))
    if icd_version != 9:
        cell = _DECIMAL_COMMA.sub(r"\1.", cell)
    return [code for code in _CODE.findall(cell) if code.lower() not in _NO_CODE]


def codes_column_names(icd_version: int | None) -> list[str]:
    """Return the usual names of a codes column, with those of the other ICD version last."""
    other = "icd10" if icd_version == 9 else "icd9"
    return sorted([*columns.CODES, *(f"{name}_1" for name in columns.CODES)], key=lambda name: other in name)


def stated_version(header: Header, codes_column: str) -> Callable[[int, Row], int | None]:
    """Return a function that gives the ICD version of a row, from its number and its cells.

    The version comes from the `icd_version` column or else from the name of the codes column. It is None if neither
    states one.
    """
    column = header.find(columns.ICD_VERSION)
    in_name = re.search("icd(9|10)", plain(codes_column))

    def version(number: int, row: Row) -> int | None:
        if column and (cell := key_of(row[column])):
            if match := _VERSION.fullmatch(plain(cell)):
                return int(match.group(1))
            raise CrosswardError(f"{header.source}, row {number}, has an {column} that is neither 9 nor 10.")
        return int(in_name.group(1)) if in_name else None

    return version


def principal_reader(
    header: Header, sequence: str | None, spell: Callable[[str], str | None], icd_version: int | None
) -> Callable[[Row, list[str]], list[str]]:
    """Return a function that gives the principal diagnosis that a row names, from the row and its codes.

    A `principal` column has the code, or marks the row with a yes. Without one, it is the code whose `sequence` is 1.
    """
    column = header.find(columns.PRINCIPAL)

    def read(row: Row, codes: list[str]) -> list[str]:
        if not column:
            return codes[:1] if sequence and key_of(row[sequence]) == "1" else []
        if key_of(row[column]).lower() in _YES:
            return codes[:1]
        return list(filter(None, map(spell, split_codes(row[column], icd_version))))

    return read


@dataclass(frozen=True, slots=True)
class LabelReader:
    """Reads the true codes of notes, for one ICD version.

    Attributes:
        icd_version: 9 or 10, or None to accept either. Rows of another version are skipped.
        spell: Returns a typed code's standard form, or None if it is not a code.
        left_out: Counts the skipped label rows, by reason.
        is_billable: Returns whether a code is a whole code of the code system.
        join_repeats: Whether rows without ids that repeat a text with other codes are one note.
    """

    icd_version: int | None
    spell: Callable[[str], str | None]
    left_out: Counter[str]
    is_billable: Callable[[str], bool] = lambda code: False
    join_repeats: bool = True
    _unstated: Counter[str] = field(default_factory=Counter)
    """Counts the labels that state no ICD version, by code."""

    def attach(self, notes: NoteReader, labels: Source | None = None) -> Iterator[Note]:
        """Yield each note that has labels, with its `codes` filled in.

        Args:
            notes: The notes. If labels are given for an admission, its notes are joined into one record.
            labels: A separate table of codes. Without one, the codes come from a column of the notes' table.
        """
        return self._from_column(notes) if labels is None else self._from_file(notes, labels)

    def _from_column(self, notes: NoteReader) -> Iterator[Note]:
        header = notes.header
        option = "--codes-column, or give a file of codes with --labels"
        column = header.required(notes.layout.codes, codes_column_names(self.icd_version), option, "codes")
        read = self._cell_reader(header, column)
        principal_of = principal_reader(header, header.find(["seq_num"]), self.spell, self.icd_version)

        def labelled() -> Iterator[Note]:
            for note in notes.ungrouped():
                if (codes := read(note.row, note.fields)) is None:
                    notes.left_out["coded in another ICD version"] += 1
                else:
                    principal = _among(principal_of(note.fields, codes), codes)
                    yield replace(note, codes=tuple(dict.fromkeys(codes)), principal=principal)
            self._check_version(header, column)

        merged = _merge_repeated_notes(labelled(), have_ids=notes.id_column is not None or not self.join_repeats)
        return grouped(merged, notes.group_column) if notes.group_column else merged

    def _from_file(self, notes: NoteReader, labels: Source) -> Iterator[Note]:
        table = self._open(labels, notes.layout)
        column = table.header.required(
            notes.layout.codes, codes_column_names(self.icd_version), "--codes-column", "codes"
        )
        note_key, label_key = _join_columns(notes, table.header)
        read = self._cell_reader(table.header, column)
        sequence = table.header.find(columns.SEQUENCE)
        principal_of = principal_reader(table.header, sequence, self.spell, self.icd_version)
        principals: dict[str, list[str]] = {}
        codes: dict[str, dict[str, float]] = {}
        rows: Counter[str] = Counter()
        other_version: set[str] = set()
        for number, row in table.rows:
            key = key_of(row[label_key]).removesuffix(".txt")
            if (found := read(number, row)) is None:
                other_version.add(key)
                self.left_out["of another ICD version"] += 1
            else:
                place = key_of(row[sequence]) if sequence else ""
                places = codes.setdefault(key, {})
                for code in found:
                    places.setdefault(code, float(place) if place.isdecimal() else inf)
                principals.setdefault(key, []).extend(principal_of(row, found))
                rows[key] += 1
        self._check_version(table.header, column)

        def labelled() -> Iterator[Note]:
            for note in notes.ungrouped():
                key = key_of(note.fields[note_key]).removesuffix(".txt")
                if key and key in codes:
                    rows.pop(key, None)
                    ordered = tuple(sorted(codes[key], key=codes[key].__getitem__))
                    yield replace(note, codes=ordered, principal=_among(principals[key], ordered))
                else:
                    notes.left_out["coded in another ICD version" if key in other_version else "without labels"] += 1
            self.left_out.update({"matching no note": rows.total()} if rows else {})

        group_column = notes.group_column or (note_key if note_key != notes.id_column else None)
        return grouped(labelled(), group_column) if group_column else labelled()

    def _check_version(self, header: Header, column: str) -> None:
        """Raise an error if labels that state no ICD version are plainly not of the code system's.

        ICD-9's V codes are also spelled like ICD-10's incomplete ones, so they decide only if they are most labels.
        """
        if self.icd_version is None:
            return
        other, total = 9 if self.icd_version == 10 else 10, self._unstated.total()
        foreign = [(code, count) for code, count in self._unstated.items() if not self.is_billable(code)]
        certain = sum(count for code, count in foreign if _ONLY_IN[other].fullmatch(code))
        likely = sum(count for code, count in foreign if other == 9 and _ICD_9_V_CODE.fullmatch(code))
        if (certain > 1 and certain > total / 50) or certain + likely > total / 2:
            raise CrosswardError(
                f"{header.source} has ICD-{other} codes in its column {column} ({certain + likely:,} of "
                f"{counted(total, 'label')}), and the code system is ICD-{self.icd_version}.\n"
                f"Give a table of ICD-{other}'s codes with --code-system, or add a column icd_version with 9 or 10."
            )

    def _open(self, labels: Source, layout: Layout) -> Table:
        is_file = isinstance(labels, str | Path) and format_of(Path(labels)) not in set(FORMATS) - {"txt"}
        named, how = layout.codes, Layout(format="csv" if is_file else None, encoding=layout.encoding)
        table = open_table(labels, [named] if named else columns.CODES, how)
        source, first = table.header.source, table.header.columns
        has_names = named or table.header.find((*columns.CODES, *columns.ID, *columns.ADMISSION))
        if len(first) != 2 or has_names or not self.spell(first[1]):
            return table
        pairs = chain([first], (tuple(row.values()) for _, row in table.rows))  # CodiEsp's file has no header
        rows = ({"id": cells[0], "code": cells[-1]} for cells in pairs)
        return Table(Header(source, ("id", "code")), enumerate(rows, 1))

    def _cell_reader(self, header: Header, column: str) -> Callable[[int, Row], list[str] | None]:
        """Return a function that gives a row's codes, or None if the row is of another ICD version."""
        version_of = stated_version(header, column)
        accepted, all_columns = self.icd_version, header.with_numbered(column)

        def read(number: int, row: Row) -> list[str] | None:
            nonlocal accepted
            version = version_of(number, row)
            accepted = accepted or version
            if version and version != accepted:
                if self.icd_version is None:
                    raise CrosswardError(f"{header.source} mixes ICD-9 and ICD-10. Pick one with --icd-version.")
                return None
            typed = split_codes(";".join(row[name] for name in all_columns), accepted)
            codes = list(filter(None, map(self.spell, typed)))
            if len(codes) < len(typed):
                raise CrosswardError(
                    f"{header.source}, row {number}, has words that are not codes in its column {column}.\n"
                    "Keep only codes there, or name the right column with --codes-column."
                )
            self._unstated.update(() if version else codes)
            return codes

        return read


def _among(principal: Iterable[str], codes: Container[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(code for code in principal if code in codes))


def _merge_repeated_notes(notes: Iterator[Note], *, have_ids: bool) -> Iterator[Note]:
    """Merge consecutive rows that repeat one note with different codes, as a database join produces.

    If the repeats add no code, they are kept as duplicate notes.
    """
    for _, rows in groupby(notes, lambda note: (have_ids and note.id, note.patient, note.text)):
        first, *others = rows
        if len(codes := tuple(dict.fromkeys(code for row in (first, *others) for code in row.codes))) > len(
            first.codes
        ):
            principal = next(filter(None, (row.principal for row in (first, *others))), ())
            yield replace(first, codes=codes, principal=principal)
        else:
            yield from (first, *others)


def _join_columns(notes: NoteReader, labels: Header) -> tuple[str, str]:
    """Return the notes' column and the labels' column to join on.

    MIMIC's `row_id` is never used, because each table numbers its rows separately.
    """
    if notes.layout.join_on:
        return notes.header.named(notes.layout.join_on, "--join-on"), labels.named(notes.layout.join_on, "--join-on")
    note_id_names = [notes.id_column] if notes.id_column and plain(notes.id_column) != "rowid" else []
    admissions = (name for name in columns.ADMISSION if labels.find([name]))
    for note_column, label_column in (
        ((note_id := labels.find(columns.NOTE_ID)) and (notes.header.find([note_id]) or notes.id_column), note_id),
        (admission := notes.header.find(admissions), admission and labels.find([admission])),
        (notes.id_column, labels.find([*note_id_names, "id"])),
    ):
        if note_column and label_column:
            return note_column, label_column
    raise CrosswardError(
        f"{notes.header.source} and {labels.source} have no note or admission id in common.\n"
        "Name the column that they share with --join-on."
    )
