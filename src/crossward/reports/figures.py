"""Scores as people read them, and tables of them for a terminal or a page."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class ReportTable:
    """A table whose first column names its rows."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


def figure(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.3f}"


def interval(bounds: tuple[float, float] | None) -> str:
    return f"{bounds[0]:.3f}–{bounds[1]:.3f}" if bounds else ""


def with_interval(value: float | None, bounds: tuple[float, float] | None) -> str:
    return f"{figure(value)} ({interval(bounds)})" if bounds else figure(value)
