"""A temporary database, for work that would otherwise hold every note in memory."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from crossward.errors import CrosswardError


@contextmanager
def scratch_database() -> Iterator[sqlite3.Connection]:
    """An empty SQLite database in an unnamed file that only this process can read."""
    try:
        # A reader may be opened in one thread and read in another, as the review does.
        with closing(sqlite3.connect("", check_same_thread=False)) as database:
            yield database
    except sqlite3.OperationalError as error:
        raise CrosswardError(f"Reading these notes needs room in the temporary folder: {error}. Set TMPDIR.") from None
