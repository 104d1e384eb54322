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

CALL_TIMEOUT = 300
_SECONDS_BETWEEN_HEARTBEATS = 10


@dataclass(frozen=True, slots=True)
class FlowerTask:
    """A Flower task that this process has claimed. The app that came with it is never unpacked."""

    client: RuntimeHttpClient
    token: str
    run: Run
    node_id: int


class RuntimeClient:
    """A client of Flower's Runtime API. Unlike Flower's own, it does not retry forever or signal this process."""

    def __init__(self, url: str, secret: bytes, tls: ssl.SSLContext | bool = False) -> None:
        self._url, self._tls = url, tls
        self._client = self._connect(
            SuperExecAuthHttpInterceptor(master_secret=secret, protected_methods=["/flwr.proto.Runtime/AcquireTask"])
        )

    def close(self) -> None:
        """Close the connection."""
        self._client.close()

    def claim(self, kind: TaskType) -> str:
        """Claim a waiting task and return its token, or an empty string if there is none."""
        return self._client.AcquireTask(AcquireTaskRequest(supported_task_types=[kind])).token

    @contextmanager
    def perform(self, token: str) -> Iterator[FlowerTask]:
        """Start a claimed task, and send its heartbeats until the block ends."""
        with self._connect(RuntimeTokenHttpInterceptor(token)) as client:
            task_input = client.PullTaskInput(PullTaskInputRequest())
            TaskIdentity.task_id, TaskIdentity.run_id = task_input.task_id, task_input.run.run_id
            TaskIdentity.node_id = task_input.context.node_id
            ended = threading.Event()
            threading.Thread(target=_send_heartbeats, args=(client, ended), daemon=True).start()
            try:
                yield FlowerTask(client, token, run_from_proto(task_input.run), task_input.context.node_id)
            finally:
                ended.set()

    def _connect(self, authentication: ProtobufClientInterceptor) -> RuntimeHttpClient:
        # A server may close an idle connection just as it is used again.
        retry_once = RetryInvoker(exponential, (httpx.ReadError, httpx.RemoteProtocolError), max_tries=2, max_time=None)
        return RuntimeHttpClient(
            self._url, interceptors=[authentication], verify=self._tls, timeout=CALL_TIMEOUT, retry_invoker=retry_once
        )


def _send_heartbeats(client: RuntimeHttpClient, ended: threading.Event) -> None:
    while not ended.wait(_SECONDS_BETWEEN_HEARTBEATS):
        with suppress(httpx.HTTPError, RuntimeError):  # The task's own next call will raise the same error.
            client.SendTaskHeartbeat(SendTaskHeartbeatRequest())
