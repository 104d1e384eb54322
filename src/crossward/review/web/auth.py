"""Who may talk to the page's server, and what a browser may do with its answers."""

import secrets
import traceback
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from fastapi import Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse

from crossward.progress import log

_LARGEST_BODY = 1 << 16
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
    """The token is never a cookie, which a browser would also send to any other server on this machine."""

    port: int
    token: str = field(default_factory=lambda: secrets.token_urlsafe(32), repr=False)

    @property
    def address(self) -> str:
        return f"http://127.0.0.1:{self.port}/?token={self.token}"

    async def __call__(self, request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        try:
            response = self._refusal(request) or await answer(request)
        except Exception as error:
            # The exception's own message may quote a note, so only its type and place are shown.
            fault = f"A fault in crossward raised {type(error).__name__}."
            frames = "".join(traceback.format_tb(error.__traceback__)[-6:])
            log.warning("%s Please report it, with these lines:\n%s", fault, frames)
            response = JSONResponse({"message": f"{fault} The terminal says where."}, 500)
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
        is_program = request.scope["path"].startswith("/static/")  # crossward's own files, the same for everyone
        if not (is_program or secrets.compare_digest(given.encode(errors="replace"), self.token.encode())):
            message = "Open the whole address that `crossward review` printed. It has a new token at every start."
            return PlainTextResponse(message, 401, {"WWW-Authenticate": "Bearer"})
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > _LARGEST_BODY:
            return PlainTextResponse(f"A request states its length, of at most {_LARGEST_BODY:,} bytes.", 413)
        return None
