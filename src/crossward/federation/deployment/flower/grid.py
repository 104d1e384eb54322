"""Sending requests to the sites and collecting their replies through Flower's Grid."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from math import inf
from pathlib import Path
from typing import Any

import httpx
from flwr.app import Message
from flwr.superlink.grid import HttpGrid

from crossward.errors import CrosswardError
from crossward.federation.deployment.flower.records import failure, pack, release_memory, unpack
from crossward.federation.deployment.flower.request_store import RequestState
from crossward.federation.deployment.flower.tasks import FlowerTask
from crossward.federation.protocol.messages import Payload
from crossward.progress import log

_OFFLINE_TIMEOUT = 10  # Seconds to wait for a site that missed the last request. A live SuperNode polls every 3.
_QUIET_SECONDS = 10  # How long the same sites may keep a request waiting before they are named.
_MESSAGE_TTL = timedelta(days=365).total_seconds()  # Flower's default would drop a request after twelve hours.


@contextmanager
def reporting_failure(superlink_log: Path) -> Iterator[None]:
    """Turn a failed call to the SuperLink into an error that says what to do."""
    try:
        yield
    except httpx.HTTPError as error:
        raise CrosswardError(
            f"Flower's SuperLink stopped answering ({type(error).__name__}), perhaps for lack of memory. "
            f"Its log is {superlink_log}. Run the same command to resume."
        ) from None


class SuperLinkClient:
    """The coordinator's client of the SuperLink, which works with payloads and site names."""

    def __init__(self, task: FlowerTask, api: httpx.Client, nodes: Mapping[str, int], log_file: Path) -> None:
        self.nodes, self._api, self._log_file = nodes, api, log_file
        self._grid = HttpGrid(token=task.token)
        self._grid._client = task.client  # Its default client would wait forever for a SuperLink that has died.
        self._grid.set_run(task.run)

    def send(self, request: Payload, names: Sequence[str]) -> dict[str, str]:
        """Queue one shared copy of the request for these sites, and return each site's message id."""
        content = pack(request)
        messages = [Message(content, self.nodes[name], "query", ttl=_MESSAGE_TTL) for name in names]
        with reporting_failure(self._log_file):
            ids = dict(zip(names, self._grid.push_messages(messages), strict=True))
        release_memory()
        return ids

    def states(self, ids: Mapping[str, str]) -> dict[str, RequestState]:
        """The state of each site's request, given its message id."""
        return dict(zip(ids, map(RequestState, self._call("/states", ids.values())), strict=True))

    def collect(self, request_id: str) -> Payload:
        """Remove a complete reply from the SuperLink and return it. An unreadable one becomes a failure reply."""
        with reporting_failure(self._log_file):
            try:
                (reply,) = self._grid.pull_messages([request_id])
                return unpack(reply.content)
            except (httpx.HTTPError, MemoryError):
                raise
            except Exception:
                return failure("its reply could not be read")
            finally:
                release_memory()

    def cancel(self, ids: Iterable[str]) -> None:
        """Cancel these requests and free their memory."""
        with suppress(CrosswardError, RuntimeError):  # A SuperLink that has stopped has nothing to cancel.
            self._call("/cancel", ids)

    def _call(self, path: str, ids: Iterable[str]) -> Any:
        with reporting_failure(self._log_file):
            return self._api.post(path, json=list(ids)).raise_for_status().json()


@dataclass(frozen=True, slots=True)
class GridSites:
    """The `Sites` of a deployment. Replies stay in the SuperLink until they are collected, in order of site name."""

    link: SuperLinkClient
    timeout: float
    on_waiting: Callable[[Sequence[str]], None]
    _offline: set[str] = field(default_factory=set)
    """The sites that missed a request. Until one fetches a later request, it gets only a short timeout."""

    @property
    def names(self) -> Sequence[str]:
        return sorted(self.link.nodes)

    def ask(
        self, request: Payload, *, only: Sequence[str] | None = None, min_replies: int | None = None
    ) -> Iterator[tuple[str, Payload]]:
        asked = self.names if only is None else sorted(only)
        may_miss = 0 if min_replies is None else len(asked) - min_replies
        pending = self.link.send(request, asked)
        sent_at = time.monotonic()
        reported: list[str] = []
        name_them_at = inf
        try:
            while pending:
                states = self._resend_lost(request, pending)
                missing = [name for name, request_state in states.items() if request_state is not RequestState.ANSWERED]
                fetched = [name for name, state in states.items() if state is not RequestState.UNFETCHED]
                self._offline.difference_update(fetched)
                timeout = min(self.timeout, _OFFLINE_TIMEOUT) if self._offline.issuperset(missing) else self.timeout
                waited = time.monotonic() - sent_at
                if missing and len(missing) <= may_miss and waited >= timeout:
                    self._offline.update(missing)
                    self.link.cancel([pending.pop(name) for name in missing])
                    continue
                if missing != reported:
                    self.on_waiting(reported := missing)
                    name_them_at = waited + _QUIET_SECONDS * (request.kind != "hello")
                if missing and waited >= name_them_at:
                    log.info("Waiting for %s.", ", ".join(missing))
                    name_them_at = inf
                if (first := min(pending)) in missing:
                    time.sleep(min(0.1 + waited / 50, 1))
                else:
                    yield first, self.link.collect(pending.pop(first))
        finally:
            self.link.cancel(pending.values())
            release_memory()

    def _resend_lost(self, request: Payload, pending: dict[str, str]) -> dict[str, RequestState]:
        """Resend the request to the sites that lost it, and return each request's state from before that."""
        states = self.link.states(pending)
        if lost := [name for name, request_state in states.items() if request_state is RequestState.LOST]:
            log.info("Sending the request again to %s.", ", ".join(lost))
            pending.update(self.link.send(request, lost))
        return states
