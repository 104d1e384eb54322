"""`crossward review`."""

import html
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from crossward.cli import options
from crossward.cli.mention_rows import load_classifier
from crossward.models.settings import Task
from crossward.notes.columns import Layout
from crossward.progress import log


@options.expanding(layout=options.layout_options)
def review(
    table: Annotated[Path, Argument(metavar="NOTES", help="Notes to code, or a table of mentions to label.")],
    *,
    db: Annotated[Path, Option(metavar="FILE", help="Where the decisions are kept. Give it again to resume.")],
    model: options.Model = None,
    reviewer: Annotated[
        str | None, Option(metavar="NAME", help="The reviewer's name. Your login name, if left out.")
    ] = None,
    task: Annotated[
        Task | None, Option(help="Code notes or label mentions. Inferred from the model or the columns, if left out.")
    ] = None,
    notes: Annotated[
        Path | None, Option(metavar="FILE", help="The notes that the mentions came from, to show each inside its note.")
    ] = None,
    threshold: options.Threshold = None,
    scope: options.CodingScope = None,
    setting: options.Setting = None,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="On 127.0.0.1. With 0, any free one.")] = 0,
    browser: Annotated[bool, Option(help="From a terminal, open the page in your browser.")] = True,
    code_system: options.CodeSystemFile = None,
    icd_version: options.IcdVersion = None,
    cues: options.CueSources = None,
    device: options.Device = None,
    layout: Layout,
) -> None:
    """Open a page on this machine for checking suggested codes, or Yes, No and Maybe, by keyboard."""
    from crossward.exports.model_names import model_name
    from crossward.review.web.serving import serve_review, task_of
    from crossward.tasks.datasets.labelled_mentions import refuse_coding_options

    of_mentions = (task or task_of(table, model, layout)) is Task.ASSERTION
    if of_mentions:
        refuse_coding_options(threshold=threshold, scope=scope, code_system=code_system, icd_version=icd_version)
    chosen = (
        load_classifier(model, device, cues)
        if of_mentions
        else options.load_coder(model, device, code_system, icd_version, cues)
    )
    with tempfile.TemporaryDirectory(prefix="crossward-") as private:

        def announce(address: str) -> None:
            log.info("Open this address. Each decision is saved in %s as it is made. Ctrl+C stops.", db)
            print(address, flush=True)
            if browser and sys.stdout.isatty():
                _open_in_browser(address, Path(private, "review.html"))

        serve_review(
            table,
            db,
            chosen,
            model_label=model_name(model),
            reviewer=reviewer,
            setting=setting,
            scope=scope,
            threshold=threshold,
            layout=layout,
            notes=notes,
            port=port,
            on_ready=announce,
        )


def _open_in_browser(address: str, page: Path) -> None:
    """Open the URL through a private redirect file, since other users can read a browser's command line."""
    page.write_text(f'<!doctype html><meta http-equiv="refresh" content="0; url={html.escape(address)}">', "utf-8")
    typer.launch(str(page))
