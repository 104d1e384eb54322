"""The generalization paper's Table 1: a 70/30 split of each group, and the part of it that each cohort takes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crossward.errors import CrosswardError
from crossward.notes.splits import group_numbers
from crossward.transfer.study.cohorts import cohorts_of, members
from crossward.transfer.study.grouping import Case, GroupedCases

SPLITS = {"train": 0.7, "test": 0.3}
_MAX_CLUSTER_SHARE = 0.2


@dataclass(frozen=True, slots=True)
class StudyDesign:
    """The training and test split of a study's cases.

    `rows[split][group]` are indices into `cases`, in the order in which cohorts take them.
    """

    cases: list[Case]
    clusters: NDArray[np.intp]
    """A cluster id for each case. Cases linked by a patient, note or text share one, and so are in the same split."""
    groups: list[str]
    rows: dict[str, dict[str, list[int]]]
    left_out: Counter[str]

    @staticmethod
    def of(grouped: GroupedCases, seed: int, per_group: int | None = None) -> "StudyDesign":
        """Split the cases so that no patient, note or text is in both training and test, even in different groups."""
        cases, rng = grouped.cases, np.random.default_rng(seed)
        group = np.array([grouped.groups.index(case.group) for case in cases])
        texts = [case.text.casefold() for case in cases]
        clusters = _clusters(cases, texts, group)
        in_test = _in_test_set(clusters, group, rng)
        training_texts = {text for text, held_out in zip(texts, in_test, strict=True) if not held_out}
        rows: dict[str, dict[str, list[int]]] = {split: {name: [] for name in grouped.groups} for split in SPLITS}
        left_out = grouped.left_out.copy()
        # Each cluster's cases stay adjacent, so that a part of a group is no more varied than the whole group.
        for row in np.argsort(rng.permutation(len(cases))[clusters], kind="stable").tolist():
            split = "test" if in_test[row] else "train"
            split_rows = rows[split][cases[row].group]
            if in_test[row] and texts[row] in training_texts:
                left_out[f"in a test set, with a {grouped.text_noun} that is trained on"] += 1
            elif per_group and len(split_rows) >= round(per_group * SPLITS[split]):
                left_out["beyond --per-group"] += 1
            else:
                split_rows.append(row)
        for name in grouped.groups:
            if len(set(clusters[rows["train"][name]])) < 2 or not rows["test"][name]:
                raise CrosswardError(
                    f"{name} cannot be split: its {grouped.noun}s come from too few different patients or texts.\n"
                    f"Leave it out with --groups, or {'raise --per-group' if per_group else 'give more of them'}."
                )
        return StudyDesign(cases, clusters, grouped.groups, rows, left_out)

    @property
    def cohorts(self) -> list[str]:
        """The names of the cohorts, each of which gets a model and a test set."""
        return cohorts_of(self.groups)

    def rows_by_group(self, cohort: str, split: str) -> dict[str, list[int]]:
        """Return the cases that a cohort takes from each of its groups. A cohort of k groups takes 1/k of each."""
        whole_groups = {group: self.rows[split][group] for group in members(cohort)}
        return {group: rows[: max(round(len(rows) / len(whole_groups)), 1)] for group, rows in whole_groups.items()}

    def cohort_rows(self, cohort: str, split: str) -> list[int]:
        """Return the indices of a cohort's training or test cases."""
        return [row for rows in self.rows_by_group(cohort, split).values() for row in rows]

    def group_rows(self, group: str) -> list[int]:
        """Return the indices of a group's cases, in training and test together."""
        return [row for split in SPLITS for row in self.rows[split][group]]


def _clusters(cases: Sequence[Case], texts: Sequence[str], group: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return a cluster id for each case, linking cases that share an id or a text.

    Boilerplate sentences can link most patients into one cluster. If they do, texts link only the cases without ids.
    """
    keys = list(zip(*(case.keys for case in cases), strict=True))
    clusters = group_numbers(*keys, texts)
    if all(
        np.bincount(clusters[group == number]).max() <= _MAX_CLUSTER_SHARE * np.sum(group == number)
        for number in set(group)
    ):
        return clusters
    return group_numbers(*keys, ["" if any(case.keys) else text for case, text in zip(cases, texts, strict=True)])


def _in_test_set(clusters: NDArray[np.intp], group: NDArray[np.intp], rng: np.random.Generator) -> NDArray[np.bool_]:
    """Return whether each case is a test case. Largest first, each cluster goes to the split that most needs it."""
    counts = np.zeros((clusters.max() + 1, group.max() + 1))
    np.add.at(counts, (clusters, group), 1)
    wanted = np.outer(list(SPLITS.values()), counts.sum(0))
    filled = np.zeros_like(wanted)
    sides = np.zeros(len(counts), np.intp)
    order = rng.permutation(len(counts))
    for cluster in order[np.argsort(-counts.sum(1)[order], kind="stable")]:
        sides[cluster] = side = np.argmin((filled + counts[cluster] / 2) / wanted @ counts[cluster])
        filled[side] += counts[cluster]
    return np.asarray(sides[clusters] == 1)
