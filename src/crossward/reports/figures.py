"""Formatting scores as text, and the tables and findings that both the terminal and the HTML pages show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

_MIN_LABELS = 10
GROUPS_NOTE = (
    "A group is weak if its whole interval lies below the overall score. With fewer than "
    f"{_MIN_LABELS} labels, it is too small to judge."
)


@dataclass(frozen=True, slots=True)
class ReportTable:
    """A titled table of text cells, with an optional footnote. The first column names the rows."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


class Finding(NamedTuple):
    """A conclusion in one sentence, and the figures that support it."""

    answer: str
    grounds: str


class GroupScore(NamedTuple):
    """A group's main score, with its interval and the number of labels that it rests on."""

    value: float | None
    bounds: tuple[float, float] | None
    labels: int

    def verdict(self, overall: float | None) -> str:
        """Return "weak", "too small" or an empty string, as `GROUPS_NOTE` explains them."""
        if self.labels < _MIN_LABELS:
            return "too small"
        return "weak" if self.bounds and self.bounds[1] < (overall or 0) else ""


def weakest_first(groups: Mapping[str, GroupScore]) -> list[str]:
    """Return the groups' names from the lowest score up, with those that are too small to judge last."""
    return sorted(groups, key=lambda name: (groups[name].labels < _MIN_LABELS, groups[name].value or 0, name))


def figure(value: float | None) -> str:
    """Return a score to three decimals, or "undefined" for None."""
    return "undefined" if value is None else f"{value:.3f}"


def interval(bounds: tuple[float, float] | None) -> str:
    """Return an interval as "low–high", or an empty string for None."""
    return f"{bounds[0]:.3f}–{bounds[1]:.3f}" if bounds else ""


def with_interval(value: float | None, bounds: tuple[float, float] | None) -> str:
    """Return a score, followed by its interval in brackets if it has one of any width."""
    return f"{figure(value)} ({interval(bounds)})" if bounds and bounds[0] < bounds[1] else figure(value)
