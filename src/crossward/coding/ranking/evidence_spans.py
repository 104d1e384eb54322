"""Where in a note a candidate's evidence lies: the places on which its sources agree come first."""

from dataclasses import replace

import numpy as np

from crossward.assertion.cues.batch_lookup import denies
from crossward.coding.ranking.candidates import Candidates
from crossward.coding.sources.attention_scores import AttendedCodes
from crossward.coding.text.ragged import segment_max, segment_rank, segment_rows, segment_starts
from crossward.coding.text.spans import SpanArray

_MOST, _MOST_PHRASES = 6, 3
_DENIED = 0.3


def evidence_of(candidates: Candidates) -> SpanArray:
    """Each one's stretches that do not overlap, weighted by all the sources that point into them, strongest first."""
    sources = [
        candidates.terms.spans.first(_MOST).take_segments(candidates.term),
        _by_phrase(candidates),
        SpanArray.of([each.evidence[:_MOST] for each in candidates.scored_codes]).take_segments(candidates.ruled),
        _by_attention(candidates.attention).take_segments(candidates.attended),
    ]
    every = SpanArray.concatenate(sources)
    support = np.zeros(len(every))
    for source in filter(len, sources):
        span, other = every.overlaps(source)
        support += segment_max(span, source.weight[other], len(every))
    denied = denies(candidates.terms.batch.assertions.reasons(candidates.note[every.segment], every.start, every.end))
    every = replace(every, weight=(support + every.weight / 10) * np.where(denied, _DENIED, 1))
    return _apart(every[every.weight >= segment_max(every.segment, every.weight, len(candidates))[every.segment] / 3])


def _apart(left: SpanArray) -> SpanArray:
    """Each owner's strongest stretch, then the strongest that does not overlap it, and so on."""
    kept = []
    for _ in range(_MOST):
        run = np.cumsum(segment_starts(left.segment)) - 1
        strongest = np.flatnonzero(left.weight == segment_max(run, left.weight, len(left))[run])
        strongest = strongest[segment_starts(run[strongest])]
        kept.append(best := left[strongest])
        clear = (left.start >= best.end[run]) | (best.start[run] >= left.end)
        clear[strongest] = False
        left = left[np.flatnonzero(clear)]
    return SpanArray.concatenate(kept)


def _by_phrase(candidates: Candidates) -> SpanArray:
    phrases = candidates.phrases
    rows = np.flatnonzero(segment_rank(phrases.group) < _MOST_PHRASES)
    candidate, row = segment_rows(phrases.group[rows], candidates.phrase)
    places = phrases.places.take_segments(phrases.use[rows[row]])
    return replace(places, segment=candidate[places.segment], weight=phrases.agreement[rows[row[places.segment]]])


def _by_attention(attention: AttendedCodes) -> SpanArray:
    """The words with most attention, neighbours joined."""
    words = attention.words
    most = words.first(1).weight[words.segment]
    weight = np.maximum(attention.peak, 0.01)[words.segment] * words.weight / most
    words = replace(words, weight=weight)[words.weight >= most / 4]
    words = words[np.argsort(words.segment * (words.start.max(initial=0) + 1) + words.start, kind="stable")]
    begins = segment_starts(words.segment) | (words.start - np.roll(words.end, 1) > 1)
    run, size = np.cumsum(begins) - 1, int(begins.sum())
    return replace(words[begins], end=segment_max(run, words.end, size), weight=segment_max(run, words.weight, size))
