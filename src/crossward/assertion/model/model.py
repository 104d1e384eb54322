"""A trained assertion model, and its folder."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from crossward.assertion.cues.context import Cues
from crossward.assertion.labels import Label
from crossward.assertion.mentions.instances import LABELS, Instance
from crossward.assertion.model.cue_regression import CueScorer, barred
from crossward.errors import CrosswardError
from crossward.models.folder import Arrays, ModelFolder
from crossward.models.settings import Recipe, Settings

if TYPE_CHECKING:
    from crossward.encoding.encoder import Encoder


class InstanceScorer(Protocol):
    def logits(self, targets: Sequence[Instance]) -> NDArray[np.float32]: ...

    def save(self, folder: ModelFolder) -> None: ...


@dataclass(frozen=True, slots=True)
class AssertionModel:
    kind: ClassVar[str] = "assertion/default"

    scorer: InstanceScorer
    cues: Cues
    classes: tuple[Label, ...] = LABELS
    """Those that it was trained on. It gives no other any probability."""
    temperature: float = 1.0

    @staticmethod
    def load(folder: ModelFolder, device: str | None = None) -> "AssertionModel":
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
        about = folder.json("head")
        rest = Cues.from_data(about["cues"]), tuple(map(Label, about["classes"])), about["temperature"]
        return (PaperModel if paper else AssertionModel)(scorer, *rest)

    def save(self, folder: ModelFolder) -> None:
        self.scorer.save(folder)
        about = {"classes": self.classes, "temperature": self.temperature, "cues": self.cues.to_data()}
        folder.write_json("head", about)

    def logits(self, targets: Sequence[Instance]) -> NDArray[np.float64]:
        """Before calibration, in the order of `LABELS`."""
        return self.scorer.logits(targets).astype(np.float64) + barred(self.classes)

    def probabilities(self, targets: Sequence[Instance]) -> NDArray[np.float64]:
        logits = self.logits(targets) / self.temperature
        return np.asarray(np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)))


class PaperModel(AssertionModel):
    """Its cues give a reason where they agree with it, and change no probability."""

    kind: ClassVar[str] = "assertion/paper"


def model_from(
    weights: Arrays,
    encoder: "Encoder | None",
    cues: Cues,
    settings: Settings,
    classes: Collection[Label] = LABELS,
    temperature: float = 1.0,
) -> AssertionModel:
    """The model with a learner's weights or, without an encoder, with those of `fit_cue_weights`.

    Tuned weights are written into `encoder`, so of several models made from one encoder only the last is usable.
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
