"""A description of a study's data, as in the generalization paper's Tables 1, S1 and S4."""

from collections import Counter
from dataclasses import dataclass

from crossward.transfer.study.design import SPLITS, StudyDesign
from crossward.transfer.study.grouping import GroupedCases

FEWEST_TO_NAME = 5
"""A diagnosis is listed only if this many unrelated cases have it, since a disease's wording comes from a note."""
_TOP_DIAGNOSES = 10


@dataclass(frozen=True, slots=True)
class GroupDescription:
    """One group's numbers of cases and distinct texts, and its labels, note types and commonest diagnoses."""

    cases: int
    texts: int
    labels: Counter[str]
    note_types: Counter[str]
    commonest: list[tuple[str, int]]
    lengths: list[int]
    """The length of each distinct text."""


@dataclass(frozen=True, slots=True)
class Description:
    """What a study's groups and cohorts contain, and what was left out."""

    by: str
    noun: str
    text_noun: str
    kept_apart_by: list[str]
    left_out: dict[str, int]
    groups: dict[str, GroupDescription]
    composition: dict[str, dict[str, dict[str, int]]]
    """The number of cases, by cohort, split and group."""
    encoder: str | None
    """The encoder used for the distances. Lengths count its tokens or, if it is None, words."""


def describe(
    grouped: GroupedCases, design: StudyDesign, by: str, encoder: str | None, lengths: dict[str, list[int]]
) -> Description:
    """Count what each group and cohort of a design contains."""
    composition = {
        cohort: {
            split: {name: len(rows) for name, rows in design.rows_by_group(cohort, split).items()} for split in SPLITS
        }
        for cohort in design.cohorts
    }
    groups = {name: _group(design, design.group_rows(name), lengths[name]) for name in design.groups}
    kept_apart_by = [*grouped.key_names, grouped.text_noun]
    return Description(
        by, grouped.noun, grouped.text_noun, kept_apart_by, dict(design.left_out), groups, composition, encoder
    )


def _group(design: StudyDesign, rows: list[int], lengths: list[int]) -> GroupDescription:
    cases = [design.cases[row] for row in rows]
    seen = {(name, design.clusters[row]) for row in rows for name in design.cases[row].diagnoses}
    clusters = Counter(name for name, _ in seen)
    named = Counter(name for case in cases for name in case.diagnoses if clusters[name] >= FEWEST_TO_NAME)
    labels = Counter(label for case in cases for label in case.labels)
    note_types = Counter(case.note_type for case in cases if case.note_type)
    return GroupDescription(len(cases), len(lengths), labels, note_types, named.most_common(_TOP_DIAGNOSES), lengths)
