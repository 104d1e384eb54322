"""A federated site's second view of each candidate: by its own counts, apart from the other sites'.

Hospitals write and code differently. In the sum of all their counts a site's habits drown, and with both views its
scorer learns how far the others are to be trusted.
"""

from dataclasses import replace

import numpy as np

from crossward.coding.attended import AttendToBatch
from crossward.coding.builtin import BuiltinCoder
from crossward.coding.candidates import Proposer
from crossward.coding.counts import Counts
from crossward.coding.features import FEATURES, Describer
from crossward.coding.sightings import Sightings
from crossward.coding.slates import Slate


def describer_for(builtin: BuiltinCoder, counts: Counts) -> Describer:
    everyones = Proposer(builtin, counts)
    return _BothViews(everyones, Proposer(builtin, counts.own)) if counts.own else Describer(everyones)


class _BothViews(Describer):
    """After the usual features come the site's own and a 1, or zeros where it would not propose the code."""

    def __init__(self, everyones: Proposer, own: Proposer) -> None:
        super().__init__(everyones)
        self._own = Describer(own)

    def describe(self, sightings: Sightings, attend: AttendToBatch | None, top: int = 0) -> Slate:
        slate, own = super().describe(sightings, attend, top), self._own.describe(sightings, None)
        rows = {key: row for row, key in enumerate(zip(own.note.tolist(), own.codes, strict=True))}
        table = np.zeros((len(rows) + 1, FEATURES + 1), np.float32)
        table[:-1, :-1], table[:-1, -1] = own.features, 1
        matched = [rows.get(key, -1) for key in zip(slate.note.tolist(), slate.codes, strict=True)]
        return replace(slate, features=np.hstack([slate.features, table[matched]]))
