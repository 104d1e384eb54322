"""A federated site's second view of each candidate: by its own counts, apart from the other sites'.

Hospitals write and code differently. In the sum of all their counts a site's habits drown, and with both views its
scorer learns how far the others are to be trusted.
"""

from dataclasses import replace

import numpy as np

from crossward.coding.ranking.candidate_table import CandidateTable
from crossward.coding.ranking.candidates import CandidateGenerator
from crossward.coding.ranking.features import FEATURES, FeatureExtractor
from crossward.coding.rules.coder import BuiltinCoder
from crossward.coding.sources.attention_scores import AttendToBatch
from crossward.coding.sources.counts import Counts
from crossward.coding.sources.term_matches import TermMatches


def describer_for(builtin: BuiltinCoder, counts: Counts) -> FeatureExtractor:
    everyones = CandidateGenerator(builtin, counts)
    return _BothViews(everyones, CandidateGenerator(builtin, counts.own)) if counts.own else FeatureExtractor(everyones)


class _BothViews(FeatureExtractor):
    """After the usual features come the site's own and a 1, or zeros where it would not propose the code."""

    def __init__(self, everyones: CandidateGenerator, own: CandidateGenerator) -> None:
        super().__init__(everyones)
        self._own = FeatureExtractor(own)

    def describe(self, term_matches: TermMatches, attend: AttendToBatch | None, top: int = 0) -> CandidateTable:
        table, own = super().describe(term_matches, attend, top), self._own.describe(term_matches, None)
        rows = {key: row for row, key in enumerate(zip(own.note.tolist(), own.codes, strict=True))}
        local = np.zeros((len(rows) + 1, FEATURES + 1), np.float32)
        local[:-1, :-1], local[:-1, -1] = own.features, 1
        matched = [rows.get(key, -1) for key in zip(table.note.tolist(), table.codes, strict=True)]
        return replace(table, features=np.hstack([table.features, local[matched]]))
