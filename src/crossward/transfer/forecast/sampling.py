"""Rows to label for a forecast: a random sample with known weights, which favours those that are most in doubt."""

import random
from array import array
from collections.abc import Iterable
from dataclasses import replace
from heapq import nsmallest
from typing import Any

import numpy as np

from crossward.errors import CrosswardError
from crossward.notes.columns import Layout, plain
from crossward.notes.tables import Source
from crossward.progress import counted, log, progress
from crossward.transfer.forecast.estimates import Array, Checked
from crossward.transfer.forecast.rows import Reader, Row

WEIGHT = "sample_weight"
_LEAST_DOUBT = 0.05  # as a variance: a model can be sure and wrong, so every row needs a fair chance


def draw_sample(rows: Iterable[Row], count: int, seed: int) -> list[dict[str, Any]]:
    """Ohlsson's sequential Poisson sampling, in one pass. A row's weight is how many rows it stands for."""
    sizes, lots = array("d"), random.Random(seed)

    def ranked(row: Row) -> tuple[float, int, Row]:
        sizes.append((row.expected.covariance.trace() + _LEAST_DOUBT) ** 0.5)
        advance(1)
        return lots.random() / sizes[-1], len(sizes) - 1, row

    with progress("Reading the pool") as advance:
        drawn = sorted((place, row) for _, place, row in nsmallest(count, map(ranked, rows)))
    chances = chances_of(np.array(sizes), count)
    return [row.cells | {WEIGHT: round(1 / float(chances[place]), 4)} for place, row in drawn]


def chances_of(sizes: Array, count: int) -> Array:
    """In proportion to the sizes, but none over 1, and adding up to `count`."""
    chances = np.ones(len(sizes))
    unsure = np.full(len(sizes), count < len(sizes))
    while unsure.any():
        chances[unsure] = sizes[unsure] * (count - (~unsure).sum()) / sizes[unsure].sum()
        if chances.max() <= 1:
            break
        unsure &= chances < 1
        chances = np.minimum(chances, 1)
    return chances


def read_sample(reader: Reader, source: Source, layout: Layout, population: int) -> list[Checked]:
    """A table without weights is taken for a simple random sample. Weights are scaled to the `population`."""
    layout = replace(layout, text=layout.text[:1], where={}, sheet=None, format=None, group_by=None)
    rows = list(reader.rows(source, layout, labelled=True))
    if len(rows) > population:
        raise CrosswardError(f"--labelled has more {reader.noun}s than there are to forecast. Use `evaluate` on them.")
    if not rows:
        raise CrosswardError(f"--labelled has no {reader.noun} with a label. Fill the labels in, or leave it out.")
    columns = {plain(name): name for name in rows[0].cells}
    if column := columns.get(plain(WEIGHT)):
        weights = np.array([_weight(row.cells[column], number) for number, row in enumerate(rows, 1)])
    elif {plain("picked_as"), "diversity"} & columns.keys():
        raise CrosswardError(
            f"These {reader.noun}s were picked for being unusual, and would give a wrong forecast.\n"
            "Draw others with `crossward pick --for forecast`."
        )
    else:
        log.warning("--labelled has no %s, so its %s are taken as drawn at random.", WEIGHT, counted(len(rows), "row"))
        weights = np.ones(len(rows))
    weights = np.ones(population) if len(rows) == population else weights * population / weights.sum()
    return [
        Checked(row.expected, row.outcome, weight)
        for row, weight in zip(rows, weights.tolist(), strict=True)
        if row.outcome is not None
    ]


def _weight(cell: str, number: int) -> float:
    """A spreadsheet may have saved it with a decimal comma."""
    try:
        if 1 <= (weight := float(cell.replace(",", "."))) < float("inf"):
            return weight
    except ValueError:
        pass
    raise CrosswardError(
        f"Labelled row {number} has a {WEIGHT} that is not a number from 1 up. Keep what `pick` wrote."
    )
