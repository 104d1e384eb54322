"""What a study was run on: the paper's Tables 1, S1 and S4."""

from collections import Counter
from dataclasses import dataclass

from crossward.transfer.study.cases import Cases
from crossward.transfer.study.design import SHARES, Design

FEWEST_TO_NAME = 5
"""A diagnosis is named only if so many unrelated cases have it, since a disease's wording comes from a note."""
_COMMONEST = 10


@dataclass(frozen=True, slots=True)
class Group:
    cases: int
    texts: int
    labels: Counter[str]
    note_types: Counter[str]
    commonest: list[tuple[str, int]]
    lengths: list[int]
    """Of each distinct text."""


@dataclass(frozen=True, slots=True)
class Description:
    by: str
    noun: str
    text_noun: str
    kept_apart_by: list[str]
    left_out: dict[str, int]
    groups: dict[str, Group]
    composition: dict[str, dict[str, dict[str, int]]]
    """Cases by cohort, split and group."""
    encoder: str | None
    """That of the distances, and whose tokens the lengths count. Without one, they count words."""


def describe(read: Cases, design: Design, by: str, encoder: str | None, lengths: dict[str, list[int]]) -> Description:
    composition = {
        cohort: {split: {name: len(rows) for name, rows in design.shares(cohort, split).items()} for split in SHARES}
        for cohort in design.cohorts
    }
    groups = {name: _group(design, design.used(name), lengths[name]) for name in design.groups}
    kept_apart_by = [*read.key_names, read.text_noun]
    return Description(
        by, read.noun, read.text_noun, kept_apart_by, dict(design.left_out), groups, composition, encoder
    )


def _group(design: Design, rows: list[int], lengths: list[int]) -> Group:
    cases = [design.cases[row] for row in rows]
    seen = {(name, design.families[row]) for row in rows for name in design.cases[row].diagnoses}
    families = Counter(name for name, _ in seen)
    named = Counter(name for case in cases for name in case.diagnoses if families[name] >= FEWEST_TO_NAME)
    labels = Counter(label for case in cases for label in case.labels)
    note_types = Counter(case.note_type for case in cases if case.note_type)
    return Group(len(cases), len(lengths), labels, note_types, named.most_common(_COMMONEST), lengths)
