"""Choosing each candidate's evidence from the spans of all the sources."""

from dataclasses import replace

import numpy as np

from crossward.assertion.cues.batch_lookup import denies
from crossward.coding.ranking.candidates import Candidates
from crossward.coding.text.ragged import segment_max, segment_starts
from crossward.coding.text.spans import SpanArray

_MAX_SPANS = 6
_DENIED_FACTOR = 0.3
_TIE_ORDER = ("term", "phrase")  # of two equally strong spans, these sources' win, and then the earlier source's


def evidence_of(candidates: Candidates) -> SpanArray:
    """Return each candidate's evidence: spans that do not overlap, strongest first.

    A span's weight is the sum, over the sources, of the strongest span that overlaps it. So the words that several
    sources agree on come first. A span that the note denies is weighted down.
    """
    names = dict.fromkeys([*_TIE_ORDER, *candidates.matches])
    by_source = [candidates.matches[name].spans.take_segments(candidates.rows[name]) for name in names]
    spans = SpanArray.concatenate(by_source)
    support = np.zeros(len(spans))
    for source_spans in filter(len, by_source):
        row, source_row = spans.overlaps(source_spans)
        support += segment_max(row, source_spans.weight[source_row], len(spans))
    denied = denies(candidates.terms.batch.assertions.reasons(candidates.note[spans.segment], spans.start, spans.end))
    spans = replace(spans, weight=(support + spans.weight / 10) * np.where(denied, _DENIED_FACTOR, 1))
    max_weight = segment_max(spans.segment, spans.weight, len(candidates))[spans.segment]
    return _without_overlaps(spans[spans.weight >= max_weight / 3])


def _without_overlaps(remaining: SpanArray) -> SpanArray:
    """Return each segment's strongest span, then the strongest that does not overlap it, and so on."""
    kept = []
    for _ in range(_MAX_SPANS):
        run = np.cumsum(segment_starts(remaining.segment)) - 1
        strongest = np.flatnonzero(remaining.weight == segment_max(run, remaining.weight, len(remaining))[run])
        strongest = strongest[segment_starts(run[strongest])]
        kept.append(best := remaining[strongest])
        disjoint = (remaining.start >= best.end[run]) | (best.start[run] >= remaining.end)
        disjoint[strongest] = False
        remaining = remaining[np.flatnonzero(disjoint)]
    return SpanArray.concatenate(kept)
