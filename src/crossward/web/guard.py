"""Access control, limits and security headers."""

import asyncio
import secrets
import traceback
from dataclasses import dataclass, field

from fastapi import Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from crossward.progress import log

_BODY_SECONDS = 30
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}


def new_token() -> str:
    """Return a token that cannot be guessed."""
    return secrets.token_urlsafe(32)


@dataclass(frozen=True, slots=True)
class Access:
    """Which requests a server answers.

    The token is not a cookie, since a browser would send that to every other server on this machine too.

    Attributes:
        hosts: The values that the Host header may have, or none to allow any. Only TLS makes that safe.
        token: What each request must give as `Authorization: Bearer`.
        without_token: What to tell a request that lacks it.
        open_paths: The starts of the paths that need no token, since they are the same for everyone.
        is_page: Whether a browser opens it. The token may then be in the address, and a refusal is plain text.
        max_body_bytes: The largest request.
        max_requests: The most requests that may be in progress or waiting, or None for no limit.
    """

    hosts: tuple[str, ...]
    token: str = field(repr=False)
    without_token: str
    open_paths: tuple[str, ...] = ()
    is_page: bool = False
    max_body_bytes: int = 1 << 16
    max_requests: int | None = None


class Guard:
    """ASGI middleware that checks each request's host, origin, token and size, and adds security headers."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access, self._in_progress = app, access, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        has_started = False

        async def send_with_headers(message: Message) -> None:
            nonlocal has_started
            if message["type"] == "http.response.start":
                has_started = True
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        request = Request(scope, receive)
        try:
            refusal = self._refusal(request) or await self._pass_on(request, send_with_headers)
        except ClientDisconnect:
            return None
        except Exception as error:
            # The exception's own message may quote a note, so only its type and location are shown.
            summary = f"An internal error in crossward raised {type(error).__name__}."
            frames = "".join(traceback.format_tb(error.__traceback__)[-6:])
            log.warning("%s Please report it, with these lines:\n%s", summary, frames)
            refusal = JSONResponse({"message": f"{summary} The terminal has the details."}, 500)
        if refusal and not has_started:
            await refusal(scope, receive, send_with_headers)
        return None

    def _refusal(self, request: Request) -> Response | None:
        access, headers = self._access, request.headers
        host = headers.get("host", "")
        if access.hosts and host not in access.hosts:
            return self._refuse(403, f"This server answers only at {access.hosts[0]}.")
        if headers.get("origin", own := f"{request.scope['scheme']}://{host}") != own:
            return self._refuse(403, "This server answers no other site's pages.")
        if self._is_open(request):
            return None
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            given = request.query_params.get("token", "") if access.is_page else ""
        if not secrets.compare_digest(given.encode(errors="replace"), access.token.encode()):
            return self._refuse(401, access.without_token, {"WWW-Authenticate": "Bearer"})
        if int(headers.get("content-length", 0)) > access.max_body_bytes:
            return self._too_large()
        if access.max_requests and self._in_progress >= access.max_requests:
            return self._refuse(
                429, f"{access.max_requests} requests are waiting. Try again soon.", {"Retry-After": "1"}
            )
        return None

    async def _pass_on(self, request: Request, send: Send) -> Response | None:
        """Read the body and let the application answer. A refusal is returned if the body is too large or too slow."""
        if self._is_open(request):
            await self._app(request.scope, request.receive, send)
            return None
        self._in_progress += 1
        try:
            body = bytearray()
            try:
                async with asyncio.timeout(_BODY_SECONDS):
                    async for piece in request.stream():
                        body += piece
                        if len(body) > self._access.max_body_bytes:
                            return self._too_large()
            except TimeoutError:
                return self._refuse(408, f"The request's body did not arrive within {_BODY_SECONDS} seconds.")
            unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

            async def receive() -> Message:
                return unread.pop() if unread else await request.receive()

            await self._app(request.scope, receive, send)
            return None
        finally:
            self._in_progress -= 1

    def _is_open(self, request: Request) -> bool:
        return request.method in ("GET", "HEAD") and request.scope["path"].startswith(self._access.open_paths)

    def _too_large(self) -> Response:
        return self._refuse(413, f"A request's body may have at most {self._access.max_body_bytes:,} bytes.")

    def _refuse(self, status: int, message: str, headers: dict[str, str] | None = None) -> Response:
        if self._access.is_page:
            return PlainTextResponse(message, status, headers)
        return JSONResponse({"message": message}, status, headers)
