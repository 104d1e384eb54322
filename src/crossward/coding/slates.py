"""The candidates of a batch of notes, described for the scorer and ready to be proposed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from crossward.assertion.claims import REASONS, Reasons
from crossward.assertion.cues import Label
from crossward.coding.conventions import Ruling
from crossward.coding.documents import Proposal, Stretch
from crossward.coding.ragged import Places, ranks
from crossward.coding.results import Setting
from crossward.coding.sightings import Sightings
from crossward.coding.stretches import Stretches


@dataclass(frozen=True)
class Slate:
    """A row for each candidate, note by note. Its reason is what the note says of its strongest evidence."""

    sightings: Sightings
    note: Places
    codes: list[str]
    stretches: Stretches
    reasons: Reasons
    features: NDArray[np.float32]

    @cached_property
    def evidence(self) -> list[list[Stretch]]:
        return self.stretches.lists(len(self.codes))

    def proposals(
        self, probabilities: NDArray[np.float64], setting: Setting, top: int = 0, least: float = 0
    ) -> list[list[Proposal]]:
        """Each note's `top` likeliest candidates, and all others that have the `least` probability.

        The site's labels decide the codes, so the setting changes only which conflicts are reported.
        """
        batch, rows = self.sightings.batch, np.flatnonzero(probabilities >= self._cut(probabilities, top, least))
        codes, reasons = [self.codes[row] for row in rows.tolist()], [REASONS[at] for at in self.reasons[rows].tolist()]
        evidence = self.stretches.taken(rows).lists(len(rows))
        proposals = list(map(Proposal, codes, probabilities[rows].tolist(), evidence, reasons))
        notes = zip(batch.documents, batch.split(self.note[rows]), self.sightings.rulings, strict=True)
        return [
            self._checked(proposals[own], ruling, setting) if any(map(str.isalnum, document.reading.text)) else []
            for document, own, ruling in notes
        ]

    def _cut(self, probabilities: NDArray[np.float64], top: int, least: float) -> NDArray[np.float64] | float:
        """The least probability that is wanted in each candidate's note."""
        if not top:
            return least
        best = np.lexsort((-probabilities, self.note))[ranks(self.note) < top]
        cut = np.full(len(self.sightings.batch), float(least))
        np.minimum.at(cut, self.note[best], probabilities[best])
        return cut[self.note]

    def _checked(self, proposals: list[Proposal], ruling: Ruling, setting: Setting) -> list[Proposal]:
        conventions = self.sightings.builtin.conventions
        for each in proposals:
            conflict = ruling.withheld.get(each.code) or conventions.objection(each.code, each.reason, setting)
            if conflict and not (each.reason.label == Label.NO and each.code in ruling.proposals):
                each.checks.append(conflict)
        return proposals
