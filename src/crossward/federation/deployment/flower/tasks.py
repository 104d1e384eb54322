"""Taking a task from the Runtime API that a SuperLink or a SuperNode serves on loopback."""

import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import httpx
from flwr.common.serde import run_from_proto
from flwr.proto.runtime_pb2 import AcquireTaskRequest, PullTaskInputRequest, SendTaskHeartbeatRequest
from flwr.supercore.constant import TaskType
from flwr.supercore.interceptors import RuntimeTokenHttpInterceptor, SuperExecAuthHttpInterceptor
from flwr.supercore.protobuf.client import ProtobufClientInterceptor
from flwr.supercore.retry import RetryInvoker, exponential
from flwr.supercore.run import Run
from flwr.supercore.runtime import RuntimeHttpClient
from flwr.supercore.task_identity import TaskIdentity

SECONDS_FOR_A_CALL = 300
_SECONDS_BETWEEN_HEARTBEATS = 10


@dataclass(frozen=True, slots=True)
class Task:
    """A task that this process has taken. The app that came with it is never unpacked."""

    client: RuntimeHttpClient
    token: str
    run: Run
    node_id: int


class Runtime:
    """A client of the Runtime API. Unlike Flower's own, it neither retries for ever nor signals this process."""

    def __init__(self, url: str, secret: bytes, tls: ssl.SSLContext | bool = False) -> None:
        self._url, self._tls = url, tls
        self._client = self._connect(
            SuperExecAuthHttpInterceptor(master_secret=secret, protected_methods=["/flwr.proto.Runtime/AcquireTask"])
        )

    def close(self) -> None:
        self._client.close()

    def claim(self, kind: TaskType) -> str:
        """The token of a task that was waiting, or an empty string."""
        return self._client.AcquireTask(AcquireTaskRequest(supported_task_types=[kind])).token

    @contextmanager
    def perform(self, token: str) -> Iterator[Task]:
        """Start the task, and tell Flower that it is alive until the block ends."""
        with self._connect(RuntimeTokenHttpInterceptor(token)) as client:
            given = client.PullTaskInput(PullTaskInputRequest())
            TaskIdentity.task_id, TaskIdentity.run_id = given.task_id, given.run.run_id
            TaskIdentity.node_id = given.context.node_id
            ended = threading.Event()
            threading.Thread(target=_beat, args=(client, ended), daemon=True).start()
            try:
                yield Task(client, token, run_from_proto(given.run), given.context.node_id)
            finally:
                ended.set()

    def _connect(self, proof: ProtobufClientInterceptor) -> RuntimeHttpClient:
        # A server may close an idle connection just as it is used again.
        again = RetryInvoker(exponential, (httpx.ReadError, httpx.RemoteProtocolError), max_tries=2, max_time=None)
        return RuntimeHttpClient(
            self._url, interceptors=[proof], verify=self._tls, timeout=SECONDS_FOR_A_CALL, retry_invoker=again
        )


def _beat(client: RuntimeHttpClient, ended: threading.Event) -> None:
    while not ended.wait(_SECONDS_BETWEEN_HEARTBEATS):
        with suppress(httpx.HTTPError, RuntimeError):  # The task's own next call meets the same fault.
            client.SendTaskHeartbeat(SendTaskHeartbeatRequest())
