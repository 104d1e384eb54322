"""One opening of a review: a table, a model and a person, over a database that outlives all three."""

import getpass
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from crossward.assertion.classifier import Classifier
from crossward.assertion.mentions.reader import MentionReader
from crossward.coding.coder import Coder
from crossward.coding.results import CareSetting
from crossward.errors import CrosswardError
from crossward.models.settings import Task
from crossward.notes.columns import Layout
from crossward.notes.reading import NoteReader
from crossward.notes.tables import Source
from crossward.review.actions import Action, Query, RefusedError
from crossward.review.importing import Importer, mention_items, note_items
from crossward.review.mention_task import MentionTask
from crossward.review.note_task import NoteTask
from crossward.review.prefetching import Prefetcher
from crossward.review.search import CodeSearch
from crossward.review.storage.annotations import AnnotationState, Decision, Item
from crossward.review.storage.store import ConflictError, Store
from crossward.review.task import ReviewTask
from crossward.review.worklist import Show, Worklist


class Session:
    """All that the page can ask for. Any thread may call it."""

    def __init__(
        self, store: Store, desk: ReviewTask[Any], items: Iterable[Item], reviewer: str, ending: ExitStack
    ) -> None:
        self._store, self._desk, self._reviewer = store, desk, reviewer
        self.noun = "note" if store.task is Task.CODES else "mention"
        self._worklist = Worklist(store)
        self.intake = Importer(items, store, self._worklist, self.noun)
        ending.callback(self.intake.stop)
        self._foresight = ending.enter_context(closing(Prefetcher(lambda number: desk.suggest(store.item(number)))))
        self.search: CodeSearch | None = None
        if isinstance(desk, NoteTask):
            self.search = ending.enter_context(closing(desk.search))
        self.worklist()

    def about(self) -> dict[str, Any]:
        source = self._desk.source()
        return {"noun": self.noun, "reviewer": self._reviewer, "model": source.model, "system": source.code_system}

    def counts(self) -> dict[str, int]:
        return self._worklist.counts()

    def worklist(self, show: Show = Show.ALL, find: str = "", around: int | None = None) -> dict[str, Any]:
        """Asking for it says where the person is, so the model goes on to the items after that."""
        reading = not self.intake.done.is_set()
        window = self._worklist.window(show, find, around)
        self._foresight.expect(self._worklist.ahead_of(window))
        return window | {"counts": self.counts(), "reading": reading, "error": self.intake.error}

    def view(self, number: int) -> dict[str, Any]:
        return self._view(number, self._store.item(number), self._store.decision(number))

    def decide(self, number: int, version: int, action: Action) -> dict[str, Any]:
        """Act on the `version` that the person saw. The new view is given only once the decision is on the disk."""
        item, last = self._store.item(number), self._store.decision(number)
        if version != (last.version if last else 0):
            raise ConflictError("It was changed in another tab.")
        suggested, before = self._foresight.of(number), last.sheet if last else AnnotationState()
        undoes_to: int | None = version
        if action.do == "undo":
            sheet, undoes_to = self._undone(number, last)
        elif isinstance(action, Query):
            sheet = replace(before, query=action.text and action.text.strip())
        else:
            sheet = self._desk.apply(item, suggested, before, action)
        if sheet != before or action.do == "undo":
            now, source = datetime.now(UTC).isoformat(timespec="seconds"), self._desk.source(suggested)
            done = action.model_dump_json(exclude_none=True)
            last = Decision(version + 1, self._reviewer, now, source, done, sheet, undoes_to)
            self._store.record(number, last)
        return self._view(number, item, last)

    def _undone(self, number: int, last: Decision | None) -> tuple[AnnotationState, int | None]:
        if last is None or last.undoes_to is None:
            raise RefusedError(f"There is nothing to undo on this {self.noun}.")
        earlier = self._store.decision(number, last.undoes_to)
        return (earlier.sheet, earlier.undoes_to) if earlier else (AnnotationState(), None)

    def _view(self, number: int, item: Item, last: Decision | None) -> dict[str, Any]:
        sheet = last.sheet if last else AnnotationState()
        return self._desk.view(item, self._foresight.of(number), sheet) | {
            "number": number,
            "id": item.origin.note,
            "patient": item.origin.patient,
            "date": item.date,
            "text": item.text,
            "parts": item.parts,
            "version": last.version if last else 0,
            "saved": last and {"reviewer": last.reviewer, "at": last.at, "model": last.source.model},
            "query": sheet.query,
            "finished": sheet.finished,
        }


@contextmanager
def open_session(
    table: Source,
    db: Path,
    model: Coder | Classifier,
    name: str,
    *,
    layout: Layout | None = None,
    reviewer: str | None = None,
    setting: CareSetting = CareSetting.INPATIENT,
    threshold: float | None = None,
) -> Iterator[Session]:
    """Notes with a coder, or mentions with a classifier. Each decision records the model's `name`."""
    layout, reviewer = layout or Layout(), (reviewer or "").strip() or _login()
    desk: ReviewTask[Any]
    if isinstance(model, Coder):
        task, items = Task.CODES, note_items(NoteReader(table, layout), model.system)
        desk = NoteTask(model, name, setting, threshold)
    else:
        task, items = Task.ASSERTION, mention_items(MentionReader(table, layout), layout)
        desk = MentionTask(model, name)
    with ExitStack() as ending:
        session = Session(ending.enter_context(closing(Store(db, task))), desk, items, reviewer, ending)
        if session.search:
            preparing = threading.Thread(target=session.search.prepare, name="search")
            preparing.start()
            ending.callback(preparing.join)
        yield session


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        raise CrosswardError("This account has no name to record decisions under. Give one with --reviewer.") from None
