"""Coded notes and labelled mentions in one form, so that one design serves both."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from crossward.assertion.mentions.reader import MentionReader
from crossward.errors import CrosswardError
from crossward.icd.system import CodeSystem
from crossward.notes.columns import ADMISSION, ID, NOTE_ID, PATIENT, Header, Layout
from crossward.notes.formats import Row
from crossward.notes.reading import key_of
from crossward.notes.tables import Source
from crossward.progress import counted, log
from crossward.tasks.datasets.coded_notes import CodedNotes
from crossward.tasks.datasets.labelled_mentions import read_labelled
from crossward.transfer.embedding import tidy
from crossward.transfer.groups import GroupNames, grouping_column
from crossward.transfer.study.cohorts import joinable

FEWEST_CASES = 10
MOST_GROUPS = 20
_NOTE_TYPE = ("note_type", "category", "note_class_source_value")


@dataclass(frozen=True, slots=True)
class Case:
    """A coded note, or a labelled mention."""

    group: str
    text: str = field(repr=False)
    """As it is embedded."""
    labels: tuple[str, ...]
    diagnoses: tuple[str, ...] = field(repr=False)
    """Its codes, or its disease."""
    note_type: str
    keys: tuple[str, ...] = field(repr=False)
    """Its patient, admission and note, as far as the table names them."""
    row: dict[str, Any] = field(repr=False)
    """As `train` reads it."""


@dataclass(frozen=True, slots=True)
class Cases:
    noun: str
    text_noun: str
    key_names: list[str]
    groups: list[str]
    cases: list[Case]
    left_out: Counter[str]
    """What the study leaves out of what `train` would read, by reason."""


def read_mentions(data: Source, layout: Layout, by: str, wanted: Sequence[str]) -> Cases:
    reader = MentionReader(data, layout, labelled=True)
    columns = _Columns(reader.header, layout, by, [reader.text_column], notes=True)
    cases: dict[object, Case] = {}
    mentions = read_labelled(reader)
    for each in mentions:
        disease, label = each.text[each.start : each.end], str(each.label)
        row = {"text": each.text, "disease": disease, "start": each.start, "end": each.end}
        row |= {"section": each.section, "label": label, "patient": each.source}
        case = columns.case(each.cells, each.text, (label,), (tidy(disease).casefold(),), row)
        cases.setdefault((case.group, each.text, each.start, each.end, label), case)
    left_out = Counter({"the same sentence, disease and label again": len(mentions) - len(cases)})
    return columns.chosen([*cases.values()], wanted, "mention", "sentence", left_out)


def read_notes(
    data: Source, labels: Source | None, layout: Layout, system: CodeSystem, by: str, wanted: Sequence[str]
) -> Cases:
    coded = CodedNotes(data, labels, layout, system)
    columns = _Columns(coded.reader.header, layout, by, coded.reader.text_columns, notes=False)
    cases, notes = [], coded.for_training()
    for note in notes:
        row = {"text": note.text, "patient": note.patient, "codes": ";".join(note.codes)}
        cells = note.fields | ({coded.reader.patient_column: note.patient} if coded.reader.patient_column else {})
        cases.append(columns.case(cells, note.text, note.codes, note.codes, row))
    coded.summary().report(len(cases), system)
    if joined := sum(len(note.parts) > 1 for note in notes):
        log.warning(
            "In %s, several notes are read as one, under the first one's %s. If theirs can differ, the groups are "
            "mixed: give each note its own codes.",
            counted(joined, "record"),
            by,
        )
    return columns.chosen(cases, wanted, "note", "note", Counter())


class _Columns:
    """Those that give a row's group and say which rows belong together. With `notes`, a note may have many rows."""

    def __init__(self, header: Header, layout: Layout, by: str, texts: list[str], *, notes: bool) -> None:
        self._source, self._by = header.source, grouping_column(header, by, texts, "--by")
        keys = {
            "patient": header.optional(layout.patient, PATIENT, "--patient-column"),
            "admission": header.find(ADMISSION),
            "note": header.optional(layout.id, (*NOTE_ID, *ID), "--id-column") if notes else None,
        }
        self._keys = {name: column for name, column in keys.items() if column}
        self._may_number_rows = not layout.id and not header.find(NOTE_ID)
        self._type, self._names = header.find(_NOTE_TYPE), GroupNames()

    def case(
        self, cells: Row, text: str, labels: tuple[str, ...], diagnoses: tuple[str, ...], row: dict[str, Any]
    ) -> Case:
        keys = tuple(key_of(cells[column]) for column in self._keys.values())
        note_type = key_of(cells.get(self._type or "", ""))
        return Case(self._group(cells[self._by]), tidy(text), labels, diagnoses, note_type, keys, row)

    def chosen(
        self, cases: list[Case], wanted: Sequence[str], noun: str, text_noun: str, left_out: Counter[str]
    ) -> Cases:
        """The cases of the `wanted` groups or, if none is named, of all that are large enough."""
        sizes = Counter(case.group for case in cases)
        left_out[f"no value in {self._by}"] = sizes.pop("", 0)
        large = sorted(group for group, size in sizes.items() if size >= FEWEST_CASES)
        names = [part for each in wanted for part in ([each] if self._group(each) in sizes else each.split(","))]
        groups = list(dict.fromkeys(filter(None, map(self._group, names)))) or large
        available = f"Those with {FEWEST_CASES} {noun}s or more are: {', '.join(large[:50]) or 'none'}."
        if lacking := [group for group in groups if group not in large]:
            raise CrosswardError(
                f"In {self._source}, the {self._by} {lacking[0]} has {sizes[lacking[0]]} {noun}s.\n"
                f"Name other --groups. {available}"
            )
        if not 2 <= len(groups) <= MOST_GROUPS:
            raise CrosswardError(
                f"A study compares 2 to {MOST_GROUPS} groups, and {self._by} gives {len(groups):,}.\n"
                f"Choose with --groups, or name another column with --by. {available}"
            )
        others = f"in a group of under {FEWEST_CASES}" if groups is large else "not in --groups"
        left_out[others] = sum(size for group, size in sizes.items() if group not in groups)
        kept = [case for case in cases if case.group in groups]
        named = [name for place, name in enumerate(self._keys) if self._tells(name, [c.keys[place] for c in kept])]
        return Cases(noun, text_noun, named, groups, kept, +left_out)

    def _tells(self, name: str, keys: list[str]) -> bool:
        """Whether a column keeps rows together. An `id` that never repeats may name only the row, not its note."""
        given = list(filter(None, keys))
        return len(set(given)) < len(given) if name == "note" and self._may_number_rows else bool(given)

    def _group(self, cell: str) -> str:
        return joinable(self._names(cell))
