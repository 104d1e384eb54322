"""Sending one request to the sites, and turning their refusals and failures into errors that name them."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from crossward.errors import CrosswardError
from crossward.federation.protocol.messages import Payload, Sites
from crossward.federation.protocol.refusals import EXPLANATIONS
from crossward.federation.protocol.resources import MISMATCHES
from crossward.federation.secure_sum.receiver import ExpiredError
from crossward.progress import log


class UnpreparedError(Exception):
    """Raised when a site has been restarted and must be sent the shared weights again."""


@dataclass(slots=True)
class Step:
    """One step of a run, which may take several requests. It counts their bytes and seconds for the history.

    Attributes:
        name: What messages call the step.
        sites: The connection to the sites.
        members: The sites to ask.
    """

    name: str
    sites: Sites
    members: Sequence[str]
    _sent: int = 0
    _received: int = 0
    _started: float = field(default_factory=time.monotonic)

    def ask(self, request: Payload, quorum: int | None = None) -> Iterator[tuple[str, Payload]]:
        """Yield (site name, reply) for each site that accepts the request.

        Args:
            request: What to send.
            quorum: How many sites are enough. With None, it waits for all the members, however long that takes.

        Raises:
            CrosswardError: Too few sites accepted the request.
        """
        needed, accepted, problems = quorum or len(self.members), 0, {}
        self._sent += request.size * len(self.members)
        for name, reply in self.sites.ask(request, only=self.members, min_replies=needed):
            self._received += reply.size
            if reply.kind == "unprepared" and request.kind in ("fit_scorer", "validate"):
                raise UnpreparedError
            if reply.kind == "expired" and request.kind in ("sum", "sketch"):
                raise ExpiredError
            if reply.kind == request.kind:
                accepted += 1
                yield name, reply
            else:
                problems[name] = _problem(reply)
                if len(self.members) - len(problems) < needed:
                    break
                log.warning("The site %s %s Continuing without it.", name, problems[name])
            del reply
        if accepted < needed:
            causes = "".join(f"The site {name} {problem}\n" for name, problem in problems.items())
            raise CrosswardError(f"{causes}Once that is fixed, run the same command to resume from {self.name}.")

    def record(self) -> dict[str, Any]:
        """The step's entry in the history."""
        return {
            "name": self.name,
            "missing": [name for name in self.sites.names if name not in self.members],
            "bytes_sent": self._sent,
            "bytes_received": self._received,
            "seconds": round(time.monotonic() - self._started, 1),
        }


def _problem(reply: Payload) -> str:
    """Why a site did not accept a request, as the end of a sentence that starts with its name."""
    if reply.kind == "mismatch":
        return MISMATCHES.get(str(reply.metadata.get("of")), MISMATCHES["crossward"])
    if reply.kind == "refused" and (reason := str(reply.metadata.get("reason"))) in EXPLANATIONS:
        return EXPLANATIONS[reason]
    return "failed. Only its own operator can see why."
