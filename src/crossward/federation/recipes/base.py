"""What the rounds need of a recipe. Sums are plain data with `notes` and, under `labels`, a count of each label."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from crossward.federation.protocol.resources import LocalResources
from crossward.federation.protocol.run_config import RunConfig
from crossward.metrics.confusion import ConfusionCounts
from crossward.models.folder import Arrays
from crossward.models.model import Trained
from crossward.models.profile import Profile

if TYPE_CHECKING:
    from crossward.encoding.training_loop import Learner

Data = dict[str, Any]


class Choice(StrEnum):
    SHARED = "shared"
    ADAPTED = "adapted"
    LOCAL_ONLY = "local-only"


@dataclass(frozen=True, slots=True)
class SiteResult:
    """All that the shared model is made from."""

    sums: Data
    weights: Arrays
    scorer: Arrays
    validation: Data


class RecipeBase:
    def __init__(self, plan: RunConfig, equipment: LocalResources) -> None:
        self.plan, self.equipment = plan, equipment
        self.settings, self.cues = plan.settings(equipment.settings), equipment.cues(plan)
        self.facts = equipment.facts(plan)


class ServerRecipe(RecipeBase, ABC):
    """It sees no note. The coordinator runs it, and so does each site to make its copy of the shared model."""

    scorer_rounds = 0

    def add_sums(self, one: Data, other: Data) -> Data:
        labels: Counter[str] = Counter(one["labels"]) + Counter(other["labels"])
        return {"notes": one["notes"] + other["notes"], "labels": dict(sorted(labels.items()))}

    def add_validations(self, one: Data, other: Data) -> Data:
        return (Profile.from_data(one) + Profile.from_data(other)).to_data()

    @abstractmethod
    def first_weights(self, sums: Data) -> Arrays:
        """Empty without an encoder."""

    def has_a_row_for_each_label(self, weight: str) -> bool:
        return False

    def blank_scorer(self) -> Arrays:
        """The shapes of the weights that are fitted after the encoder's rounds, if there are any."""
        return {}

    @abstractmethod
    def score(self, validation: Data, pooled: Data) -> float:
        """The shared model's F1 on one site's validation data, given all the sites'."""

    @abstractmethod
    def model(self, result: SiteResult) -> Trained: ...


class ClientRecipe(RecipeBase, ABC):
    """One site's data. Only what `count`, the learner, `prepare`, `fit_scorer` and `validate` give may leave it."""

    groups: NDArray[np.intp]
    """A number for the patient of each row of validation tallies."""

    def __init__(
        self, plan: RunConfig, equipment: LocalResources, examples: Sequence[Any], validation: Sequence[Any]
    ) -> None:
        super().__init__(plan, equipment)

    @abstractmethod
    def count(self) -> Data: ...

    @abstractmethod
    def learner(self, sums: Data, counted: bool) -> "Learner | None":
        """`counted` says whether this site's own counts are in the sums."""

    def prepare(self, sums: Data, counted: bool, learner: "Learner | None") -> Arrays:
        """Get ready to validate the learner's weights as they now are, and give this site's first scorer."""
        return {}

    def fit_scorer(self, scorer: Arrays, seed: int) -> Arrays:
        return scorer

    @abstractmethod
    def validate(self, sums: Data, learner: "Learner | None", scorer: Arrays) -> Data: ...

    @abstractmethod
    def choices(
        self, result: SiteResult, counted: bool, learner: "Learner | None", shared: Trained
    ) -> Iterator[tuple[Choice, Trained, ConfusionCounts]]:
        """The shared model, then the adapted and the local-only one. Each may reuse the encoder of the one before."""

    def adapt(self, learner: "Learner | None") -> None:
        """One more epoch from the shared weights, as the last of two, so that the learning rate falls away."""
        if learner:
            from crossward.encoding.training_loop import Loop

            Loop(learner, 2).run(1, self.plan.seed)
