"""Rendering self-contained HTML pages from Jinja templates, with all values escaped."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from crossward.files import replacing
from crossward.reports.figures import figure, interval


def made_from(*inputs: str | Path | None, model: str | None = None) -> str:
    """Return the line that names a page's input files, without their folders, and its model."""
    names = ["standard input" if str(file) == "-" else Path(file).resolve().name for file in inputs if file]
    return f"Input: {', '.join(names)}." + (f" Model: {model}." if model else "")


def write_page(template: str, path: Path, origin: str = "", **values: Any) -> None:
    """Render a template to a file, atomically. Iterators among the `values` are streamed.

    `origin` is shown under the title, and comes from `made_from`.
    """
    with replacing(path) as draft, draft.open("w", encoding="utf-8", errors="replace") as page:
        page.writelines(_environment().get_template(template).generate(values, origin=origin))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("crossward.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"figure": figure, "interval": interval}
    return environment
