"""Writing to a terminal or a pipe. What comes from a user's file is never taken for markup or a control sequence."""

import json
import logging
import re
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from crossward.notes.writing import json_line

if TYPE_CHECKING:
    from crossward.reports.figures import ReportTable

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]+")


class ErrorStream(logging.Handler):
    """Writes to whatever standard error is now, since a progress bar stands in for it while it shows."""

    def emit(self, record: logging.LogRecord) -> None:
        print(
            ("warning: " if record.levelno == logging.WARNING else "") + record.getMessage(),
            file=sys.stderr,
            flush=True,
        )


def print_json_lines(rows: Iterable[Mapping[str, Any]]) -> None:
    """In UTF-8, whatever the locale."""
    for row in rows:
        sys.stdout.buffer.write(json_line(row))
    sys.stdout.buffer.flush()


def print_json(data: object) -> None:
    print(json.dumps(data, indent=2), flush=True)


def print_grids(grids: Iterable["ReportTable"], *, numbers: bool = True) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    console = Console(width=None if sys.stdout.isatty() else 130)

    def plain(cell: str) -> Text:
        return Text(_CONTROL.sub(" ", cell).encode(console.encoding, "replace").decode(console.encoding))

    for grid in grids:
        console.print(plain(grid.title), style="bold")
        if grid.rows:
            columns = (
                Column(plain(name), justify="right" if numbers and place else "left", overflow="fold")
                for place, name in enumerate(grid.columns)
            )
            table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
            for row in grid.rows:
                table.add_row(*map(plain, row))
            console.print(table)
        console.print(plain(grid.note), style="dim", end="\n\n" if grid.note else "\n")
