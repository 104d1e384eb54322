"""The sites that a coder's training notes came from, which tell a forecast how far coders elsewhere may differ."""

import hashlib
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from crossward.notes.columns import plain

_FEWEST_NOTES = 30
_MOST_LEFT_OUT = 5
LEAST_REST = 0.2
"""The share of the notes that must remain without a site, for what they teach to be worth trying on it."""


def site_key(name: str) -> str:
    """A digest, since a model folder holds no cell of the training table."""
    return hashlib.sha256(plain(name).encode()).hexdigest()[:16]


@dataclass(frozen=True, slots=True)
class TrainingSites:
    notes: dict[str, int] = field(default_factory=dict)
    """By `site_key`. It holds no site or at least two."""

    @classmethod
    def of(cls, notes: Mapping[str, int], fewest: int = _FEWEST_NOTES) -> Self:
        """From the number of notes under each name."""
        keyed: Counter[str] = Counter()
        for name in filter(None, notes):
            keyed[site_key(name)] += notes[name]
        kept = {key: count for key, count in sorted(keyed.items()) if count >= fewest}
        return cls(kept if len(kept) > 1 else {})

    def __contains__(self, name: str) -> bool:
        return site_key(name) in self.notes

    @property
    def left_out(self) -> list[str]:
        """The keys of the largest that the others can do without."""
        most = (1 - LEAST_REST) * sum(self.notes.values())
        largest = sorted(self.notes, key=self.notes.__getitem__, reverse=True)
        return [key for key in largest if self.notes[key] <= most][:_MOST_LEFT_OUT]

    @property
    def dilution(self) -> float:
        """How much less one site's habits weigh in the whole than in what is learned without a site.

        A coder's decisions follow the error in the sites' mean habit, which goes as the norm of their shares.
        """
        total, squares = sum(self.notes.values()), sum(count**2 for count in self.notes.values())
        sizes = [self.notes[key] for key in self.left_out]
        without = sum(size * (squares - size**2) / (total - size) ** 2 for size in sizes) / sum(sizes)
        return min(math.sqrt(squares / total**2 / without), 1)
