"""The worklist: the items of the opened table in order, with status filters and search."""

import json
import re
from collections.abc import Iterable
from enum import StrEnum
from typing import Any

from crossward.review.storage.store import Store

_ROWS_BEFORE, _ROWS_AFTER = 20, 60
_LISTED = "worklist JOIN items ON number = item"
_OPEN = "NOT finished AND NOT queried"


class StatusFilter(StrEnum):
    """Which items the worklist shows."""

    ALL = "all"
    OPEN = "open"
    QUERIED = "queried"
    FINISHED = "finished"


_CONDITIONS = {
    StatusFilter.ALL: "TRUE",
    StatusFilter.OPEN: _OPEN,
    StatusFilter.QUERIED: "queried",
    StatusFilter.FINISHED: "finished",
}


class Worklist:
    """The items of the current session, held in temporary tables.

    Items that the database holds from other tables are not listed.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._searched: tuple[str, int] = ("", 0)
        with store.transaction() as database:
            database.execute("CREATE TEMP TABLE worklist (position INTEGER PRIMARY KEY, item INTEGER UNIQUE)")
            database.execute("CREATE TEMP TABLE found (item INTEGER PRIMARY KEY)")

    def extend(self, numbers: Iterable[int]) -> None:
        """Append these item numbers."""
        with self._store.transaction() as database:
            database.execute("INSERT INTO worklist (item) SELECT value FROM json_each(?)", [json.dumps([*numbers])])

    def counts(self) -> dict[str, int]:
        """Return the number of items under each status filter."""
        sums = ", ".join(f"count(*) FILTER (WHERE {condition})" for condition in _CONDITIONS.values())
        with self._store.transaction() as database:
            return dict(zip(_CONDITIONS, database.execute(f"SELECT {sums} FROM {_LISTED}").fetchone(), strict=True))

    def rewritten(self) -> int:
        """Return how many items have the id and patient of a decided item, but a different text."""
        with self._store.transaction() as database:
            (count,) = database.execute(
                f"SELECT count(*) FROM {_LISTED} WHERE version = 0 AND (id, patient) IN "
                "(SELECT id, patient FROM items WHERE version > 0 AND number NOT IN (SELECT item FROM worklist))"
            ).fetchone()
        return int(count)

    def window(
        self, show: StatusFilter = StatusFilter.ALL, find: str = "", around: int | None = None
    ) -> dict[str, Any]:
        """Return the filtered rows around an item, by default the first open one, and the items to navigate to."""
        where = _CONDITIONS[show]
        if find := find.strip():
            where += " AND (item IN found OR ' ' || replace(outcome, '.', '') LIKE :code ESCAPE '\\')"
        values: dict[str, Any] = {"code": f"% {_escape_like(find.replace('.', ''))}%", "around": around}

        def rows(condition: str, limit: int, order: str = "ASC") -> list[dict[str, Any]]:
            # Fetch all rows as one JSON value: each separate fetch would wait for the GIL behind the model.
            (listed,) = database.execute(
                "SELECT json_group_array(json_object('number', number, 'position', position, 'id', id, 'preview', "
                "preview, 'started', version > 0, 'finished', finished, 'queried', queried, 'outcome', outcome)) FROM "
                f"(SELECT * FROM {_LISTED} WHERE {where} AND {condition} ORDER BY position {order} LIMIT {limit})",
                values,
            ).fetchone()
            return sorted(json.loads(listed), key=lambda row: row["position"])

        with self._store.transaction() as database:
            self._search(find)
            current = database.execute("SELECT item, position FROM worklist WHERE item = :around", values).fetchone()
            first = [] if current else rows(_OPEN, 1) or rows("TRUE", 1)
            anchor, values["at"] = current or next(((row["number"], row["position"]) for row in first), (None, 0))
            before, after = rows("position < :at", _ROWS_BEFORE + 1, "DESC"), rows("position >= :at", _ROWS_AFTER + 1)
            still_open = rows(f"{_OPEN} AND position > :at", 1) or rows(f"{_OPEN} AND position < :at", 1)
        return {
            "anchor": anchor,
            "rows": before[-_ROWS_BEFORE:] + after[:_ROWS_AFTER],
            "earlier": before[0]["number"] if len(before) > _ROWS_BEFORE else None,
            "later": after[-1]["number"] if len(after) > _ROWS_AFTER else None,
            "previous": before[-1]["number"] if before else None,
            "next": next((row["number"] for row in after if row["number"] != anchor), None),
            "next_open": still_open[0]["number"] if still_open else None,
        }

    def likely_next(self, window: dict[str, Any]) -> list[int]:
        """Return the items of a window that the reviewer is likely to open next, likeliest first."""
        rows = window["rows"]
        at = next((index for index, row in enumerate(rows) if row["number"] == window["next"]), len(rows))
        numbers = [window["anchor"], window["next_open"], window["next"]]
        return list(dict.fromkeys(filter(None, [*numbers, *(r["number"] for r in rows[at:] if not r["finished"])])))

    def _search(self, find: str) -> None:
        """Fill the `found` table. If the search text is unchanged, only newly imported items are searched."""
        if not find:
            return
        # LIKE ignores case only in ASCII, so other text is matched with GLOB.
        either_case = "".join(f"[{c}{c.swapcase()[0]}]" if c.isalpha() or c in "*?[" else c for c in find)
        test, pattern = (
            ("LIKE ?1 ESCAPE '\\'", f"%{_escape_like(find)}%") if find.isascii() else ("GLOB ?1", f"*{either_case}*")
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


def _escape_like(text: str) -> str:
    return re.sub(r"[%_\\]", r"\\\g<0>", text)
