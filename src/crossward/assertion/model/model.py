"""A trained assertion model, and how it is saved and loaded."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from crossward.assertion.cues.context import Cues
from crossward.assertion.labels import Label
from crossward.assertion.mentions.instances import LABELS, Instance
from crossward.assertion.model.cue_regression import CueScorer, class_mask
from crossward.errors import CrosswardError
from crossward.models.folder import Arrays, ModelFolder
from crossward.models.settings import Recipe, Settings

if TYPE_CHECKING:
    from crossward.encoding.encoder import Encoder


class InstanceScorer(Protocol):
    """The part of a model that computes logits: a `CueScorer` or a `Network`."""

    def logits(self, instances: Sequence[Instance]) -> NDArray[np.float32]: ...

    def save(self, folder: ModelFolder) -> None: ...


@dataclass(frozen=True, slots=True)
class AssertionModel:
    """A trained assertion model.

    Attributes:
        scorer: Computes the logits.
        cues: The cues that it was trained with.
        classes: The labels seen in training. Any other has a probability of zero.
        temperature: What the logits are divided by, to calibrate the probabilities.
    """

    kind: ClassVar[str] = "assertion/default"

    scorer: InstanceScorer
    cues: Cues
    classes: tuple[Label, ...] = LABELS
    temperature: float = 1.0

    @staticmethod
    def load(folder: ModelFolder, device: str | None = None) -> "AssertionModel":
        """Load the model of either recipe from a folder, with any encoder on `device`."""
        paper = folder.manifest["kind"] == PaperModel.kind
        if not paper and folder.manifest["kind"] != AssertionModel.kind:
            raise CrosswardError(
                f"{folder.path} is a coder, not an assertion model.\n"
                "Use it with `code`, or train a model with --task assertion."
            )
        scorer: InstanceScorer
        if folder.has("encoder"):
            from crossward.assertion.model.network import Network

            scorer = Network.load(folder, device, paper=paper)
        else:
            scorer = CueScorer.load(folder)
        metadata = folder.json("head")
        rest = Cues.from_data(metadata["cues"]), tuple(map(Label, metadata["classes"])), metadata["temperature"]
        return (PaperModel if paper else AssertionModel)(scorer, *rest)

    def save(self, folder: ModelFolder) -> None:
        """Write the model to a folder."""
        self.scorer.save(folder)
        metadata = {"classes": self.classes, "temperature": self.temperature, "cues": self.cues.to_data()}
        folder.write_json("head", metadata)

    def logits(self, instances: Sequence[Instance]) -> NDArray[np.float64]:
        """Return uncalibrated logits of shape (instances, labels), in the order of `LABELS`."""
        return self.scorer.logits(instances).astype(np.float64) + class_mask(self.classes)

    def probabilities(self, instances: Sequence[Instance]) -> NDArray[np.float64]:
        """Return calibrated probabilities of shape (instances, labels)."""
        logits = self.logits(instances) / self.temperature
        return np.asarray(np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)))


class PaperModel(AssertionModel):
    """The generalization paper's model. Cues do not affect its probabilities, and only supply a reason."""

    kind: ClassVar[str] = "assertion/paper"


def model_from(
    weights: Arrays,
    encoder: "Encoder | None",
    cues: Cues,
    settings: Settings,
    classes: Collection[Label] = LABELS,
    temperature: float = 1.0,
) -> AssertionModel:
    """Build a model from trained weights.

    Args:
        weights: A learner's weights or, without an encoder, the result of `fit_cue_weights`.
        encoder: The encoder, or None. Fine-tuned weights are written into it, so of several models built on one encoder
            only the last is usable.
        cues: The cues that the weights were trained with.
        settings: The training settings, which give the recipe.
        classes: The labels that the model may predict.
        temperature: The calibration temperature.
    """
    paper = settings.recipe == Recipe.PAPER
    scorer: InstanceScorer = CueScorer(weights)
    if encoder is not None:
        from crossward.assertion.model.network import Network

        if any(name.startswith("encoder.") for name in weights):
            encoder.unfreeze()
        scorer = Network(encoder, paper=paper).with_weights(weights)
    ordered = tuple(label for label in LABELS if label in classes)
    return (PaperModel if paper else AssertionModel)(scorer, cues, ordered, temperature)
