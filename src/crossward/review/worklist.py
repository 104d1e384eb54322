"""The worklist: the items of the opened table in order, with status filters and search."""

import json
import re
from collections.abc import Iterable
from enum import StrEnum
from typing import Any

from crossward.assertion.labels import Label
from crossward.models.settings import Task
from crossward.review.items import label_in
from crossward.review.storage.annotations import Item
from crossward.review.storage.store import Store

_ROWS_BEFORE, _ROWS_AFTER = 20, 60
_LISTED = "worklist JOIN items ON number = item"
_OPEN = "NOT finished AND NOT queried"
_MEMBER_IDS = (
    "SELECT json_extract(value, '$[0]') AS name FROM contents, json_each(about, '$.parts') "
    """WHERE contents.item = number AND NOT instr(about, '"parts":[]')"""
)
_QUERY = (
    "SELECT json_extract(sheet, '$.query') FROM decisions "
    "WHERE decisions.item = number AND decisions.version = items.version"
)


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
            database.execute(
                "CREATE TEMP TABLE worklist (position INTEGER PRIMARY KEY, item INTEGER UNIQUE, label TEXT)"
            )
            database.execute("CREATE TEMP TABLE found (item INTEGER PRIMARY KEY, by_id INTEGER)")

    def extend(self, items: Iterable[tuple[int, Item]]) -> None:
        """Append items, each with its number."""
        rows = [
            (number, item.disease and (label_in(item.cells, "label") or label_in(item.cells, "predicted")))
            for number, item in items
        ]
        with self._store.transaction() as database:
            database.execute(
                "INSERT INTO worklist (item, label) "
                "SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]') FROM json_each(?)",
                [json.dumps(rows)],
            )

    def counts(self) -> dict[str, int]:
        """Return the number of items under each status filter."""
        sums = ", ".join(f"count(*) FILTER (WHERE {condition})" for condition in _CONDITIONS.values())
        with self._store.transaction() as database:
            return dict(zip(_CONDITIONS, database.execute(f"SELECT {sums} FROM {_LISTED}").fetchone(), strict=True))

    def namesakes(self, numbers: list[int]) -> list[tuple[int, int]]:
        """Pair each of these items with the older, decided and unlisted items that have its id and patient.

        Returns:
            Pairs of an earlier item's number and a later one's, the newest earlier item first.
        """
        if self._store.task is not Task.CODES:
            return []
        with self._store.transaction() as database:
            return database.execute(
                "SELECT earlier.number, later.number FROM items AS later JOIN items AS earlier USING (id, patient) "
                "WHERE later.number IN (SELECT value FROM json_each(?)) AND earlier.number < later.number "
                "AND earlier.version > 0 AND earlier.number NOT IN (SELECT item FROM worklist) ORDER BY 1 DESC",
                [json.dumps(numbers)],
            ).fetchall()

    def unlink_listed(self) -> None:
        """Where one table has two texts that were taken for versions of one note, make them two notes."""
        with self._store.transaction() as database:
            database.execute(
                "DELETE FROM revisions WHERE item IN (SELECT item FROM ("
                "SELECT item, min(item) OVER (PARTITION BY coalesce(original, item)) AS first "
                "FROM worklist LEFT JOIN revisions USING (item)) WHERE item > first)"
            )

    def rewritten(self) -> tuple[int, int]:
        """Count the undecided items that have the id and patient of a decided one, but a different text.

        Returns:
            The number that are later texts of that note, and the number of others.
        """
        with self._store.transaction() as database:
            revised, count = database.execute(
                f"SELECT total(number IN (SELECT item FROM revisions)), count(*) FROM {_LISTED} "
                "WHERE version = 0 AND (id, patient) IN "
                "(SELECT id, patient FROM items WHERE version > 0 AND number NOT IN (SELECT item FROM worklist))"
            ).fetchone()
        return int(revised), count - int(revised)

    def window(
        self,
        show: StatusFilter = StatusFilter.ALL,
        find: str = "",
        around: int | None = None,
        label: Label | None = None,
    ) -> dict[str, Any]:
        """Return the filtered rows around an item, and the items to navigate to.

        Args:
            show: Which items to list, by their status.
            find: Words, an accepted code or an id. Items with exactly that id are `named`, whatever the filters.
            around: The item. By default, the first that is named, or else the first that is open.
            label: List only the mentions with this label: the reviewer's, or else the table's.
        """
        filters = [_CONDITIONS[show], *["coalesce(nullif(outcome, ''), label) = :label"] * bool(label)]
        test, pattern = _contains(find := find.strip())
        if find:
            filters.append(
                f"(item IN (SELECT item FROM found) OR queried AND ({_QUERY}) {test} "
                "OR ' ' || replace(outcome, '.', '') LIKE :code ESCAPE '\\')"
            )
        code = f"% {_escape_like(find.replace('.', ''))}%"
        values: dict[str, Any] = {"code": code, "around": around, "pattern": pattern, "label": label}

        def rows(condition: str, limit: int, order: str = "ASC", filtered: bool = True) -> list[dict[str, Any]]:
            where = " AND ".join([condition, *filters * filtered])
            # Fetch all rows as one JSON value: each separate fetch would wait for the GIL behind the model.
            (listed,) = database.execute(
                "SELECT json_group_array(json_object('number', number, 'position', position, 'id', id, 'preview', "
                "preview, 'started', version > 0, 'finished', finished, 'queried', queried, 'outcome', outcome)) FROM "
                f"(SELECT * FROM {_LISTED} WHERE {where} ORDER BY position {order} LIMIT {limit})",
                values,
            ).fetchone()
            return sorted(json.loads(listed), key=lambda row: row["position"])

        with self._store.transaction() as database:
            self._search(find)
            current = database.execute("SELECT item, position FROM worklist WHERE item = :around", values).fetchone()
            named = rows("item IN (SELECT item FROM found WHERE by_id)", _ROWS_BEFORE, filtered=False) if find else []
            first = [] if current else named or rows(_OPEN, 1) or rows("TRUE", 1)
            anchor, values["at"] = current or next(((row["number"], row["position"]) for row in first), (None, 0))
            before, after = rows("position < :at", _ROWS_BEFORE + 1, "DESC"), rows("position >= :at", _ROWS_AFTER + 1)
            still_open = rows(f"{_OPEN} AND position > :at", 1) or rows(f"{_OPEN} AND position < :at", 1)
        return {
            "anchor": anchor,
            "named": named,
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
        test, pattern = _contains(find)
        with self._store.transaction() as database:
            done = self._searched[1] if self._searched[0] == find else 0
            if not done:
                database.execute("DELETE FROM found")
            database.execute(
                "INSERT INTO found SELECT number, id = :find COLLATE NOCASE "
                f"OR :find COLLATE NOCASE IN ({_MEMBER_IDS}) FROM {_LISTED} "
                f"WHERE position > :done AND (id {test} OR patient {test} "
                f"OR EXISTS (SELECT 1 FROM ({_MEMBER_IDS}) WHERE name {test}) "
                f"OR (SELECT text {test} FROM contents WHERE contents.item = number))",
                {"find": find, "pattern": pattern, "done": done},
            )
            self._searched = find, database.execute("SELECT coalesce(max(position), 0) FROM worklist").fetchone()[0]


def _contains(find: str) -> tuple[str, str]:
    """Return an SQL test of whether a text contains these words in any case, and the value of its `:pattern`."""
    if find.isascii():
        return "LIKE :pattern ESCAPE '\\'", f"%{_escape_like(find)}%"
    # LIKE ignores case only in ASCII.
    either_case = "".join(f"[{c}{c.swapcase()[0]}]" if c.isalpha() or c in "*?[" else c for c in find)
    return "GLOB :pattern", f"*{either_case}*"


def _escape_like(text: str) -> str:
    return re.sub(r"[%_\\]", r"\\\g<0>", text)
