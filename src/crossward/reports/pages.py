"""Rendering self-contained HTML pages from Jinja templates, with all values escaped."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from crossward.files import replacing
from crossward.reports.figures import figure, interval


def write_page(template: str, path: Path, **values: Any) -> None:
    """Render a template to a file, atomically. Iterators among the `values` are streamed."""
    with replacing(path) as draft, draft.open("w", encoding="utf-8", errors="replace") as page:
        page.writelines(_environment().get_template(template).generate(values))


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
