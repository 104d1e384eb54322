"""Running the review server on the loopback address."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from crossward.assertion.classifier import Classifier
from crossward.assertion.mentions.reader import DISEASE
from crossward.coding.coder import Coder
from crossward.coding.results import CareSetting, Scope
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
from crossward.review.web.auth import address_of, review_access
from crossward.web import listening

_SWITCH_INTERVAL = 0.0005  # seconds that Python lets the model's thread run while a request waits


def serve_review(
    table: Source,
    db: str | Path,
    model: Coder | Classifier | str | Path | None = None,
    *,
    model_label: str | None = None,
    reviewer: str | None = None,
    setting: CareSetting | str | None = None,
    scope: Scope | str | None = None,
    threshold: float | None = None,
    layout: Layout | None = None,
    notes: Source | None = None,
    port: int = 0,
    on_ready: Callable[[str], object] = print,
) -> None:
    """Serve the review page on 127.0.0.1 until interrupted.

    Args:
        table: Notes to code or mentions to label, as a path, a DataFrame or rows.
        db: The SQLite file for the decisions. It is created if it does not exist.
        model: A `Coder`, a `Classifier` or a model folder. By default, the built-in rules.
        model_label: The model's name, recorded with each decision. It is required only if `model` is a trained model
            that is already loaded.
        reviewer: The name recorded with each decision. By default, the login name.
        setting: "inpatient" or "outpatient", which decides whether uncertain diagnoses are coded. By default it is
            taken from each note's row or its headers.
        scope: "billed" or "mentioned", as in `Coder.code`.
        threshold: The probability from which a code is suggested. By default, the model's.
        layout: How to read the table.
        notes: For a table of mentions, the notes that they came from. Each mention is then shown inside its note.
        port: The port to listen on. With 0, a free one is chosen.
        on_ready: Called with the page's URL, which includes the access token.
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
        setting=CareSetting(setting) if setting else None,
        scope=Scope(scope) if scope else None,
        threshold=threshold,
        notes=notes,
    )
    with listening.listen(port) as listener, _fast_thread_switching(), opened as session:
        access = review_access(listener.getsockname()[1])
        with suppress(KeyboardInterrupt):
            on_ready(address_of(access))
            listening.run(create_app(session, access), listener)
        counts = session.counts()
        log.info("Stopped with %s of %s finished.", f"{counts['finished']:,}", counted(counts["all"], session.noun))


def task_of(table: Source, model: str | Path | None, layout: Layout | None) -> Task:
    """Return the model's task or, without a model, guess it: a table with a disease column holds mentions.

    A stream cannot be read twice, so it is assumed to hold notes.
    """
    if model is not None:
        return Task(ModelFolder.open(Path(model)).manifest["kind"].partition("/")[0])
    if layout and layout.disease:
        return Task.ASSERTION
    if isinstance(table, Iterator) or (
        isinstance(table, str | Path) and not (Path(table).is_file() or Path(table).is_dir())
    ):
        return Task.CODES
    log.disabled, disabled = True, log.disabled  # The table will be opened again, and its warnings given then.
    try:
        return Task.ASSERTION if NoteReader(table, layout, mentions=True).header.find(DISEASE) else Task.CODES
    finally:
        log.disabled = disabled


def _is_built_in(model: Coder | Classifier) -> bool:
    return not (model.model.seen if isinstance(model, Coder) else model.model)


@contextmanager
def _fast_thread_switching() -> Iterator[None]:
    """Shorten Python's thread switch interval, so that requests do not wait for the model's thread."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_INTERVAL)
    try:
        yield
    finally:
        sys.setswitchinterval(usual)
