"""What passes between the coordinator and a site, whatever carries it."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from crossward.models.folder import Arrays


@dataclass(frozen=True, slots=True)
class Payload:
    """A request or a reply: plain data and named arrays, never code or a path."""

    kind: str
    facts: dict[str, Any] = field(default_factory=dict)
    arrays: Arrays = field(default_factory=dict)

    @property
    def size(self) -> int:
        return len(self.header) + sum(each.nbytes for each in self.arrays.values())

    @property
    def sha256(self) -> str:
        """Of the header, then each array's name and bytes in order of name."""
        digest = hashlib.sha256(self.header)
        for name in sorted(self.arrays):
            digest.update(name.encode())
            digest.update(np.ascontiguousarray(self.arrays[name]).data)
        return digest.hexdigest()

    @property
    def header(self) -> bytes:
        """All but the arrays."""
        return json.dumps({"kind": self.kind, "facts": self.facts}, sort_keys=True, allow_nan=False).encode()


Answer = Callable[[Payload], Payload]
"""A site's reply to a request. The same request always gets the same reply, so one may be sent again."""


class Sites(Protocol):
    """The sites of a run, as the coordinator reaches them."""

    @property
    def names(self) -> Sequence[str]:
        """Of all the sites, in order."""

    def ask(
        self, request: Payload, *, only: Sequence[str] | None = None, least: int | None = None
    ) -> Iterator[tuple[str, Payload]]:
        """Send the request to each site, or `only` to some, and give (site, reply) in order of name, one at a time.

        It waits for every one, however long that takes, unless the operator's quorum, or else `least`, lets it go on.
        """
