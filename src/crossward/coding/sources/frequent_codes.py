"""The most frequent training codes as a source of candidates."""

import numpy as np

from crossward.coding.sources.base import EvidenceSource, SourceInput, SourceMatches
from crossward.coding.text.spans import SpanArray

_MIN_CODES = 10


class FrequentCodeSource(EvidenceSource):
    """Suggests the most frequent training codes for every note, so that no note is without candidates."""

    name = "frequent"

    def find(self, given: SourceInput) -> SourceMatches:
        """Return the same codes for each note, with no spans and no features."""
        codes, notes = given.counts.most_frequent[: max(_MIN_CODES, given.top)], len(given.terms.texts)
        return SourceMatches(np.repeat(np.arange(notes), len(codes)), codes * notes, SpanArray.of([]))
