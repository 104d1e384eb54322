"""The interface between a forecast and a model of either task."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

from crossward.models.profile import Profile
from crossward.notes.columns import Layout
from crossward.notes.tables import Source
from crossward.transfer.forecast.estimates import Array, ExpectedCounts

REVIEWED = "reviewed_at"
"""A column that only the export of a review has."""


@dataclass(frozen=True, slots=True)
class ScoredRow:
    """A note or a mention, with the confusion counts that the model's probabilities lead one to expect."""

    text: str = field(repr=False)
    cells: dict[str, Any] = field(repr=False)
    """The row as `pick` writes it, with a column for its label."""
    expected: ExpectedCounts
    labels: Counter[str]
    """The expected number of true labels, by chapter or by class."""
    outcome: Array | None = None
    """The actual true positives and false negatives, if the row was read with its label."""
    candidates: int = 0
    """How many codes were scored."""
    site: str = ""
    number: int = 0
    """Its row in the table, counted from 1."""


class CountPredictor(Protocol):
    """A model with its validation profile, which together predict the confusion counts of unlabelled rows."""

    noun: str
    classes: tuple[str, ...]
    profile: Profile
    non_candidate_share: float
    """The share of its false negatives that are not even among its candidates."""
    new_site_loss: float | None
    """The share of its true positives that an unseen site would code differently, if known."""
    candidates_per_label: float
    """The codes scored for each true code in validation. Infinite for a model that scores every label."""

    @property
    def validation(self) -> tuple[float, int]:
        """The model's score on its validation data, and the number of true labels there."""

    def rows(self, source: Source, layout: Layout, *, labelled: bool = False) -> Iterator[ScoredRow]:
        """Run the model on each row of a table. With `labelled`, also read the row's true outcome."""
