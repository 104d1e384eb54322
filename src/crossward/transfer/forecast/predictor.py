"""The interface between a forecast and a model of either task."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from crossward.icd.system import CodeSystem
from crossward.models.folder import ModelFolder
from crossward.models.profile import Profile
from crossward.notes.columns import Layout
from crossward.notes.tables import Source
from crossward.transfer.forecast.estimates import Array, ExpectedCounts
from crossward.transfer.forecast.shift import DistanceEstimate, estimate_distance, pretrained_embeddings

REVIEWED = "reviewed_at"
"""A column that only the export of a review has."""
OVERDISPERSION = 2.0
"""False negatives cluster in notes: their variance is about this many times their mean."""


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
    codes: Sequence[tuple[str, float, bool]] = ()
    """A note's likely codes, each with its probability and whether it is assigned."""
    cue_label: str = ""
    """The label that the cues alone give a mention."""


class CountPredictor(ABC):
    """A model, which predicts the confusion counts of unlabelled rows."""

    noun: str
    classes: tuple[str, ...]
    system: CodeSystem | None = None
    """A coder's code system."""

    @abstractmethod
    def rows(self, source: Source, layout: Layout, *, labelled: bool = False) -> Iterator[ScoredRow]:
        """Run the model on each row of a table. With `labelled`, also read the row's true outcome."""


class TrainedPredictor(CountPredictor):
    """A trained model, with the profile of its training data and of its validation."""

    trained_classes: dict[str, int]
    """The index in `classes` of each class that training had."""
    validation_score: float
    validation_labels: int
    """The number of true labels in the validation data."""
    non_candidate_share = 0.0
    """The share of its false negatives that are not even among its candidates."""
    new_site_loss: float | None = None
    """The share of its true positives that an unseen site would code differently, if known."""
    candidates_per_label: float | None = None
    """The codes scored for each true code in validation. None for a model that scores every label."""
    keeps_builtin_rulings = False
    """Whether it overrules its own probabilities with the built-in coder's rulings, which leaves them uncalibrated."""

    def __init__(self, folder: ModelFolder, device: str | None) -> None:
        self.profile, self._folder, self._device = Profile.from_data(folder.json("profile")), folder, device

    def distance(self, texts: Sequence[str]) -> DistanceEstimate | None:
        """Return the estimated distance of texts from the training data, or None without an encoder."""
        if not self.profile.embeddings.count:
            return None
        return estimate_distance(pretrained_embeddings(self._folder, texts, self._device), self.profile.embeddings)

    def phrase_distance(self, texts: Sequence[str]) -> float | None:
        """Return how much the frequencies of the model's phrases differ in cleaned texts, or None if it has none."""
        return None
