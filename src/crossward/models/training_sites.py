"""The sites that a coder's training notes came from. A forecast uses them to estimate the loss at an unseen site."""

import hashlib
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from crossward.notes.columns import plain

MIN_SITE_NOTES = 30
MAX_LEFT_OUT_SITES = 5
LEAST_REST = 0.2
"""A site is left out for validation only if the other sites have at least this share of the notes."""


def site_key(name: str) -> str:
    """A hash of a site's name. A model folder stores this, because it may hold no value from the training table."""
    return hashlib.sha256(plain(name).encode()).hexdigest()[:16]


@dataclass(frozen=True, slots=True)
class TrainingSites:
    """The number of training notes from each site."""

    notes: dict[str, int] = field(default_factory=dict)
    """Note counts by `site_key`. It is empty unless there are at least two sites."""

    @classmethod
    def of(cls, notes: Mapping[str, int], fewest: int = MIN_SITE_NOTES) -> Self:
        """The sites that have at least `fewest` notes, given the number of notes for each site's name."""
        keyed: Counter[str] = Counter()
        for name in filter(None, notes):
            keyed[site_key(name)] += notes[name]
        kept = {key: count for key, count in sorted(keyed.items()) if count >= fewest}
        return cls(kept if len(kept) > 1 else {})

    def __contains__(self, name: str) -> bool:
        return site_key(name) in self.notes

    @property
    def left_out(self) -> list[str]:
        """The keys of the sites to leave out in turn for validation: the largest that leave enough notes behind."""
        max_notes = (1 - LEAST_REST) * sum(self.notes.values())
        largest = sorted(self.notes, key=self.notes.__getitem__, reverse=True)
        return [key for key in largest if self.notes[key] <= max_notes][:MAX_LEFT_OUT_SITES]

    @property
    def dilution(self) -> float:
        """The factor, at most 1, that scales a leave-one-site-out loss to the model trained on all the sites.

        A coder learns the sites' mean coding practice, and the error of that mean is proportional to the L2 norm of
        the sites' shares of the notes. This is that norm for all sites, over its root mean square with one left out.
        """
        total, squares = sum(self.notes.values()), sum(count**2 for count in self.notes.values())
        sizes = [self.notes[key] for key in self.left_out]
        without = sum(size * (squares - size**2) / (total - size) ** 2 for size in sizes) / sum(sizes)
        return min(math.sqrt(squares / total**2 / without), 1)
