"""What a forecast needs of a model, whatever its task."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

from crossward.models.profile import Profile
from crossward.notes.columns import Layout
from crossward.notes.tables import Source
from crossward.transfer.forecast.estimates import Array, Expected

REVIEWED = "reviewed_at"
"""A column that only the export of a review has."""


@dataclass(frozen=True, slots=True)
class Row:
    """A note or a mention, as the model sees it."""

    text: str = field(repr=False)
    cells: dict[str, Any] = field(repr=False)
    """As `pick` writes it, with a column for its label."""
    expected: Expected
    labels: Counter[str]
    """Those expected, by chapter or by class."""
    outcome: Array | None = None
    """The true one, if the row was read as labelled and has a label."""
    candidates: int = 0
    """The codes that were scored."""
    site: str = ""


class Reader(Protocol):
    noun: str
    classes: tuple[str, ...]
    profile: Profile
    hidden_share: float
    """Of the labels that it misses, the share that it does not even propose."""
    lost_elsewhere: float | None
    """Of the labels that it is expected to get right, the share that another site would code differently, if known."""
    candidates_a_label: float
    """In validation, the codes scored for each true one. Infinite for a model that scores all its labels."""

    @property
    def validated(self) -> tuple[float, int]:
        """The model's score on its validation data, and the number of true labels there."""

    def rows(self, source: Source, layout: Layout, *, labelled: bool = False) -> Iterator[Row]: ...
