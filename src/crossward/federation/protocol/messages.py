"""The messages between the coordinator and a site, independent of the transport."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from crossward.models.folder import Arrays

_MAX_ABS_WEIGHT = 1e6  # Far above any real weight, and far below what could overflow a sum.


@dataclass(frozen=True, slots=True)
class Payload:
    """The content of a request or a reply: JSON data and named arrays, never code or a path.

    Attributes:
        kind: The step that it belongs to, such as `count` or `train`.
        metadata: The run configuration, sums and mask keys, as JSON data.
        arrays: Model weights in a request, and masked values in a reply.
    """

    kind: str
    metadata: dict[str, Any] = field(default_factory=dict)
    arrays: Arrays = field(default_factory=dict)

    @property
    def size(self) -> int:
        """The size of the header and the arrays, in bytes."""
        return len(self.header) + sum(array.nbytes for array in self.arrays.values())

    @property
    def sha256(self) -> str:
        """The SHA-256 of the header, followed by each array's name and bytes in order of name."""
        digest = hashlib.sha256(self.header)
        for name in sorted(self.arrays):
            digest.update(name.encode())
            digest.update(np.ascontiguousarray(self.arrays[name]).data)
        return digest.hexdigest()

    @property
    def header(self) -> bytes:
        """The kind and the metadata, as JSON."""
        return json.dumps({"kind": self.kind, "facts": self.metadata}, sort_keys=True, allow_nan=False).encode()


Answer = Callable[[Payload], Payload]
"""A function that returns a site's reply. Resending a request is safe."""


class Sites(Protocol):
    """The coordinator's connection to the sites of a run."""

    @property
    def names(self) -> Sequence[str]:
        """The names of all the sites, sorted."""

    def ask(
        self, request: Payload, *, only: Sequence[str] | None = None, min_replies: int | None = None
    ) -> Iterator[tuple[str, Payload]]:
        """Send a request and yield each (site name, reply) in order of name, one at a time.

        Args:
            request: What to send.
            only: The sites to send it to. By default, all of them.
            min_replies: How many replies are enough once the timeout has passed. By default, it waits for every
                site, however long that takes.
        """


def parse_payload(header: bytes, arrays: Arrays) -> Payload:
    """The payload that has this `Payload.header` and these arrays. Raises if the header is malformed."""
    data = json.loads(header)
    if not isinstance(data["kind"], str) or not isinstance(data["facts"], dict):
        raise ValueError("not a payload's header")
    return Payload(data["kind"], data["facts"], arrays)


def array_problem(arrays: Arrays, like: Arrays) -> str | None:
    """A description of what is wrong with received arrays, or None. It never quotes what was received.

    Args:
        arrays: The received arrays, which must be finite and float32.
        like: Arrays with the expected names and shapes.
    """
    if arrays.keys() != like.keys():
        return "weights that do not match the model's"
    for name, array in arrays.items():
        if array.shape != like[name].shape or array.dtype != np.float32:
            return f"the wrong shape or type in {name}"
        if not np.abs(array).max(initial=0) <= _MAX_ABS_WEIGHT:
            return f"NaN or an implausibly large value in {name}"
    return None
