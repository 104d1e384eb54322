"""Serving a review on this machine alone."""

import os
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import uvicorn

from crossward.assertion.classifier import Classifier
from crossward.assertion.mentions.reader import DISEASE
from crossward.coding.coder import Coder
from crossward.coding.results import CareSetting
from crossward.errors import CrosswardError
from crossward.exports.model_names import BUILT_IN, model_name
from crossward.models.folder import ModelFolder
from crossward.models.settings import Task
from crossward.notes.columns import Layout
from crossward.notes.reading import NoteReader
from crossward.notes.tables import Source
from crossward.progress import counted, log
from crossward.review.session import open_session
from crossward.review.web.app import create_app
from crossward.review.web.auth import AuthMiddleware

_TURN = 0.0005  # seconds that Python lets the model's thread run while a request waits


def serve_review(
    table: Source,
    db: str | Path,
    model: Coder | Classifier | str | Path | None = None,
    *,
    model_label: str | None = None,
    reviewer: str | None = None,
    setting: CareSetting | str = CareSetting.INPATIENT,
    threshold: float | None = None,
    layout: Layout | None = None,
    port: int = 0,
    on_ready: Callable[[str], object] = print,
) -> None:
    """Serve the review page for notes or mentions until interrupted. `on_ready` gets its address, with the token.

    Each decision records `model_label`, which a model that is given by its folder does not need.
    """
    if not isinstance(model, Coder | Classifier):
        folder = model
        model = (Classifier if task_of(table, folder, layout) is Task.ASSERTION else Coder).load(folder)
        model_label = model_label or model_name(folder)
    name = model_label or (BUILT_IN if _is_built_in(model) else None)
    if name is None:
        raise CrosswardError("Decisions record which model was shown. Give the model's folder, or a model_label.")
    opened = open_session(
        table,
        Path(db),
        model,
        name,
        layout=layout,
        reviewer=reviewer,
        setting=CareSetting(setting),
        threshold=threshold,
    )
    with _listening(port) as listener, _short_turns(), opened as session:
        guard = AuthMiddleware(listener.getsockname()[1])
        config = uvicorn.Config(
            create_app(session, guard),
            log_config=None,
            log_level="error",
            access_log=False,  # An address holds the token, or words searched for.
            proxy_headers=False,
            server_header=False,
            ws="none",
            lifespan="off",
            timeout_graceful_shutdown=10,
        )
        with suppress(KeyboardInterrupt):
            on_ready(guard.address)
            uvicorn.Server(config).run([listener])
        counts = session.counts()
        log.info("Stopped with %s of %s finished.", f"{counts['finished']:,}", counted(counts["all"], session.noun))


def task_of(table: Source, model: str | Path | None, layout: Layout | None) -> Task:
    """The model's or else, by a column of diseases, the table's. What can be read only once is taken for notes."""
    if model is not None:
        return Task(ModelFolder.open(Path(model)).manifest["kind"].partition("/")[0])
    if layout and layout.disease:
        return Task.ASSERTION
    if isinstance(table, Iterator) or (isinstance(table, str | Path) and not Path(table).is_file()):
        return Task.CODES
    log.disabled, disabled = True, log.disabled  # The table will be opened again, and its warnings given then.
    try:
        return Task.ASSERTION if NoteReader(table, layout).header.find(DISEASE) else Task.CODES
    finally:
        log.disabled = disabled


def _is_built_in(model: Coder | Classifier) -> bool:
    return not (model.model.seen if isinstance(model, Coder) else model.model)


def _listening(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise CrosswardError(f"Port {port} cannot be used: {cause}. Leave --port out to get a free one.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # or each answer waits 40 ms for an ACK
    return listener


@contextmanager
def _short_turns() -> Iterator[None]:
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_TURN)
    try:
        yield
    finally:
        sys.setswitchinterval(usual)
