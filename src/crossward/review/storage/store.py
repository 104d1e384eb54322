"""Items and every decision about them."""

import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import astuple
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from crossward.errors import CrosswardError
from crossward.models.settings import Task
from crossward.review.storage.annotations import AnnotationState, Decision, Item, Source
from crossward.review.storage.database import connect, explained

_ITEM, _SHEET = TypeAdapter(Item), TypeAdapter(AnnotationState)
_DECISION = "version, reviewer, at, model, code_system, icd_version, action, sheet, undoes_to"
_PREVIEW = 60
_HOLDS = {Task.CODES: "notes to code", Task.ASSERTION: "mentions to label"}


class ConflictError(CrosswardError):
    """The item has been decided on since it was read."""


class MissingError(CrosswardError):
    """No item has this number."""


class Keyed(NamedTuple):
    key: bytes
    earlier_key: bytes
    """Its key if it was first read without its patient."""
    item: Item


class Store:
    """With a `task`, the database is made if it is not there."""

    def __init__(self, path: Path, task: Task | None = None) -> None:
        self.path = path
        self._connection = connect(path, create=task is not None)
        self._lock = threading.RLock()
        try:
            self.task = self._settled(task)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """What is written here is on the disk when the block ends, or is not written at all."""
        with self._lock, explained(self.path), self._connection:
            yield self._connection

    def add(self, keyed: Iterable[Keyed]) -> list[int]:
        """The number of each item. One whose key is known keeps its decisions, and gets the new row's other cells."""
        rows = [(*each, _ITEM.dump_json(each.item, exclude={"text"}).decode()) for each in keyed]
        numbers = []
        with self.transaction() as database:
            for key, earlier_key, item, about in rows:
                if key != earlier_key:
                    database.execute("UPDATE OR IGNORE items SET key = ? WHERE key = ?", (key, earlier_key))
                (number,) = database.execute(
                    "INSERT INTO items (key, id, patient, preview) VALUES (?, ?, ?, ?) "
                    "ON CONFLICT (key) DO UPDATE SET id = excluded.id, patient = excluded.patient RETURNING number",
                    (key, item.origin.note, item.origin.patient, _preview(item)),
                ).fetchone()
                database.execute(
                    "INSERT INTO contents VALUES (?, ?, ?) "
                    "ON CONFLICT (item) DO UPDATE SET about = excluded.about WHERE about != excluded.about",
                    (number, about, item.text),
                )
                numbers.append(number)
        return numbers

    def item(self, number: int) -> Item:
        with self.transaction() as database:
            row = database.execute("SELECT about, text FROM contents WHERE item = ?", [number]).fetchone()
        if row is None:
            raise MissingError("This review has no such note. Choose one from the worklist.")
        return _item(*row)

    def decision(self, number: int, version: int | None = None) -> Decision | None:
        """An item's latest decision, or that of one `version`."""
        with self.transaction() as database:
            row = database.execute(
                f"SELECT {_DECISION} FROM decisions WHERE item = ? AND version = coalesce(?, version) "
                "ORDER BY version DESC LIMIT 1",
                (number, version),
            ).fetchone()
        return _decision(*row) if row else None

    def record(self, number: int, decision: Decision) -> None:
        """Store a decision, unless one of its version is there already, from this process or any other."""
        sheet = decision.sheet
        about = (decision.version, decision.reviewer, decision.at, *astuple(decision.source), decision.action)
        with self.transaction() as database:
            if not database.execute(
                "UPDATE items SET version = ?1, finished = ?2, queried = ?3, outcome = ?4 "
                "WHERE number = ?5 AND version = ?1 - 1",
                (decision.version, sheet.finished, sheet.query is not None, _outcome(sheet), number),
            ).rowcount:
                raise ConflictError("It was changed in another tab.")
            database.execute(
                f"INSERT INTO decisions (item, {_DECISION}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (number, *about, _SHEET.dump_json(sheet).decode(), decision.undoes_to),
            )

    def freeze(self) -> tuple[int, int, int]:
        """Fix what `finished` gives, whatever is decided meanwhile.

        Gives their number, that of those with a query, and that of the items which are only begun.
        """
        with self.transaction() as database:
            database.execute("CREATE TEMP TABLE frozen AS SELECT * FROM items WHERE version > 0")
            finished, queried, begun = database.execute(
                "SELECT total(finished), total(finished AND queried), total(NOT finished) FROM frozen"
            ).fetchone()
        return int(finished), int(queried), int(begun)

    def finished(self) -> Iterator[tuple[Item, Decision]]:
        """One at a time, in the order in which they were first read."""
        with self.transaction() as database:
            versions = database.execute("SELECT number, version FROM frozen WHERE finished ORDER BY number").fetchall()
        for number, version in versions:
            decision = self.decision(number, version)
            assert decision
            yield self.item(number), decision

    def _settled(self, task: Task | None) -> Task:
        with self.transaction() as database:
            if task and not database.execute("SELECT 1 FROM items").fetchone():
                database.execute("REPLACE INTO review (rowid, task) VALUES (1, ?)", [task.value])
            own = Task(*database.execute("SELECT task FROM review").fetchone() or [Task.CODES])
        if task and task is not own:
            raise CrosswardError(f"{self.path} holds {_HOLDS[own]}, not {_HOLDS[task]}. Name another file with --db.")
        return own


def _item(about: str, text: str) -> Item:
    return _ITEM.validate_python(json.loads(about) | {"text": text})


def _decision(*row: Any) -> Decision:
    version, reviewer, at, *source, action, sheet, undoes_to = row
    return Decision(version, reviewer, at, Source(*source), action, _SHEET.validate_json(sheet), undoes_to)


def _outcome(sheet: AnnotationState) -> str:
    return sheet.label or " ".join(sheet.codes)


def _preview(item: Item) -> str:
    start, end = item.disease or (0, 10 * _PREVIEW)
    return " ".join(item.text[start:end].split())[:_PREVIEW]
