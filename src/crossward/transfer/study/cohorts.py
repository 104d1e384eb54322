"""Combinations of groups, and how a model's combination stands to a test set's."""

from collections.abc import Sequence
from enum import StrEnum
from itertools import combinations

JOINER = "+"
MOST_IN_FULL = 4
"""The most groups for which every combination is run."""


class Relation(StrEnum):
    NATIVE = "native"
    PARTIAL = "partial"
    EXTERNAL = "external"


def cohorts_of(groups: Sequence[str]) -> list[str]:
    """Every combination or, of too many groups: each alone, all but each, and all."""
    sizes = range(1, len(groups) + 1) if len(groups) <= MOST_IN_FULL else (1, len(groups) - 1, len(groups))
    return [JOINER.join(each) for size in sizes for each in combinations(groups, size)]


def members(cohort: str) -> list[str]:
    return cohort.split(JOINER)


def joinable(group: str) -> str:
    """A group such as ER+ gets a full-width plus, so that a cohort's name can be taken apart again."""
    return group.replace(JOINER, "＋")


def relation(train: str, test: str) -> Relation:
    trained, tested = set(members(train)), set(members(test))
    if trained == tested:
        return Relation.NATIVE
    return Relation.PARTIAL if trained & tested else Relation.EXTERNAL
