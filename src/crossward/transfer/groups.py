"""Grouping rows by their value in a column."""

from crossward.errors import CrosswardError
from crossward.notes.columns import Header
from crossward.notes.reading import key_of
from crossward.notes.writing import unguarded
from crossward.transfer.embedding import normalize


class GroupNames:
    """A function from a cell to its group's name, which ignores case and spacing and keeps the first spelling seen.

    `Cardiology` and ` cardiology` are one group. A missing value gives an empty name.
    """

    def __init__(self) -> None:
        self._first: dict[str, str] = {}

    def __call__(self, cell: str) -> str:
        name = key_of(normalize(unguarded(cell)))
        return self._first.setdefault(name.casefold(), name)


def grouping_column(header: Header, name: str, text_columns: list[str], option: str) -> str:
    """Return the column called `name`. A column of text is refused, since reports print the names of groups."""
    column = header.named(name, option)
    if column in text_columns:
        raise CrosswardError(f"{option} names the text itself, which a report must not quote. Name another column.")
    return column
