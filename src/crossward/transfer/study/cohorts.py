"""Cohorts: the combinations of groups that a study trains and tests on, named as in `cancer+cardiac`."""

from collections.abc import Sequence
from enum import StrEnum
from itertools import combinations

JOINER = "+"
MOST_IN_FULL = 4
"""The most groups for which every combination is run."""


class Relation(StrEnum):
    """Whether a test cohort has the same groups as the training cohort, some of them, or none."""

    NATIVE = "native"
    PARTIAL = "partial"
    EXTERNAL = "external"


def cohorts_of(groups: Sequence[str]) -> list[str]:
    """Return every combination of the groups or, if there are too many: each alone, all but each, and all."""
    sizes = range(1, len(groups) + 1) if len(groups) <= MOST_IN_FULL else (1, len(groups) - 1, len(groups))
    return [JOINER.join(combination) for size in sizes for combination in combinations(groups, size)]


def members(cohort: str) -> list[str]:
    """Return the groups in a cohort."""
    return cohort.split(JOINER)


def escape_joiner(group: str) -> str:
    """Replace the plus in a name such as ER+ with a full-width one, so that a cohort's name can be split again."""
    return group.replace(JOINER, "＋")


def relation(train: str, test: str) -> Relation:
    """Return how the cohort `test` relates to the cohort `train`."""
    trained, tested = set(members(train)), set(members(test))
    if trained == tested:
        return Relation.NATIVE
    return Relation.PARTIAL if trained & tested else Relation.EXTERNAL
