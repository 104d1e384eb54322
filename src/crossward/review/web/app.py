"""The HTTP routes of the review page."""

import mimetypes
from pathlib import Path
from typing import Annotated, Any

import fastapi
from fastapi import Body, FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from crossward.assertion.labels import Label
from crossward.errors import CrosswardError
from crossward.notes.dates import readings
from crossward.review.actions import Action, RefusedError
from crossward.review.session import Session
from crossward.review.storage.store import ConflictError, MissingError
from crossward.review.worklist import StatusFilter
from crossward.web.guard import Access, Guard

_FOLDER = Path(__file__).parent
_STATUSES: dict[type[Exception], int] = {MissingError: 404, ConflictError: 409, RefusedError: 422}
_CODES_IN_PICKER = 40
_MAX_NUMBER = 2**53

Number = Annotated[int, fastapi.Path(ge=1, le=_MAX_NUMBER)]
SearchText = Annotated[str, Query(max_length=500)]


def create_app(session: Session, access: Access) -> FastAPI:
    """Return the FastAPI application that serves a session, to those whom `access` allows."""
    mimetypes.add_type("text/javascript", ".js")  # Windows may say otherwise, and a browser then refuses a module.
    app = FastAPI(openapi_url=None)  # Its documentation pages would load from another host.
    app.add_middleware(Guard, access=access)
    app.mount("/static", StaticFiles(directory=_FOLDER / "static"))

    @app.exception_handler(CrosswardError)
    def explain(request: Request, error: CrosswardError) -> JSONResponse:
        about = {"message": error.for_command_line, "code": error.code if isinstance(error, RefusedError) else None}
        return JSONResponse(about, _STATUSES.get(type(error), 503))

    @app.exception_handler(RequestValidationError)
    def invalid_request(request: Request, error: RequestValidationError) -> JSONResponse:
        first = error.errors()[0]
        return JSONResponse({"message": f"The request's {first['loc'][-1]} is wrong: {first['msg']}."}, 400)

    @app.get("/")
    def page() -> FileResponse:
        return FileResponse(_FOLDER / "page.html")

    @app.get("/api/about")
    def about() -> dict[str, Any]:
        return session.about()

    @app.get("/api/worklist")
    def worklist(
        show: StatusFilter = StatusFilter.ALL,
        find: SearchText = "",
        around: Annotated[int | None, Query(ge=1, le=_MAX_NUMBER)] = None,
        label: Label | None = None,
    ) -> dict[str, Any]:
        return session.worklist(show, find, around, label)

    @app.get("/api/items/{number}")
    def item(number: Number) -> dict[str, Any]:
        return session.view(number)

    @app.post("/api/items/{number}")
    def decide(number: Number, version: Annotated[int, Body()], action: Annotated[Action, Body()]) -> dict[str, Any]:
        return session.decide(number, version, action)

    if search := session.search:

        @app.get("/api/codes")
        def codes(find: SearchText, date: SearchText = "") -> list[dict[str, Any]]:
            found = search.find(find, top=_CODES_IN_PICKER, date=date if readings(date) else "")
            return [code.to_data() for code in found]

        @app.get("/api/hierarchy")
        def hierarchy(code: SearchText, date: SearchText = "") -> dict[str, Any]:
            parent, codes = search.under(code, date=date)
            above = parent.hierarchy[-1].code if parent and parent.hierarchy else None
            return {"parent": parent and parent.to_data(), "above": above, "codes": [each.to_data() for each in codes]}

    return app
