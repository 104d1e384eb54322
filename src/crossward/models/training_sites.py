"""The sites that a coder's training notes came from. A forecast uses them to estimate the loss at an unseen site.

A model folder names a site by an HMAC whose secret is not in the folder. A plain hash, with or without a stored salt,
would let anyone who has the folder confirm a guess of the name.
"""

import hashlib
import hmac
import math
import secrets
import tempfile
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Self

import platformdirs

from crossward.notes.columns import plain

MIN_SITE_NOTES = 30
MAX_LEFT_OUT_SITES = 5
LEAST_REST = 0.2
"""A site is left out for validation only if the other sites have at least this share of the notes."""


@cache
def _secret() -> bytes:
    """The user's secret, which is made on first use. If it cannot be stored, it lasts as long as the process."""
    path, secret = platformdirs.user_data_path("crossward") / "site-names.key", secrets.token_bytes(32)
    with suppress(OSError):
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent, buffering=0) as draft, suppress(FileExistsError):
                draft.write(secret)
                path.hardlink_to(Path(draft.name))  # Unlike a rename, it cannot replace another process's secret.
        return path.read_bytes()
    return secret


def site_key(name: str) -> str:
    """What a model folder stores for a site's name: an id of the user's secret, and the name's HMAC under it."""
    secret_id, code = (hmac.digest(_secret(), text.encode(), "sha256").hex() for text in ("id", f"site {plain(name)}"))
    return f"{secret_id[:8]}-{code[:16]}"


@dataclass(frozen=True, slots=True)
class TrainingSites:
    """The number of training notes from each site."""

    notes: dict[str, int] = field(default_factory=dict)
    """Note counts by `site_key`. It is empty unless there are at least two sites.

    A federation does not know its sites' sizes, and gives each a count of one.
    """

    @classmethod
    def of(cls, notes: Mapping[str, int], fewest: int = MIN_SITE_NOTES) -> Self:
        """The sites that have at least `fewest` notes, given the number of notes for each site's name."""
        counts: Counter[str] = Counter()
        for name in filter(None, notes):
            counts[plain(name)] += notes[name]
        kept = sorted(name for name, count in counts.items() if count >= fewest)
        return cls({site_key(name): counts[name] for name in kept} if len(kept) > 1 else {})

    @property
    def are_recognizable(self) -> bool:
        """Whether a name can be looked up, which needs the secret of the user who trained the model."""
        return all("-" not in key or key[:8] == site_key("")[:8] for key in self.notes)

    def __contains__(self, name: str) -> bool:
        format_1_key = hashlib.sha256(plain(name).encode()).hexdigest()[:16]
        return bool(self.notes) and (format_1_key in self.notes or site_key(name) in self.notes)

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
