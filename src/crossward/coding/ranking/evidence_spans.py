"""Where in a note a candidate's evidence lies: the places on which its sources agree come first."""

from dataclasses import replace

import numpy as np

from crossward.assertion.cues.batch_lookup import denies
from crossward.coding.ranking.candidates import Candidates
from crossward.coding.sources.attention_scores import AttendedCodes
from crossward.coding.text.ragged import members, segment_max, segment_rank, segment_starts
from crossward.coding.text.spans import SpanArray

_MOST, _MOST_PHRASES = 6, 3
_DENIED = 0.3


def evidence_of(candidates: Candidates) -> SpanArray:
    """Each one's stretches that do not overlap, weighted by all the sources that point into them, strongest first."""
    sources = [
        candidates.terms.stretches.first(_MOST).taken(candidates.term),
        _by_phrase(candidates),
        SpanArray.of([each.evidence[:_MOST] for each in candidates.proposals]).taken(candidates.ruled),
        _by_attention(candidates.attention).taken(candidates.attended),
    ]
    every = SpanArray.joined(sources)
    support = np.zeros(len(every))
    for source in filter(len, sources):
        stretch, other = every.overlaps(source)
        support += segment_max(stretch, source.weight[other], len(every))
    denied = denies(candidates.terms.batch.claims.reasons(candidates.note[every.owner], every.start, every.end))
    every = replace(every, weight=(support + every.weight / 10) * np.where(denied, _DENIED, 1))
    return _apart(every[every.weight >= segment_max(every.owner, every.weight, len(candidates))[every.owner] / 3])


def _apart(left: SpanArray) -> SpanArray:
    """Each owner's strongest stretch, then the strongest that does not overlap it, and so on."""
    kept = []
    for _ in range(_MOST):
        run = np.cumsum(segment_starts(left.owner)) - 1
        strongest = np.flatnonzero(left.weight == segment_max(run, left.weight, len(left))[run])
        strongest = strongest[segment_starts(run[strongest])]
        kept.append(best := left[strongest])
        clear = (left.start >= best.end[run]) | (best.start[run] >= left.end)
        clear[strongest] = False
        left = left[np.flatnonzero(clear)]
    return SpanArray.joined(kept)


def _by_phrase(candidates: Candidates) -> SpanArray:
    phrases = candidates.phrases
    rows = np.flatnonzero(segment_rank(phrases.group) < _MOST_PHRASES)
    candidate, row = members(phrases.group[rows], candidates.phrase)
    places = phrases.places.taken(phrases.use[rows[row]])
    return replace(places, owner=candidate[places.owner], weight=phrases.agreement[rows[row[places.owner]]])


def _by_attention(attention: AttendedCodes) -> SpanArray:
    """The words with most attention, neighbours joined."""
    words = attention.words
    most = words.first(1).weight[words.owner]
    weight = np.maximum(attention.peak, 0.01)[words.owner] * words.weight / most
    words = replace(words, weight=weight)[words.weight >= most / 4]
    words = words[np.argsort(words.owner * (words.start.max(initial=0) + 1) + words.start, kind="stable")]
    begins = segment_starts(words.owner) | (words.start - np.roll(words.end, 1) > 1)
    run, size = np.cumsum(begins) - 1, int(begins.sum())
    return replace(words[begins], end=segment_max(run, words.end, size), weight=segment_max(run, words.weight, size))
