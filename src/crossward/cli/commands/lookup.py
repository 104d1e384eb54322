"""`crossward lookup`."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from crossward.cli import options
from crossward.cli.terminal import print_grids, print_json, print_json_lines
from crossward.progress import log
from crossward.reports.figures import ReportTable

if TYPE_CHECKING:
    from crossward.search.code_search import FoundCode


def lookup(
    query: Annotated[list[str], Argument(metavar="QUERY", help="Words, shorthand, or the start of a code.")],
    *,
    top: Annotated[int, Option(min=1, metavar="K", help="List up to K codes.")] = 10,
    date: Annotated[
        str | None, Option(metavar="YYYY-MM-DD", help="Search the release of this day. Today's, if left out.")
    ] = None,
    code_system: options.CodeSystemFile = None,
    icd_version: options.IcdVersion = None,
    as_json: options.AsJson = False,
) -> None:
    """Find a code, with its place in the hierarchy, its notes and the releases in which it is valid."""
    from crossward.coding.coder import Coder
    from crossward.search.code_search import CodeSearch

    coder = Coder.builtin(code_system, icd_version=icd_version)
    found = CodeSearch(coder).find(" ".join(query), top=top, date=date or "")
    if as_json:
        print_json([code.to_data() for code in found])
    elif not sys.stdout.isatty():
        print_json_lines(code.to_data() for code in found)
    elif found:
        rows = [[code.code, code.description + ("" if code.billable else " [not billable]")] for code in found]
        listing = ReportTable(coder.release_of(date or "").system.name, ["Code", "Description"], rows)
        best = ReportTable("", [found[0].code, found[0].description], list(_details(found[0])))
        print_grids([listing, best], numbers=False)
    if not found:
        log.info("No code matches. Try fewer or other words.")


def _details(code: "FoundCode") -> Iterator[list[str]]:
    sections = {
        "Under": [f"{heading.code} {heading.description}" for heading in code.hierarchy],
        "Includes": code.terms,
        "Excludes1": code.excludes1,
        "Instructions": [*code.code_first, *code.use_additional],
        "Billable in": [", ".join(code.releases) or "No release"],
    }
    for name, lines in sections.items():
        yield from (["" if number else name, line] for number, line in enumerate(lines))
