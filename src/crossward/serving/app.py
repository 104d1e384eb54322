"""The HTTP routes of `serve`."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any, TypeVar

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from crossward import __version__
from crossward.auditing.results import AuditedClaim
from crossward.coding.results import CodedNote
from crossward.errors import CrosswardError
from crossward.notes.writing import json_line
from crossward.search.code_search import FoundCode
from crossward.serving.requests import AuditRequest, CodeRequest, LookupRequest, MentionsRequest
from crossward.serving.service import FieldError, Service
from crossward.web.guard import Access, Guard

_Request = TypeVar("_Request")
_NOT_JSON = "Send one JSON object in UTF-8, with the header Content-Type: application/json."


class Problem(BaseModel):
    """Why a request was refused. `field` names the part of the body that is wrong, if one is."""

    message: str
    field: str | None = None


_REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": description}
    for status, description in {
        401: "The token is missing or wrong.",
        413: "The body is too large.",
        422: "A field is wrong.",
        429: "Too many requests are waiting.",
    }.items()
}


def create_app(service: Service, access: Access, worker: Executor) -> FastAPI:
    """Return the application. All work is done by `worker`, so that the health check answers meanwhile."""
    # The documentation pages would load from another host.
    app = FastAPI(title="crossward", version=__version__, docs_url=None, redoc_url=None, redirect_slashes=False)
    app.add_middleware(Guard, access=access)
    system = service.coder.system.name

    async def answer(work: Callable[[_Request], Any], request: _Request) -> Response:
        data = await asyncio.get_running_loop().run_in_executor(worker, work, request)
        return Response(json_line(data), media_type="application/json")

    @app.get("/health", operation_id="health", openapi_extra={"security": []})
    async def health() -> dict[str, str]:
        """Say that the server is ready. It needs no token."""
        return {"status": "ok", "version": __version__, "code_system": system}

    @app.post("/code", operation_id="code", response_model=CodedNote, responses=_REFUSALS)
    async def code(request: CodeRequest) -> Response:
        """Assign codes to a note, as `crossward code` does."""
        return await answer(service.code, request)

    @app.post("/mentions", operation_id="mentions", response_model=list[dict[str, Any]], responses=_REFUSALS)
    async def mentions(request: MentionsRequest) -> Response:
        """Find the diseases that a note mentions and say whether the patient has each, as `crossward mentions` does."""
        return await answer(service.mentions, request)

    @app.post("/audit", operation_id="audit", response_model=AuditedClaim, responses=_REFUSALS)
    async def audit(request: AuditRequest) -> Response:
        """Compare a claim's billed codes with its note, as `crossward audit` does."""
        return await answer(service.audit, request)

    @app.post("/lookup", operation_id="lookup", response_model=list[FoundCode], responses=_REFUSALS)
    async def lookup(request: LookupRequest) -> Response:
        """Find a code, as `crossward lookup` does. The query is in the body, since proxies log addresses."""
        return await answer(service.lookup, request)

    _explain_errors(app)
    description = app.openapi()
    description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    description["security"] = [{"token": []}]
    return app


def _explain_errors(app: FastAPI) -> None:
    """Answer each mistake with a `Problem`. FastAPI's own answers would quote the request."""

    def refusal(field: str, message: str) -> Response:
        problem = {"message": f"The request's {field} is wrong. {message}", "field": field}
        return Response(json_line(problem), 422, media_type="application/json")

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        path = () if first["type"] == "json_invalid" else first["loc"][1:]
        if not path:
            return refusal("body", _NOT_JSON)
        message = first["msg"].removeprefix("Value error, ")
        return refusal(".".join(map(str, path))[:80], f"{message[0].upper()}{message[1:]}.")

    @app.exception_handler(CrosswardError)
    async def refused(request: Request, error: CrosswardError) -> Response:
        return refusal(error.field if isinstance(error, FieldError) else "text", error.for_command_line)

    @app.exception_handler(HTTPException)
    async def not_routed(request: Request, error: HTTPException) -> Response:
        if error.status_code == 400:
            return refusal("body", _NOT_JSON)
        return JSONResponse({"message": f"{error.detail}. See /openapi.json."}, error.status_code, error.headers)
