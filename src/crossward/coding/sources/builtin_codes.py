"""The built-in coder's codes as a source of evidence."""

import numpy as np

from crossward.coding.sources.base import EvidenceSource, SourceInput, SourceMatches
from crossward.coding.text.ragged import segment_ids
from crossward.coding.text.spans import SpanArray

_MAX_SPANS = 6


class RuleSource(EvidenceSource):
    """Suggests the codes that the guidelines lead to, such as history and combination codes, and their variants."""

    name = "rule"

    def find(self, given: SourceInput) -> SourceMatches:
        """Return a row for each variant of each code, with the built-in coder's probability as its strength."""
        by_note = [result.scored_codes.values() for result in given.terms.guideline_results]
        scored_codes = [scored for of_note in by_note for scored in of_note]
        row, labels = given.variants.expand([scored.code for scored in scored_codes])
        spans = SpanArray.of([scored.evidence[:_MAX_SPANS] for scored in scored_codes]).take_segments(row)
        probability = np.array([scored.probability for scored in scored_codes])
        return SourceMatches(segment_ids(by_note)[row], labels, spans, probability[row])
