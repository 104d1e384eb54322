"""The labelled sample that corrects a forecast: drawn at random with known weights, favouring uncertain rows."""

import random
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import replace
from heapq import nsmallest

import numpy as np

from crossward.errors import CrosswardError
from crossward.notes.columns import Layout, plain
from crossward.notes.tables import Source, open_table
from crossward.progress import counted, log, progress
from crossward.tasks.datasets.tables import columns_only
from crossward.transfer.embedding import normalize
from crossward.transfer.forecast.estimates import Array
from crossward.transfer.forecast.measurement import LabelledRow
from crossward.transfer.forecast.predictor import REVIEWED, CountPredictor, ScoredRow
from crossward.transfer.texts import TextSet

WEIGHT = "sample_weight"
# A model can be confident and wrong, so every row needs some chance of being drawn.
_MIN_MENTION_VARIANCE, _MIN_NOTE_VARIANCE = 0.05, 1.0


def draw_sample(rows: Iterable[ScoredRow], count: int, seed: int) -> list[tuple[ScoredRow, float]]:
    """Draw `count` rows by Ohlsson's sequential Poisson sampling, each with the number of rows that it represents."""
    sizes, rng = array("d"), random.Random(seed)

    def ranked(row: ScoredRow) -> tuple[float, int, ScoredRow]:
        floor = _MIN_MENTION_VARIANCE if row.cue_label else _MIN_NOTE_VARIANCE
        sizes.append((row.expected.covariance.trace() + floor) ** 0.5)
        advance(1)
        return rng.random() / sizes[-1], len(sizes) - 1, row

    with progress("Reading the pool") as advance:
        drawn = sorted((index, row) for _, index, row in nsmallest(count, map(ranked, rows)))
    probabilities = inclusion_probabilities(np.array(sizes), count)
    return [(row, round(1 / float(probabilities[index]), 4)) for index, row in drawn]


def inclusion_probabilities(sizes: Array, count: int) -> Array:
    """Return probabilities that are proportional to `sizes`, capped at 1, and sum to `count`."""
    probabilities = np.ones(len(sizes))
    uncapped = np.full(len(sizes), count < len(sizes))
    while uncapped.any():
        probabilities[uncapped] = sizes[uncapped] * (count - (~uncapped).sum()) / sizes[uncapped].sum()
        if probabilities.max() <= 1:
            break
        uncapped &= probabilities < 1
        probabilities = np.minimum(probabilities, 1)
    return probabilities


def read_sample(predictor: CountPredictor, source: Source, layout: Layout) -> list[tuple[ScoredRow, float]]:
    """Return the labelled rows and their weights. A table without weights is treated as a simple random sample."""
    source = list(source) if isinstance(source, Iterator) else source
    layout = replace(columns_only(layout), text=layout.text[:1], group_by=None)
    is_export = open_table(source, (*layout.text, "text"), layout).header.find([REVIEWED])
    all_rows = list(predictor.rows(source, Layout() if is_export else layout, labelled=True))
    if not (rows := [row for row in all_rows if row.outcome is not None]):
        raise CrosswardError(f"--labelled has no {predictor.noun} with a label. Fill the labels in, or leave it out.")
    if blank := len(all_rows) - len(rows):
        log.warning(
            "Left out %s with an empty cell of codes. Where there are no codes, write none.", counted(blank, "note")
        )
    columns = {plain(name): name for name in rows[0].cells}
    if column := columns.get(plain(WEIGHT)):
        weights = np.array([_parse_weight(row.cells[column], number) for number, row in enumerate(rows, 1)])
    elif {plain("picked_as"), "diversity"} & columns.keys():
        raise CrosswardError(
            f"These {predictor.noun}s were picked for being unusual, and would give a wrong forecast.\n"
            "Draw others with `crossward pick --for forecast`."
        )
    else:
        log.warning("--labelled has no %s, so its %s are taken as drawn at random.", WEIGHT, counted(len(rows), "row"))
        weights = np.ones(len(rows))
    return list(zip(rows, weights.tolist(), strict=True))


def scale_weights(population: int, texts: TextSet, sample: list[tuple[ScoredRow, float]]) -> list[LabelledRow]:
    """Scale the sample's weights to sum to `population`, after checking that its rows are among `texts`."""
    # A spreadsheet may have changed a text or two.
    if len(sample) > population or sum(normalize(row.text) in texts for row, _ in sample) < len(sample) / 2:
        raise CrosswardError(
            "The rows of --labelled are not among those to forecast. Draw them from those with `pick`."
        )
    scale = population / sum(weight for _, weight in sample)
    return [
        LabelledRow(row.expected, row.outcome, weight * scale if len(sample) < population else 1)
        for row, weight in sample
        if row.outcome is not None
    ]


def _parse_weight(cell: str, number: int) -> float:
    """Parse a weight, which a spreadsheet may have saved with a decimal comma."""
    try:
        if 1 <= (weight := float(cell.replace(",", "."))) < float("inf"):
            return weight
    except ValueError:
        pass
    raise CrosswardError(
        f"Labelled row {number} has a {WEIGHT} that is not a number from 1 up. Keep what `pick` wrote."
    )
