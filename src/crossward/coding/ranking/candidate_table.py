"""The candidates of a batch of notes, described for the scorer and ready to be proposed."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crossward.assertion.cues.batch_lookup import REASONS, Reasons
from crossward.assertion.cues.context import Label
from crossward.coding.results import CareSetting
from crossward.coding.rules.guidelines import GuidelineResult
from crossward.coding.sources.term_matches import TermMatches
from crossward.coding.text.document import ScoredCode
from crossward.coding.text.ragged import IndexArray, segment_rank
from crossward.coding.text.spans import SpanArray


@dataclass(frozen=True, slots=True)
class CandidateTable:
    """A row for each candidate, note by note. Its reason is what the note says of its strongest evidence."""

    term_matches: TermMatches
    note: IndexArray
    codes: list[str]
    spans: SpanArray
    reasons: Reasons
    features: NDArray[np.float32]

    def scored_codes(
        self, probabilities: NDArray[np.float64], setting: CareSetting, top: int = 0, min_probability: float = 0
    ) -> list[list[ScoredCode]]:
        """Each note's `top` likeliest candidates, and all others that have the `least` probability.

        The site's labels decide the codes, so the setting changes only which conflicts are reported.
        """
        batch, rows = (
            self.term_matches.batch,
            np.flatnonzero(probabilities >= self._cut(probabilities, top, min_probability)),
        )
        codes, reasons = [self.codes[row] for row in rows.tolist()], [REASONS[at] for at in self.reasons[rows].tolist()]
        evidence = self.spans.take_segments(rows).to_lists(len(rows))
        scored_codes = list(map(ScoredCode, codes, probabilities[rows].tolist(), evidence, reasons))
        notes = zip(batch.documents, batch.split(self.note[rows]), self.term_matches.guideline_results, strict=True)
        return [
            self._checked(scored_codes[own], result, setting) if any(map(str.isalnum, document.analyzed.text)) else []
            for document, own, result in notes
        ]

    def _cut(self, probabilities: NDArray[np.float64], top: int, min_probability: float) -> NDArray[np.float64] | float:
        """The least probability that is wanted in each candidate's note."""
        if not top:
            return min_probability
        best = np.lexsort((-probabilities, self.note))[segment_rank(self.note) < top]
        cut = np.full(len(self.term_matches.batch), float(min_probability))
        np.minimum.at(cut, self.note[best], probabilities[best])
        return cut[self.note]

    def _checked(
        self, scored_codes: list[ScoredCode], result: GuidelineResult, setting: CareSetting
    ) -> list[ScoredCode]:
        conventions = self.term_matches.builtin.conventions
        for each in scored_codes:
            conflict = result.withheld.get(each.code) or conventions.objection(each.code, each.reason, setting)
            if conflict and not (each.reason.label == Label.NO and each.code in result.scored_codes):
                each.checks.append(conflict)
        return scored_codes
