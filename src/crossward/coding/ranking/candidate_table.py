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

    sightings: TermMatches
    note: IndexArray
    codes: list[str]
    stretches: SpanArray
    reasons: Reasons
    features: NDArray[np.float32]

    def proposals(
        self, probabilities: NDArray[np.float64], setting: CareSetting, top: int = 0, least: float = 0
    ) -> list[list[ScoredCode]]:
        """Each note's `top` likeliest candidates, and all others that have the `least` probability.

        The site's labels decide the codes, so the setting changes only which conflicts are reported.
        """
        batch, rows = self.sightings.batch, np.flatnonzero(probabilities >= self._cut(probabilities, top, least))
        codes, reasons = [self.codes[row] for row in rows.tolist()], [REASONS[at] for at in self.reasons[rows].tolist()]
        evidence = self.stretches.taken(rows).lists(len(rows))
        proposals = list(map(ScoredCode, codes, probabilities[rows].tolist(), evidence, reasons))
        notes = zip(batch.documents, batch.split(self.note[rows]), self.sightings.rulings, strict=True)
        return [
            self._checked(proposals[own], ruling, setting) if any(map(str.isalnum, document.reading.text)) else []
            for document, own, ruling in notes
        ]

    def _cut(self, probabilities: NDArray[np.float64], top: int, least: float) -> NDArray[np.float64] | float:
        """The least probability that is wanted in each candidate's note."""
        if not top:
            return least
        best = np.lexsort((-probabilities, self.note))[segment_rank(self.note) < top]
        cut = np.full(len(self.sightings.batch), float(least))
        np.minimum.at(cut, self.note[best], probabilities[best])
        return cut[self.note]

    def _checked(self, proposals: list[ScoredCode], ruling: GuidelineResult, setting: CareSetting) -> list[ScoredCode]:
        conventions = self.sightings.builtin.conventions
        for each in proposals:
            conflict = ruling.withheld.get(each.code) or conventions.objection(each.code, each.reason, setting)
            if conflict and not (each.reason.label == Label.NO and each.code in ruling.proposals):
                each.checks.append(conflict)
        return proposals
