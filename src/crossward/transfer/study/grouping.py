"""Dividing a table's labelled examples into the groups that a study compares."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from crossward.errors import CrosswardError
from crossward.models.settings import Task
from crossward.notes.columns import ADMISSION, ID, NOTE_ID, PATIENT, Header, Layout
from crossward.notes.reading import Note, key_of
from crossward.notes.tables import Source
from crossward.progress import counted, log
from crossward.tasks.datasets.base import Dataset
from crossward.transfer.embedding import normalize
from crossward.transfer.groups import GroupNames, grouping_column
from crossward.transfer.study.cohorts import escape_joiner

MIN_CASES = 10
MAX_GROUPS = 20
_NOTE_TYPE = ("note_type", "category", "note_class_source_value")


@dataclass(frozen=True, slots=True)
class Case:
    """A labelled example of either task, with what the study needs to group, split and describe it."""

    group: str
    text: str = field(repr=False)
    """The normalized text, which is embedded."""
    labels: tuple[str, ...]
    diagnoses: tuple[str, ...] = field(repr=False)
    """Its codes, or its disease."""
    note_type: str
    keys: tuple[str, ...] = field(repr=False)
    """The ids of its patient, admission and note, for whichever of those columns the table has."""
    row: dict[str, Any] = field(repr=False)
    """The example as a row that `train` reads."""


@dataclass(frozen=True, slots=True)
class GroupedCases:
    """A study's cases and the names of their groups. `key_names` says which kinds of id link cases together."""

    noun: str
    text_noun: str
    key_names: list[str]
    groups: list[str]
    cases: list[Case]
    left_out: Counter[str]
    """Counts, by reason, of the examples that `train` would use but the study does not."""


def read_cases(dataset: Dataset[Any], data: Source, layout: Layout, by: str, wanted: Sequence[str]) -> GroupedCases:
    """Read a table's examples, and keep those whose value in the column `by` is one of the `wanted` groups."""
    table = dataset.open(data)
    columns = _Columns(table.header, layout, by, table.text_columns, dataset)
    examples = table.read()
    cases: dict[object, Case] = {}
    for case in map(columns.case, examples):
        cases.setdefault((case.group, case.labels, *map(case.row.get, ("text", "start", "end"))), case)
    if joined := sum(isinstance(example, Note) and len(example.parts) > 1 for example in examples):
        log.warning(
            "In %s, several notes are read as one, under the first one's %s. If theirs can differ, the groups are "
            "mixed: give each note its own codes.",
            counted(joined, "record"),
            by,
        )
    left_out = Counter({"the same sentence, disease and label again": len(examples) - len(cases)})
    return columns.select_groups(list(cases.values()), wanted, left_out)


class _Columns:
    """A table's columns that give each row's group, and that say which rows belong together."""

    def __init__(self, header: Header, layout: Layout, by: str, texts: list[str], dataset: Dataset[Any]) -> None:
        self._dataset, rows_are_notes = dataset, dataset.task is Task.CODES
        self._source, self._by = header.source, grouping_column(header, by, texts, "--by")
        keys = {
            "patient": header.optional(layout.patient, PATIENT, "--patient-column"),
            "admission": header.find(ADMISSION),
            "note": None if rows_are_notes else header.optional(layout.id, (*NOTE_ID, *ID), "--id-column"),
        }
        self._keys = {name: column for name, column in keys.items() if column}
        self._may_number_rows = not layout.id and not header.find(NOTE_ID)
        self._type, self._names = header.find(_NOTE_TYPE), GroupNames()

    def case(self, example: Any) -> Case:
        dataset = self._dataset
        cells, row = dataset.cells(example), dataset.training_row(example)
        if isinstance(example, Note) and "patient" in self._keys:  # a record's first note may name no patient
            cells = {**cells, self._keys["patient"]: example.patient}
        keys = tuple(key_of(cells[column]) for column in self._keys.values())
        group, note_type = self._group(cells[self._by]), key_of(cells.get(self._type or "", ""))
        labels, diagnoses = dataset.labels(example), dataset.diagnoses(example)
        return Case(group, normalize(row["text"]), labels, diagnoses, note_type, keys, row)

    def select_groups(self, cases: list[Case], wanted: Sequence[str], left_out: Counter[str]) -> GroupedCases:
        """Keep the cases of the `wanted` groups or, if none is named, of every group that is large enough."""
        noun, sizes = self._dataset.noun, Counter(case.group for case in cases)
        left_out[f"no value in {self._by}"] = sizes.pop("", 0)
        large = sorted(group for group, size in sizes.items() if size >= MIN_CASES)
        names = [part for typed in wanted for part in ([typed] if self._group(typed) in sizes else typed.split(","))]
        groups = list(dict.fromkeys(filter(None, map(self._group, names)))) or large
        available = f"Those with {MIN_CASES} {noun}s or more are: {', '.join(large[:50]) or 'none'}."
        if too_small := [group for group in groups if group not in large]:
            raise CrosswardError(
                f"In {self._source}, the {self._by} {too_small[0]} has {sizes[too_small[0]]} {noun}s.\n"
                f"Name other --groups. {available}"
            )
        if not 2 <= len(groups) <= MAX_GROUPS:
            raise CrosswardError(
                f"A study compares 2 to {MAX_GROUPS} groups, and {self._by} gives {len(groups):,}.\n"
                f"Choose with --groups, or name another column with --by. {available}"
            )
        others = f"in a group of under {MIN_CASES}" if groups is large else "not in --groups"
        left_out[others] = sum(size for group, size in sizes.items() if group not in groups)
        kept = [case for case in cases if case.group in groups]
        key_names = [
            name for index, name in enumerate(self._keys) if self._links_rows(name, [case.keys[index] for case in kept])
        ]
        return GroupedCases(noun, self._dataset.text_noun, key_names, groups, kept, +left_out)

    def _links_rows(self, name: str, keys: list[str]) -> bool:
        """Return whether a column links rows. An `id` that never repeats may number the rows and not their notes."""
        given = list(filter(None, keys))
        return len(set(given)) < len(given) if name == "note" and self._may_number_rows else bool(given)

    def _group(self, cell: str) -> str:
        return escape_joiner(self._names(cell))
