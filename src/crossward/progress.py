"""What crossward tells the user while it works. It all goes through one logger, and never quotes a note."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

log = logging.getLogger("crossward")
ALWAYS = logging.WARNING + 1
"""The level of what is no warning, and yet must be seen."""

_SECONDS_BETWEEN_LINES = 20


@contextmanager
def progress(task: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Give a function that counts work done: a bar on a terminal, and a line now and then anywhere else."""
    if log.isEnabledFor(logging.INFO) and sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            row = bar.add_task(task, total=total)
            yield lambda count: bar.advance(row, count)
        return

    started = last_line = time.monotonic()
    done = 0

    def advance(count: int) -> None:
        nonlocal done, last_line
        done += count
        now = time.monotonic()
        if done and now - last_line >= _SECONDS_BETWEEN_LINES:
            last_line = now
            if total:
                left = timedelta(seconds=round((now - started) * max(total - done, 0) / done))
                log.info("%s: %d%%, %s left", task, 100 * done // total, left)
            else:
                log.info("%s: %s", task, f"{done:,}")

    yield advance


def counted(count: int, noun: str) -> str:
    """`1 note`, `2,500 notes`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
