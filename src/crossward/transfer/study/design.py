"""The paper's Table 1: a 70/30 split of each group, and each cohort's share of it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crossward.errors import CrosswardError
from crossward.notes.splits import group_numbers
from crossward.transfer.study.cases import Case, Cases
from crossward.transfer.study.cohorts import cohorts_of, members

SHARES = {"train": 0.7, "test": 0.3}
_LARGEST_CHAIN = 0.2


@dataclass(frozen=True, slots=True)
class Design:
    """`rows[split][group]` are places in `cases`, in the order in which cohorts take them."""

    cases: list[Case]
    families: NDArray[np.intp]
    """A number for each case, shared by those that must stay on one side."""
    groups: list[str]
    rows: dict[str, dict[str, list[int]]]
    left_out: Counter[str]

    @staticmethod
    def of(read: Cases, seed: int, per_group: int | None = None) -> "Design":
        """No patient, note or text is on both sides, even in different groups."""
        cases, random = read.cases, np.random.default_rng(seed)
        group = np.array([read.groups.index(case.group) for case in cases])
        texts = [case.text.casefold() for case in cases]
        families = _families(cases, texts, group)
        tested = _tested(families, group, random)
        trained = {text for text, held_out in zip(texts, tested, strict=True) if not held_out}
        rows: dict[str, dict[str, list[int]]] = {split: {name: [] for name in read.groups} for split in SHARES}
        left_out = read.left_out.copy()
        # Whole families are taken first, so that a share of a group is no more varied than the group.
        for row in np.argsort(random.permutation(len(cases))[families], kind="stable").tolist():
            split = "test" if tested[row] else "train"
            taken = rows[split][cases[row].group]
            if tested[row] and texts[row] in trained:
                left_out[f"in a test set, with a {read.text_noun} that is trained on"] += 1
            elif per_group and len(taken) >= round(per_group * SHARES[split]):
                left_out["beyond --per-group"] += 1
            else:
                taken.append(row)
        for name in read.groups:
            if len(set(families[rows["train"][name]])) < 2 or not rows["test"][name]:
                raise CrosswardError(
                    f"{name} cannot be split: its {read.noun}s come from too few different patients or texts.\n"
                    f"Leave it out with --groups, or {'raise --per-group' if per_group else 'give more of them'}."
                )
        return Design(cases, families, read.groups, rows, left_out)

    @property
    def cohorts(self) -> list[str]:
        return cohorts_of(self.groups)

    def shares(self, cohort: str, split: str) -> dict[str, list[int]]:
        """A cohort of k groups takes a kth of each."""
        own = {group: self.rows[split][group] for group in members(cohort)}
        return {group: rows[: max(round(len(rows) / len(own)), 1)] for group, rows in own.items()}

    def taken(self, cohort: str, split: str) -> list[int]:
        return [row for rows in self.shares(cohort, split).values() for row in rows]

    def used(self, group: str) -> list[int]:
        return [row for split in SHARES for row in self.rows[split][group]]


def _families(cases: Sequence[Case], texts: Sequence[str], group: NDArray[np.intp]) -> NDArray[np.intp]:
    """Stock sentences can chain most patients together. Then a text links only the cases that name no one."""
    keys = list(zip(*(case.keys for case in cases), strict=True))
    families = group_numbers(*keys, texts)
    if all(np.bincount(families[group == each]).max() <= _LARGEST_CHAIN * np.sum(group == each) for each in set(group)):
        return families
    return group_numbers(*keys, ["" if any(case.keys) else text for case, text in zip(cases, texts, strict=True)])


def _tested(families: NDArray[np.intp], group: NDArray[np.intp], random: np.random.Generator) -> NDArray[np.bool_]:
    """Whole families, largest first, each to the side that is furthest below its share of that family's groups."""
    counts = np.zeros((families.max() + 1, group.max() + 1))
    np.add.at(counts, (families, group), 1)
    wanted = np.outer(list(SHARES.values()), counts.sum(0))
    held = np.zeros_like(wanted)
    sides = np.zeros(len(counts), np.intp)
    order = random.permutation(len(counts))
    for family in order[np.argsort(-counts.sum(1)[order], kind="stable")]:
        sides[family] = side = np.argmin((held + counts[family] / 2) / wanted @ counts[family])
        held[side] += counts[family]
    return np.asarray(sides[families] == 1)
