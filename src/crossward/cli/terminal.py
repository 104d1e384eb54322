"""Writing to a terminal or a pipe. Users' text is never interpreted as markup or as a control sequence."""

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
    """A log handler that looks up `sys.stderr` on each write, since a progress bar replaces it while it runs."""

    def emit(self, record: logging.LogRecord) -> None:
        print(
            ("warning: " if record.levelno == logging.WARNING else "") + record.getMessage(),
            file=sys.stderr,
            flush=True,
        )


def print_json_lines(rows: Iterable[Mapping[str, Any]]) -> None:
    """Print one JSON object a line, in UTF-8 whatever the locale."""
    for row in rows:
        sys.stdout.buffer.write(json_line(row))
    sys.stdout.buffer.flush()


def print_json(data: object) -> None:
    """Print indented JSON."""
    print(json.dumps(data, indent=2), flush=True)


def print_lines(lines: Iterable[str]) -> None:
    """Print lines of text, the first in bold. They are not wrapped, so that a command can be copied whole."""
    from rich.console import Console

    console = Console(soft_wrap=True, markup=False, highlight=False, emoji=False)
    for number, line in enumerate(lines):
        shown = _CONTROL.sub(" ", line).encode(console.encoding, "replace").decode(console.encoding)
        console.print(shown, style=None if number else "bold")


def print_grids(reports: Iterable["ReportTable"], *, numbers: bool = True) -> None:
    """Print tables. With `numbers`, every column but the first is aligned right."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    console = Console(width=None if sys.stdout.isatty() else 130)

    def plain(cell: str) -> Text:
        return Text(_CONTROL.sub(" ", cell).encode(console.encoding, "replace").decode(console.encoding))

    for report in reports:
        console.print(plain(report.title), style="bold")
        if report.rows:
            columns = (
                Column(plain(name), justify="right" if numbers and index else "left", overflow="fold")
                for index, name in enumerate(report.columns)
            )
            table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
            for row in report.rows:
                table.add_row(*map(plain, row))
            console.print(table)
        console.print(plain(report.note), style="dim", end="\n\n" if report.note else "\n")
