"""The `crossward` command. Each subcommand is a thin call into the library, which it imports only when it runs."""

import gc
import logging
import re
import signal
import sys
import traceback
from typing import Annotated, NoReturn

import typer
import typer.core

import crossward
from crossward.cli.commands import (
    audit,
    classify,
    code,
    compare,
    demo,
    distance,
    evaluate,
    export,
    federate,
    forecast,
    lookup,
    maps,
    mentions,
    pick,
    release,
    review,
    serve,
    study,
    text,
    train,
)
from crossward.cli.terminal import ErrorStream
from crossward.errors import CrosswardError
from crossward.progress import log

_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # at Python's 700, a tenth of a short run goes to scanning the code tables

typer.core.HAS_RICH = False  # Typer 0.20, which Flower pins, escapes even plain help for Rich: "\[required]".
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    demo.demo,
    code.code,
    audit.audit,
    lookup.lookup,
    mentions.mentions,
    classify.classify,
    text.text,
    pick.pick,
    train.train,
    evaluate.evaluate,
    compare.compare,
    review.review,
    export.export,
    serve.serve,
    forecast.forecast,
    distance.distance,
    study.study,
):
    app.command()(command)
app.command("map")(maps.draw_map)
app.add_typer(release.app, name="release")
app.add_typer(federate.app, name="federate")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"crossward {crossward.__version__}")
        raise typer.Exit


@app.callback()
def _crossward(
    show_version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Print only results, warnings and errors.")] = False,
) -> None:
    """ICD-10 codes with their evidence, and diagnosis assertion, for notes that stay in the hospital."""
    log.handlers = [ErrorStream()]
    log.setLevel(logging.WARNING if quiet else logging.INFO)


def main(arguments: list[str] | None = None) -> None:
    """Run the command line, and exit with 2 after a user's mistake or 1 after an internal error."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that temporary files are removed
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        app(arguments, prog_name="crossward")
    except CrosswardError as error:
        _fail(error.for_command_line, 2)
    except OSError as error:
        _fail(f"{error.filename or 'The output'} could not be read or written: {error.strerror}.", 2)
    except MemoryError:
        _fail("There is not enough memory. Try fewer notes, --freeze or a lower --batch-tokens.", 2)
    except Exception as error:
        if type(error).__name__ == "OutOfMemoryError":  # torch's, which this module must not import
            _fail("The GPU ran out of memory. Free some of it, or use --device cpu.", 2)
        # The exception's own message may quote a note, so only its type and place are shown.
        in_a_worker = re.findall(r'(?m)^  File ".*\.py", line \d+, in \S+\n', getattr(error.__cause__, "tb", ""))
        frames = "".join((in_a_worker or traceback.format_tb(error.__traceback__))[-6:])
        _fail(f"Internal error in crossward: {type(error).__name__}. Please report it, with these lines:\n{frames}", 1)


def _fail(message: str, status: int) -> NoReturn:
    print("error:", message.replace("\n", "\n       "), file=sys.stderr)
    sys.exit(status)
