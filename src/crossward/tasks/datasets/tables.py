"""Relating one table to another: a result to the DataFrame that it came from, and a layout to a second file."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from crossward.notes.columns import Layout

if TYPE_CHECKING:
    from pandas import DataFrame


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
