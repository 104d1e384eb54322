"""Label attention as a source of evidence."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from crossward.coding.sources.base import EvidenceSource, SourceInput, SourceMatches
from crossward.coding.text.ragged import segment_ids, segment_max, segment_starts, segment_sum
from crossward.coding.text.spans import SpanArray


class AttentionSource(EvidenceSource):
    """Scores the earlier sources' candidates by label attention, and suggests its own top codes.

    In a model without an encoder it finds nothing, and its features are zero.
    """

    name = "attention"

    def find(self, given: SourceInput) -> SourceMatches:
        """Return a row for each code that attention scored in each note."""
        notes = zip(given.attention, given.candidates, strict=True) if given.attention is not None else ()
        by_note = [score_codes(codes) for score_codes, codes in notes]
        scores = [score for of_note in by_note for score in of_note.values()]
        logit, peak, label_peak = np.array([score[:3] for score in scores]).reshape(-1, 3).T
        start, end = np.array([span for score in scores for span in score.spans], np.intp).reshape(-1, 2).T
        weight = np.array([weight for score in scores for weight in score.weights])
        words = SpanArray(segment_ids(score.weights for score in scores), start, end, weight)
        features = {
            "probability": 0.5 + 0.5 * np.tanh(logit / 2),
            "peak": peak,
            "label_peak": label_peak,
            "top_weight": words.first(1).weight,
            "total_weight": segment_sum(words.segment, words.weight, len(scores)),
        }
        codes, strength = [code for of_note in by_note for code in of_note], np.maximum(logit + 12, 0) / 12
        return SourceMatches(segment_ids(by_note), codes, _merged(words, peak), strength, features, best_spans=words)


def _merged(words: SpanArray, peak: NDArray[np.float64]) -> SpanArray:
    """Return the words that have at least a quarter of the top word's attention, with adjacent words merged."""
    top_weight = words.first(1).weight[words.segment]
    weight = np.maximum(peak, 0.01)[words.segment] * words.weight / top_weight
    words = replace(words, weight=weight)[words.weight >= top_weight / 4]
    words = words[np.argsort(words.segment * (words.start.max(initial=0) + 1) + words.start, kind="stable")]
    begins = segment_starts(words.segment) | (words.start - np.roll(words.end, 1) > 1)
    run, size = np.cumsum(begins) - 1, int(begins.sum())
    return replace(words[begins], end=segment_max(run, words.end, size), weight=segment_max(run, words.weight, size))
