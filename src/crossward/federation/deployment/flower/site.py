"""A site's end of the transport: it starts a SuperNode in a child process and answers the tasks that this receives."""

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
from crossward.federation.deployment.flower.delivery import Delivery
from crossward.federation.deployment.flower.handshake import Handshake
from crossward.federation.deployment.flower.processes import LOOPBACK, FlowerHome, child_process, lock_folder
from crossward.federation.deployment.flower.records import failure, release_memory
from crossward.federation.deployment.flower.tasks import RuntimeClient
from crossward.federation.protocol.messages import Answer, Payload
from crossward.progress import log

FAILURE = "it met an error, which only its own operator can see"

_SECONDS_BETWEEN_POLLS = 0.15
_SECONDS_BETWEEN_HANDSHAKES = 3
_LAST_REPLY_TIMEOUT = 300  # How long to keep trying while the coordinator is unreachable.
_MAX_FAILED_STARTS = 5


class _RejoinError(Exception):
    """Raised when the SuperNode has stopped, or belongs to a run that has ended."""


_TRANSPORT_ERRORS = (_RejoinError, httpx.HTTPError, ObjectPullError, ObjectPushError)


def join(address: str, ca: Path, key: Path, answer: Answer, *, work: Path, until: Callable[[], bool]) -> None:
    """Answer the coordinator's requests until `until()` is true and the last reply is delivered or has timed out.

    Args:
        address: The coordinator's address, as HOST:PORT.
        ca: The coordinator's CA certificate.
        key: The site's private key.
        answer: Returns the reply to a request. If it raises, the coordinator is told that the site failed but not why,
            and the exception is raised again here.
        work: The folder for Flower's files.
        until: Returns whether the site has finished.
    """
    handshake = Handshake(address, ca, key)
    with lock_folder(work, "join") as home:
        _SiteWorker(handshake, home, answer, until).run()


class _SiteWorker:
    """The site's request loop. After a transport error it starts a new SuperNode, and the coordinator resends."""

    def __init__(self, handshake: Handshake, home: FlowerHome, answer: Answer, until: Callable[[], bool]) -> None:
        self._handshake, self._home, self._answer, self._until = handshake, home, answer, until
        self._supernode: subprocess.Popen[bytes] | None = None
        self._node_id: int | None = None
        self._last_handshake = self._last_contact = 0.0
        self._reachable: bool | None = None
        self._reply_pending = False
        self._failed_starts = 0
        self._error: Exception | None = None

    def run(self) -> None:
        while not self._is_done():
            if (node_id := self._check_coordinator()) is None:
                time.sleep(_SECONDS_BETWEEN_HANDSHAKES)
                continue
            self._count_start(node_id)
            with suppress(*_TRANSPORT_ERRORS), self._start_supernode() as runtime:
                while not self._is_done():
                    self._take_task(runtime)
        if self._error is not None:
            raise self._error

    def _is_done(self) -> bool:
        may_yet_deliver = self._reply_pending and time.monotonic() - self._last_contact < _LAST_REPLY_TIMEOUT
        return self._error is not None or (self._until() and not may_yet_deliver)

    def _count_start(self, node_id: int) -> None:
        """Count SuperNode starts since the last delivered reply, and give up after too many."""
        self._failed_starts = self._failed_starts + 1 if node_id == self._node_id else 0
        self._node_id = node_id
        if self._failed_starts >= _MAX_FAILED_STARTS:
            raise CrosswardError(
                "Flower's SuperNode keeps stopping, though the coordinator is up. "
                f"See {self._home.log('supernode')}, check that there is memory to spare, and join again."
            )

    @contextmanager
    def _start_supernode(self) -> Iterator[RuntimeClient]:
        with socket.create_server((LOOPBACK, 0)) as probe:
            port = probe.getsockname()[1]
        arguments = [
            f"--superlink={self._handshake.address}",
            f"--root-certificates={self._handshake.ca}",
            f"--auth-supernode-private-key={self._handshake.key}",
            "--isolation=process",
            f"--superexec-auth-secret-file={self._home.secret}",
            f"--host={LOOPBACK}",
            f"--port={port}",
        ]
        with (
            child_process("supernode", arguments, self._home) as self._supernode,
            closing(RuntimeClient(f"http://{LOOPBACK}:{port}", self._home.secret.read_bytes())) as runtime,
        ):
            yield runtime

    def _take_task(self, runtime: RuntimeClient) -> None:
        try:
            token = runtime.claim(TaskType.CLIENT_APP)
        except httpx.ConnectError:  # It is still starting.
            token = ""
        if not token:
            self._pause()
            return
        with runtime.perform(token) as task:
            delivery = Delivery(task, self._pause)
            delivery.push_reply(self._reply(delivery))
            release_memory()
            delivery.wait_until_sent()
        self._reply_pending, self._failed_starts = False, 0

    def _reply(self, delivery: Delivery) -> Message:
        request = self._read_request(delivery)
        self._reply_pending = True
        release_memory()
        try:
            if request is None:
                raise CrosswardError("The coordinator's request could not be read. Check its version of crossward.")
            return delivery.reply_message(self._answer(request))
        except Exception as error:
            self._error = error
            return delivery.reply_message(failure(FAILURE))
        finally:
            self._last_contact = time.monotonic()  # The time spent answering is not time spent waiting.

    @staticmethod
    def _read_request(delivery: Delivery) -> Payload | None:
        try:
            return delivery.read_request()
        except (*_TRANSPORT_ERRORS, CrosswardError, MemoryError):
            raise
        except Exception:
            return None

    def _pause(self) -> None:
        """Sleep between polls. Raises `_RejoinError` if the SuperNode has stopped or the coordinator has restarted."""
        if self._supernode is None or self._supernode.poll() is not None:
            raise _RejoinError
        if time.monotonic() - self._last_handshake >= _SECONDS_BETWEEN_HANDSHAKES:
            node_id = self._check_coordinator()
            # A SuperNode reconnects by itself, but a site that has finished need not wait for that.
            if node_id != self._node_id and (node_id is not None or self._is_done()):
                raise _RejoinError
        time.sleep(_SECONDS_BETWEEN_POLLS)

    def _check_coordinator(self) -> int | None:
        node_id = self._handshake.node_id()
        self._last_handshake = time.monotonic()
        if node_id is not None:
            self._last_contact = self._last_handshake
        if (reachable := node_id is not None) != self._reachable:
            self._reachable = reachable
            message = "Connected to the coordinator at %s." if reachable else "Waiting for the coordinator at %s."
            log.info(message, self._handshake.address)
        return node_id
