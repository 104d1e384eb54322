"""A review session: one table, one model and one reviewer, working on a database that persists between sessions."""

import getpass
import json
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from crossward.assertion.classifier import Classifier
from crossward.assertion.labels import Label
from crossward.assertion.mentions.reader import MentionReader
from crossward.coding.coder import Coder
from crossward.coding.results import CareSetting, Scope
from crossward.errors import CrosswardError
from crossward.models.settings import Task
from crossward.notes.columns import Layout
from crossward.notes.reading import NoteReader
from crossward.notes.scratch import scratch_database
from crossward.notes.tables import Source
from crossward.review.actions import Action, Query, RefusedError
from crossward.review.importing import Importer
from crossward.review.items import mention_items, note_items
from crossward.review.mention_task import MentionTask
from crossward.review.note_task import NoteTask
from crossward.review.prefetching import Prefetcher
from crossward.review.revisions import carried_over, new_sentences
from crossward.review.source_notes import SourceNotes
from crossward.review.storage.annotations import AnnotationState, Decision, Item
from crossward.review.storage.store import ConflictError, Store
from crossward.review.task import ReviewTask
from crossward.review.worklist import StatusFilter, Worklist
from crossward.search.code_search import CodeSearch


class Session:
    """The operations that the review page calls. It is safe to use from any thread."""

    def __init__(
        self, store: Store, task: ReviewTask[Any], items: Iterable[Item], reviewer: str, cleanup: ExitStack
    ) -> None:
        self._store, self._task, self._reviewer = store, task, reviewer
        self.noun = "note" if store.task is Task.CODES else "mention"
        self._worklist = Worklist(store)
        self.importer = Importer(items, store, self._worklist, self.noun)
        cleanup.callback(self.importer.stop)
        self._prefetcher = cleanup.enter_context(closing(Prefetcher(lambda number: task.suggest(store.item(number)))))
        self.search: CodeSearch | None = task.search if isinstance(task, NoteTask) else None
        self.worklist()

    def about(self) -> dict[str, Any]:
        """Return what the page's header shows: the kind of item, the reviewer, the model and the code system."""
        source = self._task.source()
        return {"noun": self.noun, "reviewer": self._reviewer, "model": source.model, "system": source.code_system}

    def counts(self) -> dict[str, int]:
        """Return the number of items under each status filter."""
        return self._worklist.counts()

    def worklist(
        self,
        show: StatusFilter = StatusFilter.ALL,
        find: str = "",
        around: int | None = None,
        label: Label | None = None,
    ) -> dict[str, Any]:
        """Return the worklist's rows around an item, and start prefetching the items that follow it."""
        reading = not self.importer.done.is_set()
        window = self._worklist.window(show, find, around, label)
        self._prefetcher.prefetch(self._worklist.likely_next(window))
        return window | {"counts": self.counts(), "reading": reading, "error": self.importer.error}

    def view(self, number: int) -> dict[str, Any]:
        """Return an item with its suggestions and its latest decision."""
        return self._view(number, self._store.item(number), self._store.decision(number))

    def decide(self, number: int, version: int, action: Action) -> dict[str, Any]:
        """Apply an action, save the decision, and return the item's new view, with any action that was `undone`.

        Raises:
            ConflictError: If the item has changed since the `version` that the reviewer saw.
            RefusedError: If the action is not allowed.
        """
        item, last = self._store.item(number), self._store.decision(number)
        if version != (last.version if last else 0):
            raise ConflictError("It was changed in another tab.")
        suggested, before = self._prefetcher.get(number), last.state if last else self._initial_state(number, item)
        undoes_to: int | None = version
        undone = None
        if action.do == "undo":
            if last is None or last.undoes_to is None:
                raise RefusedError(f"There is nothing to undo on this {self.noun}.")
            undone = json.loads(self._store.cause(number, last).action)
            earlier = self._store.decision(number, last.undoes_to)
            state, undoes_to = (
                (earlier.state, earlier.undoes_to) if earlier else (self._initial_state(number, item), None)
            )
        elif isinstance(action, Query):
            state = replace(before, query=action.text and action.text.strip())
        else:
            state = self._task.apply(item, suggested, before, action)
        if state != before or action.do == "undo":
            now, source = datetime.now(UTC).isoformat(timespec="seconds"), self._task.source(suggested)
            done = action.model_dump_json(exclude_none=True)
            last = Decision(version + 1, self._reviewer, now, source, done, state, undoes_to)
            self._store.record(number, last)
        return self._view(number, item, last) | {"undone": undone}

    def _earlier_text(self, number: int) -> tuple[Item, Decision] | None:
        """Return the text that this note had when it was last reviewed, with the last decision on it."""
        earlier, _ = self._store.other_texts(number)
        if earlier and (decision := self._store.decision(earlier)):
            return self._store.item(earlier), decision
        return None

    def _initial_state(self, number: int, item: Item) -> AnnotationState:
        """Return an item's state before any decision. It is empty unless an earlier text of the note was reviewed."""
        if found := self._earlier_text(number):
            earlier, decision = found
            return carried_over(decision.state, earlier.text, item.text)
        return AnnotationState()

    def _revision(self, number: int, item: Item) -> dict[str, Any] | None:
        """Return who reviewed an earlier text of this note, and the offsets of what has been added since."""
        if found := self._earlier_text(number):
            earlier, decision = found
            return {"reviewer": decision.reviewer, "added": new_sentences(earlier.text, item.text)}
        return None

    def _view(self, number: int, item: Item, last: Decision | None) -> dict[str, Any]:
        state = last.state if last else self._initial_state(number, item)
        return self._task.view(item, self._prefetcher.get(number), state) | {
            "number": number,
            "id": item.origin.note,
            "patient": item.origin.patient,
            "date": item.date,
            "text": item.text,
            "parts": item.parts,
            "headings": item.headings,
            "revision": self._revision(number, item),
            "outdated": self._store.other_texts(number)[1],
            "version": last.version if last else 0,
            "saved": last and {"reviewer": last.reviewer, "at": last.at, "model": last.source.model},
            "query": state.query,
            "finished": state.finished,
            "finished_by": self._store.finishing(number, last).reviewer if last and state.finished else None,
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
    setting: CareSetting | None = None,
    scope: Scope | None = None,
    threshold: float | None = None,
    notes: Source | None = None,
) -> Iterator[Session]:
    """Open a review session, and close its threads and database on exit.

    Args:
        table: The notes or mentions.
        db: The database, which is created if it does not exist.
        model: A coder to review notes, or a classifier to review mentions.
        name: The model's name, recorded with each decision.
        layout: How to read the table.
        reviewer: The name recorded with each decision. By default, the login name.
        setting: Whether the inpatient or the outpatient guidelines apply. By default, each note decides.
        scope: Which conditions are suggested. By default, the model's scope.
        threshold: The probability from which a code is suggested. By default, the model's.
        notes: The notes that the mentions came from.
    """
    layout, reviewer = layout or Layout(), (reviewer or "").strip() or _login()
    task: ReviewTask[Any]
    with ExitStack() as cleanup:
        if isinstance(model, Coder):
            if notes is not None:
                raise CrosswardError("--notes is for a table of mentions, and this one holds notes. Leave it out.")
            kind, items = Task.CODES, note_items(NoteReader(table, layout), model.system)
            task = NoteTask(model, name, setting, scope, threshold)
        else:
            kind, items = Task.ASSERTION, mention_items(MentionReader(table, layout), layout)
            sources = (
                None if notes is None else SourceNotes(NoteReader(notes), cleanup.enter_context(scratch_database()))
            )
            task = MentionTask(model, name, sources)
        session = Session(cleanup.enter_context(closing(Store(db, kind))), task, items, reviewer, cleanup)
        if session.search:
            preparing = threading.Thread(target=session.search.prepare, name="search")
            preparing.start()
            cleanup.callback(preparing.join)
        yield session


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        raise CrosswardError("This account has no name to record decisions under. Give one with --reviewer.") from None
