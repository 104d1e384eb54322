"""A site's end: a SuperNode in a child process, whose tasks this process takes and gives to one function."""

import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx
from flwr.app import Message
from flwr.supercore.constant import TaskType
from flwr.supercore.inflatable.inflatable_utils import ObjectPullError, ObjectPushError

from crossward.errors import CrosswardError
from crossward.federation.deployment.flower.children import LOOPBACK, Home, child, occupy
from crossward.federation.deployment.flower.delivery import Delivery
from crossward.federation.deployment.flower.greeting import Greeter
from crossward.federation.deployment.flower.records import failure, release_memory
from crossward.federation.deployment.flower.tasks import Runtime
from crossward.federation.protocol.messages import Answer, Payload
from crossward.progress import log

FAILURE = "it met an error, which only its own operator can see"

_SECONDS_BETWEEN_POLLS = 0.15
_SECONDS_BETWEEN_GREETINGS = 3
_SECONDS_FOR_A_LAST_REPLY = 300  # without sight of the coordinator, which may have ended the run
_MOST_FALSE_STARTS = 5


class _RejoinError(Exception):
    """The SuperNode has stopped, or belongs to a run that has ended."""


_FAULTS = (_RejoinError, httpx.HTTPError, ObjectPullError, ObjectPushError)


def join(address: str, ca: Path, key: Path, answer: Answer, *, work: Path, until: Callable[[], bool]) -> None:
    """Answer the coordinator at `address` until `until()` is true and the last reply is delivered or cannot be.

    An exception from `answer` is raised here, once the coordinator has been told that the site failed but not why.
    """
    greeter = Greeter(address, ca, key)
    with occupy(work, "join") as home:
        _Worker(greeter, home, answer, until).run()


class _Worker:
    """Whatever goes wrong in transit, it starts a new SuperNode, and the coordinator sends the request again."""

    def __init__(self, greeter: Greeter, home: Home, answer: Answer, until: Callable[[], bool]) -> None:
        self._greeter, self._home, self._answer, self._until = greeter, home, answer, until
        self._supernode: subprocess.Popen[bytes] | None = None
        self._node_id: int | None = None
        self._greeted = self._reached = 0.0
        self._in_reach: bool | None = None
        self._owes_reply = False
        self._false_starts = 0
        self._error: Exception | None = None

    def run(self) -> None:
        while not self._is_done():
            if (node_id := self._greet()) is None:
                time.sleep(_SECONDS_BETWEEN_GREETINGS)
                continue
            self._count_start(node_id)
            with suppress(*_FAULTS), self._start_supernode() as runtime:
                while not self._is_done():
                    self._take_task(runtime)
        if self._error is not None:
            raise self._error

    def _is_done(self) -> bool:
        may_yet_deliver = self._owes_reply and time.monotonic() - self._reached < _SECONDS_FOR_A_LAST_REPLY
        return self._error is not None or (self._until() and not may_yet_deliver)

    def _count_start(self, node_id: int) -> None:
        self._false_starts = self._false_starts + 1 if node_id == self._node_id else 0
        self._node_id = node_id
        if self._false_starts >= _MOST_FALSE_STARTS:
            raise CrosswardError(
                "Flower's SuperNode keeps stopping, though the coordinator is up. "
                f"See {self._home.log('supernode')}, check that there is memory to spare, and join again."
            )

    @contextmanager
    def _start_supernode(self) -> Iterator[Runtime]:
        with socket.create_server((LOOPBACK, 0)) as free:
            port = free.getsockname()[1]
        arguments = [
            f"--superlink={self._greeter.address}",
            f"--root-certificates={self._greeter.ca}",
            f"--auth-supernode-private-key={self._greeter.key}",
            "--isolation=process",
            f"--superexec-auth-secret-file={self._home.secret}",
            f"--host={LOOPBACK}",
            f"--port={port}",
        ]
        with (
            child("supernode", arguments, self._home) as self._supernode,
            closing(Runtime(f"http://{LOOPBACK}:{port}", self._home.secret.read_bytes())) as runtime,
        ):
            yield runtime

    def _take_task(self, runtime: Runtime) -> None:
        try:
            token = runtime.claim(TaskType.CLIENT_APP)
        except httpx.ConnectError:  # It is still starting.
            token = ""
        if not token:
            self._pause()
            return
        with runtime.perform(token) as task:
            delivery = Delivery(task, self._pause)
            delivery.hand_over(self._reply(delivery))
            release_memory()
            delivery.see_off()
        self._owes_reply, self._false_starts = False, 0

    def _reply(self, delivery: Delivery) -> Message:
        request = self._open(delivery)
        self._owes_reply = True
        release_memory()
        try:
            if request is None:
                raise CrosswardError("The coordinator's request could not be read. Check that it runs this crossward.")
            return delivery.wrap(self._answer(request))
        except Exception as error:
            self._error = error
            return delivery.wrap(failure(FAILURE))
        finally:
            self._reached = time.monotonic()  # The time spent answering is not time spent waiting.

    @staticmethod
    def _open(delivery: Delivery) -> Payload | None:
        try:
            return delivery.open()
        except (*_FAULTS, CrosswardError, MemoryError):
            raise
        except Exception:
            return None

    def _pause(self) -> None:
        """Wait a moment, and make sure that there is still something to wait for."""
        if self._supernode is None or self._supernode.poll() is not None:
            raise _RejoinError
        if time.monotonic() - self._greeted >= _SECONDS_BETWEEN_GREETINGS:
            node_id = self._greet()
            # A SuperNode rides out a broken connection by itself, but a site that is done does not wait for that.
            if node_id != self._node_id and (node_id is not None or self._is_done()):
                raise _RejoinError
        time.sleep(_SECONDS_BETWEEN_POLLS)

    def _greet(self) -> int | None:
        node_id = self._greeter.greet()
        self._greeted = time.monotonic()
        if node_id is not None:
            self._reached = self._greeted
        if (in_reach := node_id is not None) != self._in_reach:
            self._in_reach = in_reach
            news = "Connected to the coordinator at %s." if in_reach else "Waiting for the coordinator at %s."
            log.info(news, self._greeter.address)
        return node_id
