"""Formatting scores as text, and the tables and findings that both the terminal and the HTML pages show."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple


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


def figure(value: float | None) -> str:
    """Return a score to three decimals, or "undefined" for None."""
    return "undefined" if value is None else f"{value:.3f}"


def interval(bounds: tuple[float, float] | None) -> str:
    """Return an interval as "low–high", or an empty string for None."""
    return f"{bounds[0]:.3f}–{bounds[1]:.3f}" if bounds else ""


def with_interval(value: float | None, bounds: tuple[float, float] | None) -> str:
    """Return a score, followed by its interval in brackets if it has one."""
    return f"{figure(value)} ({interval(bounds)})" if bounds else figure(value)
