"""Site-local features, for a federated model that is adapted to one site.

Hospitals write and code differently, and a site's own practice is lost in the sum of all sites' counts. So each feature
is computed a second time from that site's counts alone, and the scorer learns how far to trust each version.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from crossward.coding.ranking.candidate_table import CandidateTable
from crossward.coding.ranking.features import FeatureExtractor
from crossward.coding.rules.coder import BuiltinCoder
from crossward.coding.sources.base import EvidenceSource
from crossward.coding.sources.counts import Counts
from crossward.coding.sources.term_matches import TermMatches
from crossward.coding.text.document import ScoreCodes


def extractor_for(builtin: BuiltinCoder, counts: Counts, sources: Sequence[EvidenceSource]) -> FeatureExtractor:
    """Return the feature extractor for these counts. It adds site-local features if the counts have a local part."""
    return (_SiteFeatureExtractor if counts.local else FeatureExtractor)(builtin, counts, sources)


class _SiteFeatureExtractor(FeatureExtractor):
    """Adds "site.<name>" for each feature. These are 0 for a code that is not a candidate under the site's counts."""

    def __init__(self, builtin: BuiltinCoder, counts: Counts, sources: Sequence[EvidenceSource]) -> None:
        super().__init__(builtin, counts, sources)
        assert counts.local is not None
        self._local = FeatureExtractor(builtin, counts.local, sources)

    def extract(self, terms: TermMatches, attention: Iterable[ScoreCodes] | None, top: int = 0) -> CandidateTable:
        table, local = super().extract(terms, attention, top), self._local.extract(terms, None)
        row_of = {key: row for row, key in enumerate(zip(local.note.tolist(), local.codes, strict=True))}
        rows = np.array([row_of.get(key, -1) for key in zip(table.note.tolist(), table.codes, strict=True)], np.intp)
        features = {f"site.{name}": np.append(values, 0)[rows] for name, values in local.features.items()}
        return replace(table, features=table.features | features | {"site.is_candidate": rows >= 0})
