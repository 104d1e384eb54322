"""Small steps that the tasks share on input tables: opening one once, keeping its index, and reusing its layout."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from crossward.notes.columns import Layout
from crossward.notes.tables import Source, open_notes

if TYPE_CHECKING:
    from pandas import DataFrame


def open_once(data: Source, layout: Layout | None) -> Source:
    """Open a table, so that its header can decide the task before a reader takes its rows. A pipe stays unopened."""
    if isinstance(data, str | Path) and not Path(data).is_file() and not Path(data).is_dir():
        return data
    return open_notes(data, layout or Layout(), mentions=True)


def with_source_index(result: "DataFrame", source: object, row_numbers: Iterable[int]) -> "DataFrame":
    """Give each row of `result` the index label of the row of `source` that it came from, if `source` has an index.

    `row_numbers` count the rows of `source` from 1.
    """
    from pandas import DataFrame, Series

    if isinstance(source, DataFrame | Series):
        result.index = source.index.take([number - 1 for number in row_numbers])
    return result


def columns_only(layout: Layout | None) -> Layout:
    """Return the layout without its row filter, sheet and format, for reading a second table with the same columns."""
    return replace(layout or Layout(), where={}, sheet=None, format=None)
