"""Caching a table that is slow to build. Nothing from a note is ever cached.

A cache is a JSON Lines file: a header with the keys, then a line for each value. A value is parsed only when it is
asked for, so a table of tens of megabytes opens in milliseconds.
"""

import gc
import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from crossward.errors import CrosswardError
from crossward.files import cache_folder, replacing


class CachedTable(NamedTuple):
    """A table as it is read from the cache."""

    header: Any
    rows: dict[str, bytes]
    """Each value as JSON, by its key."""


def cached_table(name: str, build: Callable[[], tuple[Any, Mapping[str, Any]]]) -> CachedTable:
    """Return a table from the cache. If it is missing or damaged, it is built and stored.

    Args:
        name: The file's name, without a suffix. It must change whenever the result of `build` would.
        build: Returns the header and the rows, as data that can be written as JSON.
    """
    path = cache_folder() / f"{name}.jsonl"
    with suppress(OSError, ValueError, TypeError), path.open("rb") as stream:
        return _parsed(stream.readlines())
    with collector_paused():
        header, rows = build()
    lines = [
        json.dumps(value, separators=(",", ":")).encode() + b"\n" for value in ([header, list(rows)], *rows.values())
    ]
    with suppress(CrosswardError), replacing(path, private=False) as draft:  # a failure only slows the next start
        draft.write_bytes(b"".join(lines))
    return _parsed(lines)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause the garbage collector while a table is built, or training reads notes.

    Their many small objects hold no cycles, but they live long enough to trigger repeated full collections.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def version_of_files(*paths: Path) -> str:
    """Return a short key that changes when any of the files does. The files are not read."""
    states = [(str(path.resolve()), (state := path.stat()).st_size, state.st_mtime_ns) for path in paths]
    return hashlib.blake2b(json.dumps(states).encode(), digest_size=12).hexdigest()


def _parsed(lines: list[bytes]) -> CachedTable:
    first, *values = lines
    if not lines[-1].endswith(b"\n"):
        raise ValueError("The file is cut short.")
    header, keys = json.loads(first)
    return CachedTable(header, dict(zip(keys, values, strict=True)))
