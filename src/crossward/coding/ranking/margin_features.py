"""Margin features: how far a candidate's strength lies above or below that of its best competitor in the note."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from crossward.coding.text.ragged import IndexArray, concatenate_ranges, segment_max, segment_starts, segment_sum
from crossward.coding.text.spans import SpanArray

Scores = NDArray[np.float32]


def margin_features(
    note: IndexArray, category: IndexArray, spans: SpanArray, strengths: Mapping[str, Scores]
) -> dict[str, Scores]:
    """Return each strength minus the best competitor's, for three kinds of competitor.

    Competitors are the note's candidates whose span overlaps, those of the same category, and those that are both.

    Args:
        note: Each candidate's note.
        category: A number for each candidate's three-character category.
        spans: At most one span for each candidate.
        strengths: By source, a score of 0 or more for each candidate.
    """
    _, same_category = np.unique(note * (category.max(initial=0) + 1) + category, return_inverse=True)
    groupings = {
        "overlap": _overlap_groups(note, spans),
        "category": (np.arange(len(note)), same_category),
        "overlap_in_category": _overlap_groups(same_category, spans),
    }
    return {
        f"{source}.margin_{name}": scores - _best_competitor(*grouping, scores)
        for name, grouping in groupings.items()
        for source, scores in strengths.items()
    }


def _overlap_groups(partition: IndexArray, spans: SpanArray) -> tuple[IndexArray, IndexArray]:
    """Group the candidates whose spans overlap, within each part of a partition. Return (candidate, group) pairs.

    If two spans overlap, one contains the other's start. So each start defines a group: the spans that contain it.
    """
    offset = partition[spans.segment] * (spans.end.max(initial=0) + 1)
    starts = np.sort(offset + spans.start)
    starts = starts[segment_starts(starts)]
    first, last = np.searchsorted(starts, offset + spans.start), np.searchsorted(starts, offset + spans.end)
    span, group = concatenate_ranges(first, last)
    return spans.segment[span], group


def _best_competitor(candidate: IndexArray, group: IndexArray, scores: Scores) -> Scores:
    """Return, for each candidate, the best score among the other candidates that share a group with it."""
    size, score = len(scores), scores[candidate]
    best = segment_max(group, score, size)[group]
    leads = score == best
    leads_alone = leads & (segment_sum(group, leads, size) == 1)[group]
    runner_up = segment_max(group, score * ~leads, size)[group]
    return segment_max(candidate, np.where(leads_alone, runner_up, best), size)
