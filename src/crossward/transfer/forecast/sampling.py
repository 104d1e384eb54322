"""Rows to label for a forecast: a random sample with known weights, which favours those that are most in doubt."""

import random
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import replace
from heapq import nsmallest
from typing import Any

import numpy as np

from crossward.errors import CrosswardError
from crossward.notes.columns import Layout, plain
from crossward.notes.tables import Source, open_table
from crossward.progress import counted, log, progress
from crossward.tasks.picking import any_rows
from crossward.transfer.embedding import tidy
from crossward.transfer.forecast.estimates import Array, Checked
from crossward.transfer.forecast.rows import REVIEWED, Reader, Row
from crossward.transfer.texts import TextSet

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


def read_sample(reader: Reader, source: Source, layout: Layout) -> list[tuple[Row, float]]:
    """The labelled rows and their weights. A table without weights is taken for a simple random sample."""
    source = list(source) if isinstance(source, Iterator) else source
    layout = replace(any_rows(layout), text=layout.text[:1], group_by=None)
    is_export = open_table(source, (*layout.text, "text")).header.find([REVIEWED])
    given = list(reader.rows(source, Layout() if is_export else layout, labelled=True))
    if not (rows := [row for row in given if row.outcome is not None]):
        raise CrosswardError(f"--labelled has no {reader.noun} with a label. Fill the labels in, or leave it out.")
    if blank := len(given) - len(rows):
        log.warning(
            "Left out %s with an empty cell of codes. Where there are no codes, write none.", counted(blank, "note")
        )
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
    return list(zip(rows, weights.tolist(), strict=True))


def standing_for(population: int, texts: TextSet, sample: list[tuple[Row, float]]) -> list[Checked]:
    """The sample, with its weights scaled to the rows that are forecast, which have these `texts`."""
    # A spreadsheet may have changed a text or two.
    if len(sample) > population or sum(tidy(row.text) in texts for row, _ in sample) < len(sample) / 2:
        raise CrosswardError(
            "The rows of --labelled are not among those to forecast. Draw them from those with `pick`."
        )
    scale = population / sum(weight for _, weight in sample)
    return [
        Checked(row.expected, row.outcome, weight * scale if len(sample) < population else 1)
        for row, weight in sample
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
