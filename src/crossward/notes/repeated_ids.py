"""Noticing that notes share an id, or lack one, since their results could not then be told apart."""

import sqlite3

from crossward.progress import counted, log

_MAX_NAMED = 5


class IdWatch:
    """Records each note's id in a temporary database, and warns of repeats and blanks at the end."""

    def __init__(self, database: sqlite3.Connection, source: str, column: str) -> None:
        self._database, self._source, self._column = database, source, column
        database.execute("CREATE TABLE ids (id INTEGER, content INTEGER, row INTEGER, blank INTEGER)")

    def see(self, note_id: str, content: object, row: int, *, blank: bool) -> None:
        """Record a note. Rows with one id and equal `content` are one note, and are not reported."""
        self._database.execute("INSERT INTO ids VALUES (?, ?, ?, ?)", (hash(note_id), hash(content), row, blank))

    def warn(self) -> None:
        """Log a warning that names the rows, if there are any."""
        self._warn(
            "SELECT row FROM ids WHERE blank",
            "{source} has {rows} without an id in {column}, for which the row's number is used: row {named}.",
            "row",
        )
        self._warn(
            "SELECT min(row) || ' and ' || max(row) FROM ids GROUP BY id HAVING count(DISTINCT content) > 1 "
            "ORDER BY min(row)",
            "{source} has {rows} on more than one note, as in rows {named}. Each row is read as its own note. "
            "Name a column of unique ids with --id-column, or join the rows with --group-by {column}.",
            "id",
        )

    def _warn(self, query: str, message: str, noun: str) -> None:
        (count,) = self._database.execute(f"SELECT count(*) FROM ({query})").fetchone()
        if count:
            first = [str(rows) for (rows,) in self._database.execute(f"{query} LIMIT {_MAX_NAMED}")]
            named = ", ".join(first) + ", …" * (count > _MAX_NAMED)
            filled = message.format(source=self._source, rows=counted(count, noun), column=self._column, named=named)
            log.warning("%s", filled)
