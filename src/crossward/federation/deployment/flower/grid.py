"""Asking the sites through Flower's Grid."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

import httpx
from flwr.app import Message
from flwr.superlink.grid import HttpGrid

from crossward.errors import CrosswardError
from crossward.federation.deployment.flower.mailboxes import Standing
from crossward.federation.deployment.flower.records import failure, pack, release_memory, unpack
from crossward.federation.deployment.flower.tasks import Task
from crossward.federation.protocol.messages import Payload
from crossward.progress import log

_GLANCE = 10  # seconds, in which a SuperNode that is up asks for work three times
_LIFETIME = timedelta(days=365).total_seconds()  # Flower's own would drop a request after twelve hours.


@contextmanager
def reporting_failure(superlink_log: Path) -> Iterator[None]:
    """Turn a failed call to the SuperLink into advice."""
    try:
        yield
    except httpx.HTTPError as error:
        raise CrosswardError(
            f"Flower's SuperLink stopped answering ({type(error).__name__}), perhaps for lack of memory. "
            f"Its log is {superlink_log}. Run the same command to go on."
        ) from None


class Link:
    """The SuperLink, spoken to in parcels and the names of sites."""

    def __init__(self, task: Task, desk: httpx.Client, nodes: Mapping[str, int], log_file: Path) -> None:
        self.nodes, self._desk, self._log_file = nodes, desk, log_file
        self._grid = HttpGrid(token=task.token)
        self._grid._client = task.client  # Its own would wait for ever for a SuperLink that has died.
        self._grid.set_run(task.run)

    def send(self, request: Payload, names: Sequence[str]) -> dict[str, str]:
        """Leave the request for these sites, who share one copy of it, and give each one's message id."""
        content = pack(request)
        messages = [Message(content, self.nodes[name], "query", ttl=_LIFETIME) for name in names]
        with reporting_failure(self._log_file):
            ids = dict(zip(names, self._grid.push_messages(messages), strict=True))
        release_memory()
        return ids

    def standings(self, ids: Mapping[str, str]) -> dict[str, Standing]:
        return dict(zip(ids, map(Standing, self._call("/standings", ids.values())), strict=True))

    def collect(self, request_id: str) -> Payload:
        """Take a whole reply out of the SuperLink."""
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

    def withdraw(self, ids: Iterable[str]) -> None:
        with suppress(CrosswardError, RuntimeError):  # A SuperLink that has gone holds nothing.
            self._call("/withdraw", ids)

    def _call(self, path: str, ids: Iterable[str]) -> Any:
        with reporting_failure(self._log_file):
            return self._desk.post(path, json=list(ids)).raise_for_status().json()


@dataclass(frozen=True, slots=True)
class GridSites:
    """`Sites` on a SuperLink, where each reply waits until it is that site's turn."""

    link: Link
    quorum: int | None
    patience: float
    on_waiting: Callable[[Sequence[str]], None]
    _given_up_on: set[str] = field(default_factory=set)
    """Sites that missed a request. Until one fetches another, it is not waited for all over again."""

    @property
    def names(self) -> Sequence[str]:
        return sorted(self.link.nodes)

    def ask(
        self, request: Payload, *, only: Sequence[str] | None = None, least: int | None = None
    ) -> Iterator[tuple[str, Payload]]:
        asked = self.names if only is None else sorted(only)
        needed = self.quorum if least is None else least
        may_miss = 0 if needed is None else len(asked) - needed
        uncollected = self.link.send(request, asked)
        sent = time.monotonic()
        told: list[str] = []
        try:
            while uncollected:
                standings = self._chase(request, uncollected)
                missing = [name for name, standing in standings.items() if standing is not Standing.ANSWERED]
                self._given_up_on.difference_update(
                    n for n, each in standings.items() if each is not Standing.UNFETCHED
                )
                patience = min(self.patience, _GLANCE) if self._given_up_on.issuperset(missing) else self.patience
                waited = time.monotonic() - sent
                if missing and len(missing) <= may_miss and waited >= patience:
                    self._given_up_on.update(missing)
                    self.link.withdraw([uncollected.pop(name) for name in missing])
                    continue
                if missing != told:
                    self.on_waiting(told := missing)
                if (first := min(uncollected)) in missing:
                    time.sleep(min(0.1 + waited / 50, 1))
                else:
                    yield first, self.link.collect(uncollected.pop(first))
        finally:
            self.link.withdraw(uncollected.values())
            release_memory()

    def _chase(self, request: Payload, uncollected: dict[str, str]) -> dict[str, Standing]:
        """How each request stands. Sites that lost theirs are sent it again."""
        standings = self.link.standings(uncollected)
        if lost := [name for name, standing in standings.items() if standing is Standing.LOST]:
            log.info("Sending the request again to %s.", ", ".join(lost))
            uncollected.update(self.link.send(request, lost))
        return standings
