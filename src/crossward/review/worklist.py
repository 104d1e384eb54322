"""The items of the table that was opened, in its order, with their progress and filters."""

import json
import re
from collections.abc import Iterable
from enum import StrEnum
from typing import Any

from crossward.review.storage.store import Store

_BEFORE, _AFTER = 20, 60
_LISTED = "worklist JOIN items ON number = item"
_OPEN = "NOT finished AND NOT queried"


class Show(StrEnum):
    ALL = "all"
    OPEN = "open"
    QUERIED = "queried"
    FINISHED = "finished"


_SHOWN = {Show.ALL: "TRUE", Show.OPEN: _OPEN, Show.QUERIED: "queried", Show.FINISHED: "finished"}


class Worklist:
    """It lasts as long as the connection. The database may hold other tables' items, which it does not list."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._searched: tuple[str, int] = ("", 0)
        with store.transaction() as database:
            database.execute("CREATE TEMP TABLE worklist (position INTEGER PRIMARY KEY, item INTEGER UNIQUE)")
            database.execute("CREATE TEMP TABLE found (item INTEGER PRIMARY KEY)")

    def extend(self, numbers: Iterable[int]) -> None:
        with self._store.transaction() as database:
            database.execute("INSERT INTO worklist (item) SELECT value FROM json_each(?)", [json.dumps([*numbers])])

    def counts(self) -> dict[str, int]:
        sums = ", ".join(f"count(*) FILTER (WHERE {condition})" for condition in _SHOWN.values())
        with self._store.transaction() as database:
            return dict(zip(_SHOWN, database.execute(f"SELECT {sums} FROM {_LISTED}").fetchone(), strict=True))

    def rewritten(self) -> int:
        """How many undecided items have the id and patient of a decided one that is no longer listed."""
        with self._store.transaction() as database:
            (count,) = database.execute(
                f"SELECT count(*) FROM {_LISTED} WHERE version = 0 AND (id, patient) IN "
                "(SELECT id, patient FROM items WHERE version > 0 AND number NOT IN (SELECT item FROM worklist))"
            ).fetchone()
        return int(count)

    def window(self, show: Show = Show.ALL, find: str = "", around: int | None = None) -> dict[str, Any]:
        """The rows that pass the filters near one item, or near the first open one, and where to go from there."""
        where = _SHOWN[show]
        if find := find.strip():
            where += " AND (item IN found OR ' ' || replace(outcome, '.', '') LIKE :code ESCAPE '\\')"
        values: dict[str, Any] = {"code": f"% {_literal(find.replace('.', ''))}%", "around": around}

        def rows(condition: str, limit: int, order: str = "ASC") -> list[dict[str, Any]]:
            # One value for all the rows, since each row fetched is a wait for the thread that scores.
            (listed,) = database.execute(
                "SELECT json_group_array(json_object('number', number, 'position', position, 'id', id, 'preview', "
                "preview, 'started', version > 0, 'finished', finished, 'queried', queried, 'outcome', outcome)) FROM "
                f"(SELECT * FROM {_LISTED} WHERE {where} AND {condition} ORDER BY position {order} LIMIT {limit})",
                values,
            ).fetchone()
            return sorted(json.loads(listed), key=lambda row: row["position"])

        with self._store.transaction() as database:
            self._search(find)
            own = database.execute("SELECT item, position FROM worklist WHERE item = :around", values).fetchone()
            first = [] if own else rows(_OPEN, 1) or rows("TRUE", 1)
            anchor, values["at"] = own or next(((row["number"], row["position"]) for row in first), (None, 0))
            before, after = rows("position < :at", _BEFORE + 1, "DESC"), rows("position >= :at", _AFTER + 1)
            still_open = rows(f"{_OPEN} AND position > :at", 1) or rows(f"{_OPEN} AND position < :at", 1)
        return {
            "anchor": anchor,
            "rows": before[-_BEFORE:] + after[:_AFTER],
            "earlier": before[0]["number"] if len(before) > _BEFORE else None,
            "later": after[-1]["number"] if len(after) > _AFTER else None,
            "previous": before[-1]["number"] if before else None,
            "next": next((row["number"] for row in after if row["number"] != anchor), None),
            "next_open": still_open[0]["number"] if still_open else None,
        }

    def ahead_of(self, window: dict[str, Any]) -> list[int]:
        """The items of a window that a person is likely to open next, the likeliest first."""
        rows = window["rows"]
        at = next((place for place, row in enumerate(rows) if row["number"] == window["next"]), len(rows))
        numbers = [window["anchor"], window["next_open"], window["next"]]
        return list(dict.fromkeys(filter(None, [*numbers, *(r["number"] for r in rows[at:] if not r["finished"])])))

    def _search(self, find: str) -> None:
        """Texts are searched once for each search, and then only as more of them are read."""
        if not find:
            return
        # LIKE knows only ASCII's capitals.
        either_case = "".join(f"[{c}{c.swapcase()[0]}]" if c.isalpha() or c in "*?[" else c for c in find)
        test, pattern = (
            ("LIKE ?1 ESCAPE '\\'", f"%{_literal(find)}%") if find.isascii() else ("GLOB ?1", f"*{either_case}*")
        )
        with self._store.transaction() as database:
            done = self._searched[1] if self._searched[0] == find else 0
            if not done:
                database.execute("DELETE FROM found")
            database.execute(
                f"INSERT INTO found SELECT number FROM {_LISTED} WHERE position > ?2 AND (id {test} OR patient {test} "
                f"OR (SELECT text {test} FROM contents WHERE contents.item = number))",
                (pattern, done),
            )
            self._searched = find, database.execute("SELECT coalesce(max(position), 0) FROM worklist").fetchone()[0]


def _literal(text: str) -> str:
    return re.sub(r"[%_\\]", r"\\\g<0>", text)
