"""`crossward demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from crossward.cli.commands.code import print_coded_notes
from crossward.cli.terminal import print_grids


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="A folder for the demo's files.")] = Path("crossward-demo"),
) -> None:
    """Code a few made-up notes, train on generated ones alone and as three hospitals, and write a report.

    Nothing is downloaded."""
    from crossward.demo import run_demo
    from crossward.reports.demo import next_steps, scores_table, write_demo

    result = run_demo(out)
    write_demo(result, out / "report.html")
    print_coded_notes(coded for _, coded in result.coded)
    print_grids([scores_table(result)])
    print(f"Open {out / 'report.html'} in a browser. Then try:\n")
    for _, command in next_steps(out):
        print(f"  {command}")
