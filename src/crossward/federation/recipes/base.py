"""The interface between the round loop and a recipe.

Throughout, `sums` is the sites' counts added together, as JSON data: `notes` is the number of training rows, `labels`
has the count of each label, and a recipe may add more keys. `weights` are the network's, trained in the rounds. The
`scorer` is a small model that is fitted after them. `totals` are what a secure sum adds up, in the form that
`Contribution.totals` describes.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crossward.federation.protocol.resources import LocalResources
from crossward.federation.protocol.run_config import RunConfig
from crossward.metrics.confusion import ConfusionCounts
from crossward.models.folder import Arrays
from crossward.models.model import Trained
from crossward.models.settings import NO_ENCODER, Averaging

if TYPE_CHECKING:
    from crossward.encoding.training_loop import Learner

Data = dict[str, Any]


class Choice(StrEnum):
    """The three models that a site ends up with and selects among."""

    SHARED = "shared"
    ADAPTED = "adapted"
    LOCAL_ONLY = "local-only"


@dataclass(frozen=True, slots=True)
class SiteResult:
    """The final state of a run, which every site receives and builds the shared model from.

    Attributes:
        sites: The names of the sites that were summed.
        sums: The sites' summed counts.
        weights: The averaged network weights. Empty without an encoder.
        scorer: The averaged scorer weights. Empty if the recipe has no scorer.
        validation: The sites' summed validation totals.
    """

    sites: list[str]
    sums: Data
    weights: Arrays
    scorer: Arrays
    validation: Data


class RecipeBase:
    """The configuration, settings, cues and manifest entries that both sides of a recipe use."""

    def __init__(self, config: RunConfig, resources: LocalResources) -> None:
        self.plan, self.equipment = config, resources
        self.settings, self.cues = config.settings(resources.settings), resources.cues(config)
        self.facts = resources.metadata(config)

    def has_a_row_for_each_label(self, weight: str) -> bool:
        """Whether the array named `weight` has one row for each label, in sorted order."""
        return False

    def carried_over(self, weights: Arrays, labels: list[str], fresh: Arrays, fresh_labels: list[str]) -> Arrays:
        """The `weights` of `labels`, rearranged for `fresh_labels`. A new label keeps its rows of `fresh`."""
        _, old_rows, new_rows = np.intersect1d(labels, fresh_labels, return_indices=True)
        for name in filter(self.has_a_row_for_each_label, fresh):
            fresh[name][new_rows] = weights[name][old_rows]
        return {name: (fresh if self.has_a_row_for_each_label(name) else weights)[name] for name in fresh}


class ServerRecipe(RecipeBase, ABC):
    """The server side of a recipe, which works on sums and weights and never sees a note.

    Each site also runs it once, to build its copy of the shared model.
    """

    scorer_rounds = 0

    def sums(self, totals: Data) -> Data:
        """The sums, from the summed results of `ClientRecipe.count`."""
        return totals

    @abstractmethod
    def first_weights(self, sums: Data) -> Arrays:
        """The network's weights before the first round. Empty without an encoder."""

    def blank_scorer(self) -> Arrays:
        """Arrays with the names and shapes of the scorer's weights. Empty if the recipe has no scorer."""
        return {}

    @abstractmethod
    def score(self, validation: Data) -> float:
        """The shared model's F1, from the summed results of `ClientRecipe.validate`."""

    @abstractmethod
    def model(self, result: SiteResult) -> Trained:
        """The calibrated shared model."""


class ClientRecipe(RecipeBase, ABC):
    """The client side of a recipe, which works on one site's data.

    Only the learner's weights and loss, and the results of `patients_by_code`, `count`, `prepare`, `fit_scorer` and
    `validate`, may leave the site, and only in a secure sum. The `counted` arguments say whether this site's counts are
    included in `sums`.
    """

    rows: int
    """The number of training rows."""
    label_counts: Counter[str]
    """The number of training rows with each label."""
    groups: NDArray[np.intp]
    """The patient number of each validation row, for the bootstrap."""

    def __init__(
        self, config: RunConfig, resources: LocalResources, examples: Sequence[Any], validation: Sequence[Any]
    ) -> None:
        super().__init__(config, resources)

    def patients_by_code(self) -> Counter[str]:
        """How many patients of the training rows have each code. Empty if the labels are not codes."""
        return Counter()

    @abstractmethod
    def count(self, codes: Collection[str]) -> Data:
        """This site's totals for the sums. A coder counts only the `codes` that may be shared."""

    def share(self, sums: Data, weight: str = "") -> ArrayLike:
        """This site's weight in the average of an array: its share of the rows, or of each label's for by-code rows."""
        if self.plan.averaging == Averaging.BY_CODE and self.has_a_row_for_each_label(weight):
            counts = [(self.label_counts[label], total) for label, total in sorted(sums["labels"].items())]
            return [count / max(total, count, 1) for count, total in counts]
        return self.rows / max(int(sums["notes"]), self.rows)

    @abstractmethod
    def learner(self, sums: Data, counted: bool) -> "Learner | None":
        """A learner for this site's data over all the sites' labels, or None without an encoder."""

    def prepare(self, sums: Data, counted: bool, learner: "Learner | None") -> Arrays:
        """Score the held-out rows with the learner's current weights, and return this site's initial scorer."""
        return {}

    def fit_scorer(self, scorer: Arrays, seed: int) -> Arrays:
        """The scorer's weights after one more round of fitting on this site's data."""
        return scorer

    @abstractmethod
    def validate(self, sums: Data, learner: "Learner | None", scorer: Arrays) -> Data:
        """The shared model's validation statistics at this site, as totals."""

    @abstractmethod
    def choices(
        self, result: SiteResult, counted: bool, learner: "Learner | None", shared: Trained
    ) -> Iterator[tuple[Choice, Trained, ConfusionCounts]]:
        """Yield the shared, adapted and local-only models, each with its confusion counts on the validation rows.

        A model may reuse the encoder of the one before it, so save each before asking for the next.
        """

    def adapt(self, learner: "Learner | None", epochs: int = 1) -> None:
        """Personalize the learner with local epochs. Their schedule skips a first epoch, which holds the warm-up."""
        if learner:
            from crossward.encoding.training_loop import Loop

            loop = Loop(learner, 1 + epochs)
            for epoch in range(epochs):
                loop.run(1 + epoch, self.plan.seed + epoch)


def federated_metadata(config: RunConfig, state: Data) -> Data:
    """The manifest entries that describe a federated run, from its `sums` and its list of `sites`."""
    size = {"sites": len(state["sites"]), "notes": state["sums"]["notes"]}
    rounds = {"rounds": config.rounds, "epochs_a_round": config.epochs, "averaging": config.averaging}
    return size if config.encoder == NO_ENCODER else size | rounds
