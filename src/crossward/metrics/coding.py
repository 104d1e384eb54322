"""Precision, recall, F1 and ranking scores of codes against the true ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from crossward.metrics.bootstrap import Statistic, ratio, with_intervals

RANKS = (1, 5, 8, 15)


@dataclass(frozen=True, slots=True)
class Outcome:
    """One note's true codes, its assigned ones, and all that were proposed from the likeliest down."""

    true: frozenset[str]
    assigned: frozenset[str]
    ranked: tuple[str, ...] = ()

    def mapped(self, rename: Callable[[str], str]) -> "Outcome":
        ranked = tuple(dict.fromkeys(map(rename, self.ranked)))
        return Outcome(frozenset(map(rename, self.true)), frozenset(map(rename, self.assigned)), ranked)

    def average_precision(self) -> float:
        """A true code that was never proposed adds nothing, and still counts."""
        ranks = [rank for rank, code in enumerate(self.ranked, 1) if code in self.true]
        return sum(found / rank for found, rank in enumerate(ranks, 1)) / max(len(self.true), 1)


@dataclass(frozen=True, slots=True)
class Scores:
    """`scores["micro_f1"]` is a value, and `scores.intervals["micro_f1"]` its 95% interval."""

    notes: int
    labels: int
    values: dict[str, float | None]
    intervals: dict[str, tuple[float, float]]

    def __getitem__(self, name: str) -> float | None:
        return self.values[name]

    def to_data(self) -> dict[str, Any]:
        return {"notes": self.notes, "labels": self.labels, **self.values, "intervals": self.intervals}


def score(outcomes: Sequence[Outcome], groups: NDArray[np.intp], *, ranking: bool = True) -> Scores:
    """Macro scores are over the codes that are true or assigned anywhere. MAP is over the notes with a true code."""
    values, intervals = with_intervals(statistic_of(outcomes, ranking=ranking), groups)
    bounded = {name: (max(low, 0.0), min(high, 1.0)) for name, (low, high) in intervals.items()}
    return Scores(len(outcomes), sum(len(each.true) for each in outcomes), values, bounded)


def statistic_of(outcomes: Sequence[Outcome], *, ranking: bool = False) -> Statistic:
    numbers = {code: at for at, code in enumerate(sorted({c for each in outcomes for c in each.true | each.assigned}))}

    def incidence(sets: list[frozenset[str]]) -> csr_array:
        columns = np.array([numbers[code] for each in sets for code in each], np.intp)
        return csr_array((np.ones(len(columns)), columns, np.cumsum([0, *map(len, sets)])), (len(sets), len(numbers)))

    matrices = [
        incidence([each.true & each.assigned for each in outcomes]),
        incidence([each.assigned for each in outcomes]),
        incidence([each.true for each in outcomes]),
    ]
    coded = np.array([bool(each.true) for each in outcomes], float)
    precisions = np.array([each.average_precision() for each in outcomes])
    at_rank = {k: np.array([len(each.true.intersection(each.ranked[:k])) / k for each in outcomes]) for k in RANKS}

    def statistic(weights: NDArray[np.float64]) -> dict[str, NDArray[np.float64]]:
        right, assigned, true = (weights @ each for each in matrices)
        fractions = {"precision": (right, assigned), "recall": (right, true), "f1": (2 * right, assigned + true)}
        codes = (assigned + true > 0).sum(1)
        scores = {f"micro_{name}": ratio(above.sum(1), below.sum(1)) for name, (above, below) in fractions.items()}
        scores |= {
            f"macro_{name}": ratio(ratio(above, below).sum(1), codes) for name, (above, below) in fractions.items()
        }
        if ranking:
            scores["map"] = ratio(weights @ precisions, weights @ coded, np.nan)
            scores |= {f"precision_at_{k}": weights @ each / weights.sum(1) for k, each in at_rank.items()}
        return scores

    return statistic
