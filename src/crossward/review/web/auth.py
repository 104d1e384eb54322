"""Access control and security headers for the review server."""

import secrets
import traceback
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from fastapi import Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse

from crossward.progress import log

_MAX_BODY_BYTES = 1 << 16
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}


@dataclass(frozen=True, slots=True)
class AuthMiddleware:
    """Middleware that checks each request's host, origin, token and size, and adds security headers.

    The token is not a cookie, since a browser would send that to every other server on this machine too.
    """

    port: int
    token: str = field(default_factory=lambda: secrets.token_urlsafe(32), repr=False)

    @property
    def address(self) -> str:
        """The page's URL, including the token."""
        return f"http://127.0.0.1:{self.port}/?token={self.token}"

    async def __call__(self, request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
        try:
            response = self._refusal(request) or await call_next(request)
        except Exception as error:
            # The exception's own message may quote a note, so only its type and location are shown.
            summary = f"An internal error in crossward raised {type(error).__name__}."
            frames = "".join(traceback.format_tb(error.__traceback__)[-6:])
            log.warning("%s Please report it, with these lines:\n%s", summary, frames)
            response = JSONResponse({"message": f"{summary} The terminal has the details."}, 500)
        response.headers.update(_HEADERS)
        return response

    def _refusal(self, request: Request) -> Response | None:
        headers = request.headers
        host = headers.get("host", "")
        if host not in (f"127.0.0.1:{self.port}", f"localhost:{self.port}"):
            return PlainTextResponse(f"This review answers only at 127.0.0.1:{self.port}.", 403)
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("This review answers only its own page.", 403)
        given = headers.get("authorization", "").removeprefix("Bearer ") or request.query_params.get("token", "")
        is_static = request.scope["path"].startswith("/static/")  # crossward's own files, the same for everyone
        if not (is_static or secrets.compare_digest(given.encode(errors="replace"), self.token.encode())):
            message = "Open the whole address that `crossward review` printed. It has a new token at every start."
            return PlainTextResponse(message, 401, {"WWW-Authenticate": "Bearer"})
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > _MAX_BODY_BYTES:
            return PlainTextResponse(f"A request needs a Content-Length of at most {_MAX_BODY_BYTES:,} bytes.", 413)
        return None
