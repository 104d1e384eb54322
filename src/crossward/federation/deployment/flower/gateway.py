"""The coordinator's public port, which serves only Flower's Fleet API, and only to sites with a registered key."""

import asyncio
import time
from base64 import b64decode
from collections import defaultdict
from datetime import datetime
from http import HTTPStatus

from flwr.common.constant import SYSTEM_TIME_TOLERANCE, TIMESTAMP_HEADER, TIMESTAMP_TOLERANCE
from flwr.supercore.constant import (
    FLEET_HTTP_PUBLIC_KEY_HEADER,
    FLEET_HTTP_SIGNATURE_HEADER,
    FLWR_PACKAGE_VERSION_METADATA_KEY,
)
from flwr.supercore.primitives.asymmetric import bytes_to_public_key, verify_signature
from flwr.supercore.version import package_version
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from crossward.federation.deployment.flower.handshake import HANDSHAKE_PATH, SESSION_HEADER, Refusal
from crossward.federation.deployment.flower.request_store import RequestStore

MAX_BODY_BYTES = 16 * 2**20  # Flower sends arrays in chunks of 5 MiB.

_ACTIVATE, _PULL = "/v1/fleet/activate-node", "/v1/fleet/pull-messages"
_PATHS = {
    HANDSHAKE_PATH,
    _ACTIVATE,
    _PULL,
    "/v1/fleet/confirm-message-received",
    "/v1/fleet/deactivate-node",
    "/v1/fleet/get-fab",
    "/v1/fleet/get-run",
    "/v1/fleet/pull-object",
    "/v1/fleet/push-messages",
    "/v1/fleet/push-object",
    "/v1/fleet/send-node-heartbeat",
}
_LONG_POLL_SECONDS = 20  # A SuperNode gives up on a call after 30.


class Gateway:
    """An ASGI app that authenticates each request before its body is read, and then passes it to the SuperLink."""

    def __init__(self, superlink: ASGIApp, requests: RequestStore) -> None:
        self._superlink, self._requests = superlink, requests
        self._sessions: defaultdict[int, list[str]] = defaultdict(list)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, path = Request(scope, receive), scope["path"]
        try:
            if request.method != "POST" or path not in _PATHS:
                raise HTTPException(HTTPStatus.NOT_FOUND)
            node = self._authenticate(request.headers)
            _check_size(request.headers)
            app, receive = self._superlink, await buffered(request)
            if path == HANDSHAKE_PATH:
                app = self._handshake(node, request.headers.get(SESSION_HEADER, ""))
            elif path == _ACTIVATE:
                self._requests.admit(node)
            elif path == _PULL:
                await self._long_poll(node, request)
        except HTTPException as refusal:
            app = PlainTextResponse(refusal.detail, refusal.status_code, headers={"connection": "close"})
        except ClientDisconnect:
            return
        await app(scope, receive, send)

    def _authenticate(self, headers: Headers) -> int:
        """The sender's node id, after checking its key, signature, clock and Flower version."""
        try:
            key, timestamp = b64decode(headers[FLEET_HTTP_PUBLIC_KEY_HEADER]), headers[TIMESTAMP_HEADER]
            signature = b64decode(headers[FLEET_HTTP_SIGNATURE_HEADER])
            age = time.time() - datetime.fromisoformat(timestamp).timestamp()
        except (KeyError, ValueError):
            raise HTTPException(Refusal.KEY) from None
        node = self._requests.node_of(key)
        if node is None or not verify_signature(bytes_to_public_key(key), timestamp.encode(), signature):
            raise HTTPException(Refusal.KEY)
        if not -SYSTEM_TIME_TOLERANCE < age < TIMESTAMP_TOLERANCE:
            raise HTTPException(Refusal.CLOCK)
        if headers.get(FLWR_PACKAGE_VERSION_METADATA_KEY) != package_version:
            raise HTTPException(Refusal.VERSION, package_version)
        return node

    def _handshake(self, node: int, session: str) -> ASGIApp:
        """A response with the site's node id. If two processes use one key, the earlier one is refused."""
        sessions = self._sessions[node]
        if session not in sessions:
            sessions.append(session)
        if session != sessions[-1]:
            raise HTTPException(Refusal.REPLACED)
        return PlainTextResponse(str(node))

    async def _long_poll(self, node: int, request: Request) -> None:
        """Keep a poll open until there is a request, since a SuperNode that gets none sleeps for three seconds."""
        self._requests.cancel_lost(node)
        deadline = time.monotonic() + _LONG_POLL_SECONDS
        while not self._requests.has_request(node) and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
            if await request.is_disconnected():
                raise ClientDisconnect


async def buffered(request: Request) -> Receive:
    """An ASGI `receive` that gives the whole body at once, since Flower's middleware is slow with many small parts."""
    unread: list[Message] = [{"type": "http.request", "body": b"".join([part async for part in request.stream()])}]

    async def receive() -> Message:
        return unread.pop() if unread else await request.receive()

    return receive


def _check_size(headers: Headers) -> None:
    if "transfer-encoding" in headers:
        raise HTTPException(HTTPStatus.LENGTH_REQUIRED)
    if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
