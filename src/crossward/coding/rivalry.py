"""How a candidate stands against the others of its note."""

import numpy as np
from numpy.typing import NDArray

from crossward.coding.ragged import Places, maxima, opens, ranges, totals
from crossward.coding.stretches import Stretches

Scores = NDArray[np.float32]


def rivalry(note: Places, category: Places, where: Stretches, scores: Scores) -> Scores:
    """Each row of scores less the best of a candidate's rivals: for its words, in its category, and both.

    `scores` has a column for each candidate, and none is below zero. `where` has at most one stretch for each.
    """
    _, kin = np.unique(note * (category.max(initial=0) + 1) + category, return_inverse=True)
    arenas = _by_words(note, where), (np.arange(len(note)), kin), _by_words(kin, where)
    return np.array([row - _best_rival(*each, row) for each in arenas for row in scores])


def _by_words(group: Places, where: Stretches) -> tuple[Places, Places]:
    """(candidate, arena). Of two stretches that overlap, one holds the other's start, so each start is an arena."""
    offset = group[where.owner] * (where.end.max(initial=0) + 1)
    starts = np.sort(offset + where.start)
    starts = starts[opens(starts)]
    stretch, arena = ranges(np.searchsorted(starts, offset + where.start), np.searchsorted(starts, offset + where.end))
    return where.owner[stretch], arena


def _best_rival(candidate: Places, arena: Places, scores: Scores) -> Scores:
    """For each candidate, the best score among the others that are in an arena with it."""
    size, own = len(scores), scores[candidate]
    best = maxima(arena, own, size)[arena]
    leads = own == best
    alone = leads & (totals(arena, leads, size) == 1)[arena]
    return maxima(candidate, np.where(alone, maxima(arena, own * ~leads, size)[arena], best), size)
