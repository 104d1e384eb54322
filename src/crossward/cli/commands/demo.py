"""`crossward demo`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

from crossward.cli.commands.code import print_coded_notes
from crossward.cli.terminal import print_grids

_NEXT = """\
Open {report} in a browser. Then try:

  crossward review {notes} --db review.db
  crossward code {notes} --out codes.xlsx
  crossward code {test} --model {model} --out codes.html
  crossward code YOUR-NOTES.csv --out codes.html
  crossward train YOUR-CODED-NOTES.csv --out my-coder
  crossward evaluate OTHER-CODED-NOTES.csv --model my-coder
  crossward federate simulate CODED-NOTES.csv --by site --test OTHER-CODED-NOTES.csv --out federation
"""


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="A folder for the demo's files.")] = Path("crossward-demo"),
) -> None:
    """Code a few made-up notes, train on generated ones alone and as three hospitals, and write a report.

    Nothing is downloaded."""
    from crossward.demo import run_demo
    from crossward.reports.demo import demo_tables, write_demo

    result = run_demo(out)
    write_demo(result, out / "report.html")
    print_coded_notes(coded for _, coded in result.coded)
    print_grids(demo_tables(result))
    files = {"report": "report.html", "notes": "notes.csv", "test": "test.csv", "model": "model"}
    print(_NEXT.format_map({key: shlex.quote(str(out / name)) for key, name in files.items()}), end="")
