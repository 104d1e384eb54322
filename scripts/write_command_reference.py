"""Write docs/commands.md from the commands' own help. A test checks that it is current."""

from collections.abc import Iterator
from pathlib import Path

import click
import typer.main

from crossward.cli import app, options

PAGE = Path(__file__).parents[1] / "docs/commands.md"
OPENING = """\
# Command reference

`crossward COMMAND --help` says the same. `crossward --quiet COMMAND` prints only results, warnings and errors.
Results go to standard output or `--out`, and progress to standard error. A mistake in the input or the options exits
with 2, and an internal error with 1.
"""
SHARED = {"table options": options.layout_options, "training options": options.training_options}


def commands(group: click.Group, path: str) -> Iterator[tuple[str, click.Command]]:
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, f"{path} {name}")
        else:
            yield f"{path} {name}", command


def rows_of(command: click.Command) -> list[str]:
    records = filter(None, (parameter.get_help_record(click.Context(command)) for parameter in command.params))
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in record] for record in records)
    return [f"| `{name}` | {meaning} |" for name, meaning in cells]


def table(rows: list[str]) -> str:
    return "\n".join(["| Argument or option | Meaning |", "|---|---|", *rows]) + "\n"


def shared_rows(function) -> list[str]:
    holder = typer.Typer(add_completion=False)
    holder.command()(function)
    return rows_of(typer.main.get_command(holder))


def reference() -> str:
    shared, parts = {title: shared_rows(function) for title, function in SHARED.items()}, [OPENING]
    for name, command in commands(typer.main.get_command(app), "crossward"):
        rows = rows_of(command)
        taken = [title for title, group_rows in shared.items() if set(group_rows) <= set(rows)]
        links = " and the ".join(f"[{title}](#{title.replace(' ', '-')})" for title in taken)
        about = " ".join(command.help.split()) + f" It also takes the {links}." * bool(taken)
        parts += [f"## {name}\n\n{about}\n", table([row for row in rows if not any(row in shared[t] for t in taken)])]
    parts += [f"## {title.capitalize()}\n\n{table(rows)}" for title, rows in shared.items()]
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
