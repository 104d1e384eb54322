"""Reading and writing the items of a review and their decisions."""

import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from crossward.errors import CrosswardError
from crossward.models.settings import Task
from crossward.review.storage.annotations import AnnotationState, Decision, Item, ModelInfo
from crossward.review.storage.database import connect, translate_errors
from crossward.review.storage.identity import Identities

_ITEM, _STATE = TypeAdapter(Item), TypeAdapter(AnnotationState)
_DECISION_COLUMNS = "version, reviewer, at, model, code_system, icd_version, action, sheet, undoes_to"
_PREVIEW_LENGTH = 60
_HOLDS = {Task.CODES: "notes to code", Task.ASSERTION: "mentions to label"}


class ConflictError(CrosswardError):
    """Another decision was saved on the item after it was read."""


class MissingError(CrosswardError):
    """No item has this number."""


class Snapshot(NamedTuple):
    """The numbers of items that an export covers."""

    finished: int
    queried: int
    """Finished, with an open query."""
    started: int
    """Started, but not finished."""
    outdated: int
    """Finished, but with a later text that is not."""


class Store:
    """A review database, safe to use from any thread. If `task` is given, a missing database is created."""

    def __init__(self, path: Path, task: Task | None = None) -> None:
        self.path = path
        self._connection = connect(path, create=task is not None)
        self._lock = threading.RLock()
        try:
            self.task = self._resolve_task(task)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Close the connection."""
        with self._lock:
            self._connection.close()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Lock the connection for one transaction, which is committed on exit or rolled back on an error."""
        with self._lock, translate_errors(self.path), self._connection:
            yield self._connection

    def add(self, items: Iterable[Item], identities: Identities) -> list[int]:
        """Insert items and return their numbers.

        An item that is already stored keeps its decisions, and its other columns are updated.
        """
        rows = [(item, _ITEM.dump_json(item, exclude={"text"}).decode()) for item in items]
        numbers = []

        def stored(digest: bytes) -> Iterator[tuple[bytes, Item]]:
            found = database.execute(
                "SELECT key, about FROM items JOIN contents ON item = number WHERE key > ? AND key < ? ORDER BY number",
                (digest, digest + b"\xff" * 32),
            )
            return ((key, _item(about, "")) for key, about in found)

        with self.transaction() as database:
            for item, metadata in rows:
                key = identities.key(item, stored)
                (number,) = database.execute(
                    "INSERT INTO items (key, id, patient, preview) VALUES (?, ?, ?, ?) "
                    "ON CONFLICT (key) DO UPDATE SET id = excluded.id, patient = excluded.patient RETURNING number",
                    (key, item.origin.note, item.origin.patient, _preview(item)),
                ).fetchone()
                database.execute(
                    "INSERT INTO contents VALUES (?, ?, ?) "
                    "ON CONFLICT (item) DO UPDATE SET about = excluded.about WHERE about != excluded.about",
                    (number, metadata, item.text),
                )
                numbers.append(number)
        return numbers

    def item(self, number: int) -> Item:
        """Return the item with this number, or raise `MissingError`."""
        with self.transaction() as database:
            row = database.execute("SELECT about, text FROM contents WHERE item = ?", [number]).fetchone()
        if row is None:
            raise MissingError("This review has no such note. Choose one from the worklist.")
        return _item(*row)

    def decision(self, number: int, version: int | None = None) -> Decision | None:
        """Return an item's latest decision or the one of this `version`, or None if there is none."""
        with self.transaction() as database:
            row = database.execute(
                f"SELECT {_DECISION_COLUMNS} FROM decisions WHERE item = ? AND version = coalesce(?, version) "
                "ORDER BY version DESC LIMIT 1",
                (number, version),
            ).fetchone()
        return _decision(*row) if row else None

    def record(self, number: int, decision: Decision) -> None:
        """Save a decision. Raises `ConflictError` if any process has already saved one with the same version."""
        state = decision.state
        columns = (decision.version, decision.reviewer, decision.at, *astuple(decision.source), decision.action)
        with self.transaction() as database:
            if not database.execute(
                "UPDATE items SET version = ?1, finished = ?2, queried = ?3, outcome = ?4 "
                "WHERE number = ?5 AND version = ?1 - 1",
                (decision.version, state.finished, state.query is not None, _outcome(state), number),
            ).rowcount:
                raise ConflictError("It was changed in another tab.")
            database.execute(
                f"INSERT INTO decisions (item, {_DECISION_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (number, *columns, _STATE.dump_json(state).decode(), decision.undoes_to),
            )

    def cause(self, number: int, decision: Decision) -> Decision:
        """Return the decision itself or, for an undo, the one whose result it restored."""
        restored = decision.do == "undo" and decision.undoes_to is not None
        return (restored and self.decision(number, (decision.undoes_to or 0) + 1)) or decision

    def finishing(self, number: int, decision: Decision) -> Decision:
        """Return the decision that finished an item, given one after which it is finished.

        A later query or undo does not change who finished it.
        """
        while (decision := self.cause(number, decision)).do == "query":
            if not (earlier := self.decision(number, decision.version - 1)):
                break
            decision = earlier
        return decision

    def link(self, earlier: int, later: int) -> None:
        """Record that one item is a later text of another."""
        with self.transaction() as database:
            database.execute(
                "INSERT OR IGNORE INTO revisions "
                "VALUES (?2, coalesce((SELECT original FROM revisions WHERE item = ?1), ?1))",
                (earlier, later),
            )

    def other_texts(self, number: int) -> tuple[int | None, bool]:
        """Return the item that is this note's last decided earlier text, if any, and whether it has a later text."""
        with self.transaction() as database:
            earlier, later = database.execute(
                "WITH first (number) AS (SELECT coalesce((SELECT original FROM revisions WHERE item = ?1), ?1)) "
                "SELECT max(number) FILTER (WHERE number < ?1 AND version > 0), max(number) > ?1 FROM items "
                "WHERE number IN (SELECT number FROM first UNION SELECT item FROM revisions WHERE original IN first)",
                [number],
            ).fetchone()
        return earlier, bool(later)

    def snapshot(self) -> Snapshot:
        """Take the snapshot that `finished` reads, so that later decisions do not affect an export.

        Of the texts of one note, it leaves out those before the last that is finished.
        """
        with self.transaction() as database:
            database.execute(
                "CREATE TEMP TABLE frozen AS SELECT * FROM ("
                "SELECT items.*, max(number) OVER texts AS latest, "
                "max(number) FILTER (WHERE finished) OVER texts AS last_finished "
                "FROM items LEFT JOIN revisions ON item = number "
                "WINDOW texts AS (PARTITION BY coalesce(original, number))"
                ") WHERE version > 0 AND number >= coalesce(last_finished, 0)"
            )
            counts = database.execute(
                "SELECT total(finished), total(finished AND queried), total(NOT finished), "
                "total(finished AND number < latest) FROM frozen"
            ).fetchone()
        return Snapshot(*map(int, counts))

    def finished(self) -> Iterator[tuple[Item, Decision]]:
        """Yield each finished item of the snapshot, in the order of import.

        Its decision is the one that finished it, with the latest state, since a query may have been changed since.
        """
        with self.transaction() as database:
            versions = database.execute("SELECT number, version FROM frozen WHERE finished ORDER BY number").fetchall()
        for number, version in versions:
            last = self.decision(number, version)
            assert last
            yield self.item(number), replace(self.finishing(number, last), state=last.state)

    def _resolve_task(self, task: Task | None) -> Task:
        """Return the database's task. An empty database takes the given one, and any other must match it."""
        with self.transaction() as database:
            if task and not database.execute("SELECT 1 FROM items").fetchone():
                database.execute("REPLACE INTO review (rowid, task) VALUES (1, ?)", [task.value])
            stored = Task(*database.execute("SELECT task FROM review").fetchone() or [Task.CODES])
        if task and task is not stored:
            raise CrosswardError(
                f"{self.path} holds {_HOLDS[stored]}, not {_HOLDS[task]}. Name another file with --db."
            )
        return stored


def _item(about: str, text: str) -> Item:
    return _ITEM.validate_python(json.loads(about) | {"text": text})


def _decision(*row: Any) -> Decision:
    version, reviewer, at, *source, action, state, undoes_to = row
    return Decision(version, reviewer, at, ModelInfo(*source), action, _STATE.validate_json(state), undoes_to)


def _outcome(state: AnnotationState) -> str:
    return state.label or " ".join(state.codes)


def _preview(item: Item) -> str:
    start, end = item.disease or (0, 10 * _PREVIEW_LENGTH)
    return " ".join(item.text[start:end].split())[:_PREVIEW_LENGTH]
