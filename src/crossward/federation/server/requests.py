"""Sending one request to the sites and checking their replies, so that an invalid one is never averaged in."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from crossward.errors import CrosswardError
from crossward.federation.protocol.messages import Payload, Sites, array_problem
from crossward.federation.protocol.resources import MISMATCHES
from crossward.models.folder import Arrays
from crossward.progress import log

_MALFORMED_REPLY_ERRORS = (ValueError, TypeError, KeyError, AttributeError, IndexError, OverflowError)

MetadataCheck = Callable[[dict[str, Any]], object]


class UnpreparedError(Exception):
    """Raised when a site has been restarted and must be sent the shared weights again."""


@dataclass(frozen=True, slots=True)
class Requester:
    """Sends requests to the sites, and requires valid replies from `quorum` of them, or from all if it is None."""

    sites: Sites
    quorum: int | None

    def ask(
        self, step: dict[str, Any], request: Payload, like: Arrays, check: MetadataCheck
    ) -> Iterator[tuple[str, Payload]]:
        """Yield (site name, reply) for each valid reply.

        Args:
            step: The history entry for this request. The missing sites, the bytes and the seconds are added to it.
            request: What to send.
            like: Arrays with the names and shapes that a reply must have.
            check: Called with a reply's metadata. It rejects the reply by returning False or by raising.

        Raises:
            CrosswardError: Too few sites sent a valid reply.
        """
        started, names = time.monotonic(), self.sites.names
        answered, refused, received = [], {}, 0
        for name, reply in self.sites.ask(request):
            received += reply.size
            if reply.kind == "unprepared" and request.kind in ("fit_scorer", "validate"):
                raise UnpreparedError
            if problem := _reply_problem(request, reply, like, check):
                refused[name] = problem
                if len(names) - len(refused) < (self.quorum or len(names)):
                    break
                log.warning("The site %s %s Continuing without it.", name, problem)
            else:
                answered.append(name)
                yield name, reply
            del reply
        if len(answered) < (self.quorum or len(names)):
            causes = "\n".join(f"The site {name} {problem}" for name, problem in refused.items())
            raise CrosswardError(f"{causes}\nOnce that is fixed, run the same command to resume from {step['name']}.")
        step |= {
            "missing": [name for name in names if name not in answered],
            "refused": refused,
            "bytes_sent": request.size * len(names),
            "bytes_received": received,
            "seconds": round(time.monotonic() - started, 1),
        }


def _reply_problem(request: Payload, reply: Payload, like: Arrays, check: MetadataCheck) -> str | None:
    """Why a reply is refused, as the end of a sentence that starts with the site's name, or None if it is valid."""
    if reply.kind == "mismatch":
        return MISMATCHES.get(str(reply.metadata.get("of")), MISMATCHES["crossward"])
    if reply.kind != request.kind:
        return "failed. Only its own operator can see why."
    if problem := array_problem(reply.arrays, like):
        return f"sent an update with {problem}, which was refused."
    try:
        valid = _are_finite(reply.metadata) and check(reply.metadata) is not False
    except _MALFORMED_REPLY_ERRORS:
        valid = False
    return None if valid else "sent invalid counts, which were refused."


def _are_finite(data: Any) -> bool:
    if isinstance(data, dict | list | tuple):
        return all(map(_are_finite, data.values() if isinstance(data, dict) else data))
    return not isinstance(data, float | int) or abs(data) < 1e15
