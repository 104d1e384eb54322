"""The `crossward` logger and progress bars. Neither ever quotes a note."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

log = logging.getLogger("crossward")
ALWAYS = logging.WARNING + 1
"""The log level of a notice that is not a warning, but is shown even in quiet mode."""

_SECONDS_BETWEEN_LINES = 20


@contextmanager
def progress(task: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """A function to call with each amount of work done. It drives a bar on a terminal, and log lines elsewhere.

    Args:
        task: What is being done, such as "Training".
        total: The amount of work in all, if it is known.
    """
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
    """A count with its noun in the right number: `1 note`, `2,500 notes`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
