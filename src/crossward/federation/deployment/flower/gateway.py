"""The published port: Flower's Fleet API, for sites that sign with a registered key, and nothing else."""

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

from crossward.federation.deployment.flower.greeting import GREETING_PATH, VISIT_HEADER, Refusal
from crossward.federation.deployment.flower.mailboxes import Mailboxes

LARGEST_BODY = 16 * 2**20  # Flower sends arrays in chunks of 5 MiB.

_ACTIVATE, _PULL = "/v1/fleet/activate-node", "/v1/fleet/pull-messages"
_PATHS = {
    GREETING_PATH,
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
_SECONDS_TO_HOLD = 20  # A SuperNode gives up on a call after 30.


class Gateway:
    """An ASGI app in front of the SuperLink's. No body is read before its sender is known."""

    def __init__(self, superlink: ASGIApp, mailboxes: Mailboxes) -> None:
        self._superlink, self._mailboxes = superlink, mailboxes
        self._visits: defaultdict[int, list[str]] = defaultdict(list)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, path = Request(scope, receive), scope["path"]
        try:
            if request.method != "POST" or path not in _PATHS:
                raise HTTPException(HTTPStatus.NOT_FOUND)
            node = self._identify(request.headers)
            _check_size(request.headers)
            app, receive = self._superlink, await buffered(request)
            if path == GREETING_PATH:
                app = self._greet(node, request.headers.get(VISIT_HEADER, ""))
            elif path == _ACTIVATE:
                self._mailboxes.admit(node)
            elif path == _PULL:
                await self._hold(node, request)
        except HTTPException as refusal:
            app = PlainTextResponse(refusal.detail, refusal.status_code, headers={"connection": "close"})
        except ClientDisconnect:
            return
        await app(scope, receive, send)

    def _identify(self, headers: Headers) -> int:
        try:
            key, timestamp = b64decode(headers[FLEET_HTTP_PUBLIC_KEY_HEADER]), headers[TIMESTAMP_HEADER]
            signature = b64decode(headers[FLEET_HTTP_SIGNATURE_HEADER])
            age = time.time() - datetime.fromisoformat(timestamp).timestamp()
        except (KeyError, ValueError):
            raise HTTPException(Refusal.KEY) from None
        node = self._mailboxes.node_of(key)
        if node is None or not verify_signature(bytes_to_public_key(key), timestamp.encode(), signature):
            raise HTTPException(Refusal.KEY)
        if not -SYSTEM_TIME_TOLERANCE < age < TIMESTAMP_TOLERANCE:
            raise HTTPException(Refusal.CLOCK)
        if headers.get(FLWR_PACKAGE_VERSION_METADATA_KEY) != package_version:
            raise HTTPException(Refusal.VERSION, package_version)
        return node

    def _greet(self, node: int, visit: str) -> ASGIApp:
        """Tell a site its node id. Of two processes with one key, the later one stays."""
        visits = self._visits[node]
        if visit not in visits:
            visits.append(visit)
        if visit != visits[-1]:
            raise HTTPException(Refusal.REPLACED)
        return PlainTextResponse(str(node))

    async def _hold(self, node: int, request: Request) -> None:
        """Keep a poll open until there is a request, since a SuperNode that gets none sleeps for three seconds."""
        self._mailboxes.note_idle(node)
        deadline = time.monotonic() + _SECONDS_TO_HOLD
        while not self._mailboxes.has_request(node) and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
            if await request.is_disconnected():
                raise ClientDisconnect


async def buffered(request: Request) -> Receive:
    """The body in one piece. Flower's middleware is slow to pass on many small ones."""
    unread: list[Message] = [{"type": "http.request", "body": b"".join([part async for part in request.stream()])}]

    async def receive() -> Message:
        return unread.pop() if unread else await request.receive()

    return receive


def _check_size(headers: Headers) -> None:
    if "transfer-encoding" in headers:
        raise HTTPException(HTTPStatus.LENGTH_REQUIRED)
    if int(headers.get("content-length", 0)) > LARGEST_BODY:
        raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
