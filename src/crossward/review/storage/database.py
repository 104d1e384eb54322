"""The review's SQLite file: its schema, and opening it with permissions for its owner only."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from crossward.errors import CrosswardError

FORMAT_VERSION = 2
_APPLICATION = int.from_bytes(b"xwrv")
_FORMAT_1 = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS review (task TEXT NOT NULL);
-- Small rows, since the worklist scans them. The last four columns repeat the item's latest decision.
CREATE TABLE IF NOT EXISTS items (
    number INTEGER PRIMARY KEY,
    key BLOB NOT NULL UNIQUE,
    id TEXT NOT NULL,
    patient TEXT NOT NULL,
    preview TEXT NOT NULL,
    version INTEGER NOT NULL DEFAULT 0,
    finished INTEGER NOT NULL DEFAULT 0,
    queried INTEGER NOT NULL DEFAULT 0,
    outcome TEXT NOT NULL DEFAULT ''
);
CREATE TABLE IF NOT EXISTS contents (
    item INTEGER PRIMARY KEY REFERENCES items,
    about TEXT NOT NULL,
    text TEXT NOT NULL
);
-- Rows are only ever added. An undo is one more.
CREATE TABLE IF NOT EXISTS decisions (
    item INTEGER NOT NULL REFERENCES items,
    version INTEGER NOT NULL,
    reviewer TEXT NOT NULL,
    at TEXT NOT NULL,
    model TEXT NOT NULL,
    code_system TEXT NOT NULL,
    icd_version INTEGER,
    action TEXT NOT NULL,
    sheet TEXT NOT NULL,
    undoes_to INTEGER,
    PRIMARY KEY (item, version)
);
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = 1;
COMMIT;
"""
_FORMAT_2 = """
BEGIN IMMEDIATE;
-- Each item that is a later text of a note, with the item that was that note's first text.
CREATE TABLE IF NOT EXISTS revisions (
    item INTEGER PRIMARY KEY REFERENCES items,
    original INTEGER NOT NULL REFERENCES items
);
CREATE INDEX IF NOT EXISTS revisions_by_original ON revisions (original);
CREATE INDEX IF NOT EXISTS decided_by_id ON items (id, patient) WHERE version > 0;
PRAGMA user_version = 2;
COMMIT;
"""
_MIGRATIONS = (_FORMAT_1, _FORMAT_2)
"""The script that makes each format from the one before. Two processes may run one at the same time."""
# A commit is on the disk when it returns, and what is sorted or searched never reaches a temporary file.
_PRAGMAS = ("journal_mode = WAL", "synchronous = FULL", "fullfsync = ON", "temp_store = MEMORY", "foreign_keys = ON")


def connect(path: Path, *, create: bool) -> sqlite3.Connection:
    """Open a review database, and return a connection that threads may share under a lock.

    A file that is not a review database is refused and left unchanged.
    """
    if create and not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    if not path.is_file():
        raise CrosswardError(f"{path} is not a file. Give --db the database that `review` keeps, such as review.db.")
    with translate_errors(path):
        connection = sqlite3.connect(path, timeout=30, isolation_level="IMMEDIATE", check_same_thread=False)
        try:
            _prepare(connection, path, create)
        except BaseException:
            connection.close()
            raise
    return connection


@contextmanager
def translate_errors(path: Path) -> Iterator[None]:
    """Turn SQLite's errors about the file into a `CrosswardError`. These messages never quote its contents."""
    try:
        yield
    except sqlite3.OperationalError as error:
        raise CrosswardError(f"{path} could not be used: {error}. Check the free space and permissions.") from None
    except sqlite3.DatabaseError as error:
        if type(error) is not sqlite3.DatabaseError:
            raise
        raise _not_a_review(path) from None


def _prepare(connection: sqlite3.Connection, path: Path, create: bool) -> None:
    application, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if application != _APPLICATION and (tables or not create):
        raise _not_a_review(path)
    if version > FORMAT_VERSION:
        raise CrosswardError(
            f"{path} is in review format {version}, from a newer crossward. This one reads format {FORMAT_VERSION}.\n"
            "Upgrade crossward to use it."
        )
    real = path.resolve()  # SQLite gives the files that it makes beside a database the database's own mode.
    for file in filter(Path.exists, (real.with_name(real.name + suffix) for suffix in ("", "-wal", "-shm"))):
        if file.stat().st_mode & 0o077:
            file.chmod(0o600)
    for setting in _PRAGMAS:
        connection.execute(f"PRAGMA {setting}")
    for script in _MIGRATIONS[version if tables else 0 :]:
        connection.executescript(script)


def _not_a_review(path: Path) -> CrosswardError:
    return CrosswardError(
        f"{path} is damaged, or is not a database of `crossward review`. Name another file with --db."
    )
