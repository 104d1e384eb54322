"""One request to the sites, and their checked replies. Nothing that goes wrong is averaged away."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from crossward.errors import CrosswardError
from crossward.federation.protocol.messages import Payload, Sites
from crossward.federation.protocol.resources import MISMATCHES
from crossward.federation.server.aggregation import fault_in
from crossward.models.folder import Arrays
from crossward.progress import log

_MALFORMED = (ValueError, TypeError, KeyError, AttributeError, IndexError, OverflowError)


class UnpreparedError(Exception):
    """A site has been restarted, and must be sent the shared weights again."""


@dataclass(frozen=True, slots=True)
class Exchange:
    sites: Sites
    quorum: int | None

    def ask(
        self, step: dict[str, Any], request: Payload, like: Arrays, check: Callable[[dict[str, Any]], object]
    ) -> Iterator[tuple[str, Payload]]:
        """The replies whose arrays are shaped as `like` and whose facts pass `check`. It fills `step` in."""
        started, names = time.monotonic(), self.sites.names
        answered, refused, received = [], {}, 0
        for name, reply in self.sites.ask(request):
            received += reply.size
            if reply.kind == "unprepared" and request.kind in ("fit_scorer", "validate"):
                raise UnpreparedError
            if fault := _fault(request, reply, like, check):
                refused[name] = fault
                if len(names) - len(refused) < (self.quorum or len(names)):
                    break
                log.warning("The site %s %s Going on without it.", name, fault)
            else:
                answered.append(name)
                yield name, reply
            del reply
        if len(answered) < (self.quorum or len(names)):
            causes = "\n".join(f"The site {name} {fault}" for name, fault in refused.items())
            raise CrosswardError(f"{causes}\nOnce that is mended, run the same command to go on from {step['name']}.")
        step |= {
            "missing": [name for name in names if name not in answered],
            "refused": refused,
            "bytes_sent": request.size * len(names),
            "bytes_received": received,
            "seconds": round(time.monotonic() - started, 1),
        }


def _fault(request: Payload, reply: Payload, like: Arrays, check: Callable[[dict[str, Any]], object]) -> str | None:
    if reply.kind == "mismatch":
        return MISMATCHES.get(str(reply.facts.get("of")), MISMATCHES["crossward"])
    if reply.kind != request.kind:
        return "failed. Only its own operator can see why."
    if fault := fault_in(reply.arrays, like):
        return f"sent an update with {fault}, which was refused."
    try:
        sound = _are_finite(reply.facts) and check(reply.facts) is not False
    except _MALFORMED:
        sound = False
    return None if sound else "sent counts that make no sense, which were refused."


def _are_finite(data: Any) -> bool:
    if isinstance(data, dict | list | tuple):
        return all(map(_are_finite, data.values() if isinstance(data, dict) else data))
    return not isinstance(data, float | int) or abs(data) < 1e15
