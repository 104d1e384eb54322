"""Precision, recall, F1 and ranking metrics of predicted codes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from crossward.metrics.bootstrap import Statistic, proportion_interval, ratio, with_intervals

RANKS = (1, 5, 8, 15)


@dataclass(frozen=True, slots=True)
class Outcome:
    """One note's true codes, its assigned codes, and all its candidate codes, most probable first."""

    true: frozenset[str]
    assigned: frozenset[str]
    ranked: tuple[str, ...] = ()

    def mapped(self, rename: Callable[[str], str]) -> "Outcome":
        """Return the outcome with `rename` applied to every code, for example to score by category."""
        ranked = tuple(dict.fromkeys(map(rename, self.ranked)))
        return Outcome(frozenset(map(rename, self.true)), frozenset(map(rename, self.assigned)), ranked)

    def average_precision(self) -> float:
        """Return the ranking's average precision. A true code missing from it has a precision of 0."""
        ranks = [rank for rank, code in enumerate(self.ranked, 1) if code in self.true]
        return sum(found / rank for found, rank in enumerate(ranks, 1)) / max(len(self.true), 1)


@dataclass(frozen=True, slots=True)
class Scores:
    """The metrics of a coder. Index it by a metric's name, as in `scores["micro_f1"]`.

    Attributes:
        notes: The number of notes scored.
        labels: The number of true codes in those notes.
        values: Each metric by name, or None where it is undefined.
        intervals: Each metric's 95% confidence interval.
        assigned: The number of codes assigned to those notes.
    """

    notes: int
    labels: int
    values: dict[str, float | None]
    intervals: dict[str, tuple[float, float]]
    assigned: int = 0

    def __getitem__(self, name: str) -> float | None:
        return self.values[name]

    def to_data(self) -> dict[str, Any]:
        """Return the metrics as data that can be written as JSON."""
        sizes = {"notes": self.notes, "labels": self.labels, "assigned": self.assigned}
        return {**sizes, **self.values, "intervals": self.intervals}


def score(outcomes: Sequence[Outcome], groups: NDArray[np.intp], *, ranking: bool = True) -> Scores:
    """Score predicted codes against the true ones.

    Macro averages are over the codes that are true or assigned in any note. MAP is over the notes that have a true
    code. Precision is undefined if no code was assigned, and recall if none is true.

    Args:
        outcomes: One outcome for each note.
        groups: Each note's group, usually its patient. The bootstrap resamples whole groups.
        ranking: Whether to include MAP and precision at k.
    """
    values, intervals = with_intervals(statistic_of(outcomes, ranking=ranking), groups)
    labels, assigned = sum(len(note.true) for note in outcomes), sum(len(note.assigned) for note in outcomes)
    independent = len(np.unique(groups))
    for name, bounds in intervals.items():
        count = assigned if name.endswith("_precision") else labels or assigned
        intervals[name] = proportion_interval(values[name] or 0.0, bounds, min(count, independent))
    return Scores(len(outcomes), labels, values, intervals, assigned)


def statistic_of(outcomes: Sequence[Outcome], *, ranking: bool = False) -> Statistic:
    """Return a function that computes the metrics of these outcomes from bootstrap weights."""
    all_codes = sorted({code for outcome in outcomes for code in outcome.true | outcome.assigned})
    column_of = {code: column for column, code in enumerate(all_codes)}

    def incidence(sets: list[frozenset[str]]) -> csr_array:
        columns = np.array([column_of[code] for codes in sets for code in codes], np.intp)
        return csr_array((np.ones(len(columns)), columns, np.cumsum([0, *map(len, sets)])), (len(sets), len(column_of)))

    matrices = [
        incidence([outcome.true & outcome.assigned for outcome in outcomes]),
        incidence([outcome.assigned for outcome in outcomes]),
        incidence([outcome.true for outcome in outcomes]),
    ]
    has_codes = np.array([bool(outcome.true) for outcome in outcomes], float)
    precisions = np.array([outcome.average_precision() for outcome in outcomes])
    at_rank = {
        k: np.array([len(outcome.true.intersection(outcome.ranked[:k])) / k for outcome in outcomes]) for k in RANKS
    }

    def statistic(weights: NDArray[np.float64]) -> dict[str, NDArray[np.float64]]:
        correct, assigned, true = (weights @ matrix for matrix in matrices)
        fractions = {"precision": (correct, assigned), "recall": (correct, true), "f1": (2 * correct, assigned + true)}
        codes = (assigned + true > 0).sum(1)
        scores = {
            f"micro_{name}": ratio(numerator.sum(1), denominator.sum(1), np.nan)
            for name, (numerator, denominator) in fractions.items()
        }
        scores |= {
            f"macro_{name}": ratio(ratio(numerator, denominator).sum(1), codes * denominator.any(1), np.nan)
            for name, (numerator, denominator) in fractions.items()
        }
        if ranking:
            scores["map"] = ratio(weights @ precisions, weights @ has_codes, np.nan)
            scores |= {f"precision_at_{k}": weights @ values / weights.sum(1) for k, values in at_rank.items()}
        return scores

    return statistic
