"""What passes between the coordinator and a site, whatever carries it."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from crossward.models.folder import Arrays


@dataclass(frozen=True, slots=True)
class Parcel:
    """A request or a reply: plain data and named arrays, never code or a path."""

    kind: str
    facts: dict[str, Any] = field(default_factory=dict)
    arrays: Arrays = field(default_factory=dict)

    @property
    def header(self) -> bytes:
        """All but the arrays."""
        return json.dumps({"kind": self.kind, "facts": self.facts}, sort_keys=True, allow_nan=False).encode()


Answer = Callable[[Parcel], Parcel]
"""A site's reply to a request. The same request always gets the same reply, so one may be sent again."""


class Sites(Protocol):
    """The sites of a run, as the coordinator reaches them."""

    @property
    def names(self) -> Sequence[str]:
        """Of all the sites, in order."""

    def ask(self, request: Parcel, *, everyone: bool = False) -> Iterator[tuple[str, Parcel]]:
        """Send each site the request, and give (site, reply) in order of name, one reply in memory at a time.

        Every site answers, however long that takes, unless the operator set a quorum and `everyone` is not asked for.
        """
