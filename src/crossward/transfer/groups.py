"""The groups that a column's values put rows in."""

from crossward.errors import CrosswardError
from crossward.notes.columns import Header
from crossward.notes.reading import key_of
from crossward.notes.writing import unguarded
from crossward.transfer.embedding import tidy


class GroupNames:
    """`Cardiology` and ` cardiology` are one group, spelled as it first was. A missing value gives an empty name."""

    def __init__(self) -> None:
        self._first: dict[str, str] = {}

    def __call__(self, cell: str) -> str:
        name = key_of(tidy(unguarded(cell)))
        return self._first.setdefault(name.casefold(), name)


def grouping_column(header: Header, name: str, text_columns: list[str], option: str) -> str:
    column = header.named(name, option)
    if column in text_columns:
        raise CrosswardError(f"{option} names the text itself, which a report must not quote. Name another column.")
    return column
