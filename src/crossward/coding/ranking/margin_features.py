"""How a candidate stands against the others of its note."""

import numpy as np
from numpy.typing import NDArray

from crossward.coding.text.ragged import IndexArray, concatenate_ranges, segment_max, segment_starts, segment_sum
from crossward.coding.text.spans import SpanArray

Scores = NDArray[np.float32]


def rivalry(note: IndexArray, category: IndexArray, where: SpanArray, scores: Scores) -> Scores:
    """Each row of scores less the best of a candidate's rivals: for its words, in its category, and both.

    `scores` has a column for each candidate, and none is below zero. `where` has at most one stretch for each.
    """
    _, kin = np.unique(note * (category.max(initial=0) + 1) + category, return_inverse=True)
    arenas = _by_words(note, where), (np.arange(len(note)), kin), _by_words(kin, where)
    return np.array([row - _best_rival(*each, row) for each in arenas for row in scores])


def _by_words(group: IndexArray, where: SpanArray) -> tuple[IndexArray, IndexArray]:
    """(candidate, arena). Of two stretches that overlap, one holds the other's start, so each start is an arena."""
    offset = group[where.segment] * (where.end.max(initial=0) + 1)
    starts = np.sort(offset + where.start)
    starts = starts[segment_starts(starts)]
    span, arena = concatenate_ranges(
        np.searchsorted(starts, offset + where.start), np.searchsorted(starts, offset + where.end)
    )
    return where.segment[span], arena


def _best_rival(candidate: IndexArray, arena: IndexArray, scores: Scores) -> Scores:
    """For each candidate, the best score among the others that are in an arena with it."""
    size, own = len(scores), scores[candidate]
    best = segment_max(arena, own, size)[arena]
    leads = own == best
    alone = leads & (segment_sum(arena, leads, size) == 1)[arena]
    return segment_max(candidate, np.where(alone, segment_max(arena, own * ~leads, size)[arena], best), size)
