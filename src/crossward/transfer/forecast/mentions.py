"""The confusion counts to expect of a mention, given an assertion model's probabilities."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from crossward.assertion.classifier import Classified, Classifier
from crossward.assertion.mentions.instances import LABELS
from crossward.assertion.mentions.reader import MentionReader
from crossward.assertion.model.model import AssertionModel
from crossward.models.folder import ModelFolder
from crossward.models.profile import Profile
from crossward.notes.columns import Layout
from crossward.notes.tables import Source
from crossward.tasks.datasets.labelled_mentions import classify_rows
from crossward.transfer.forecast.estimates import Array, ExpectedCounts
from crossward.transfer.forecast.predictor import ScoredRow


class MentionPredictor:
    """The `CountPredictor` for an assertion model."""

    noun = "mention"
    non_candidate_share, candidates_per_label = 0.0, float("inf")
    new_site_loss: float | None = None

    def __init__(self, folder: ModelFolder, device: str | None) -> None:
        self._model, self._manifest = AssertionModel.load(folder, device), folder.manifest
        self.profile = Profile.from_data(folder.json("profile"))
        self.classes: tuple[str, ...] = tuple(label.value for label in LABELS)
        self._calibrations = [self.profile.validation[name].calibration() for name in self.classes]
        self._known = np.array([label in self._model.classes for label in LABELS])

    @property
    def validation(self) -> tuple[float, int]:
        return self._manifest["validation_macro_f1"], self._manifest["validation_mentions"]

    def rows(self, source: Source, layout: Layout, *, labelled: bool = False) -> Iterator[ScoredRow]:
        reader, classifier = MentionReader(source, layout, labelled=labelled), Classifier(self._model)
        table, label_column = Classified(reader, classifier), reader.label_column or "label"
        for number, mention, _, prediction in classify_rows(reader, classifier):
            predicted, probabilities = (
                np.eye(len(LABELS))[np.argmax(prediction.probabilities)],
                self._calibrated(prediction.probabilities),
            )
            outcome = _outcome(predicted, probabilities)
            expected = ExpectedCounts(predicted, outcome, np.diag(outcome) - np.outer(outcome, outcome))
            true = _outcome(predicted, np.eye(len(LABELS))[LABELS.index(mention.label)]) if mention.label else None
            cells = table.row(mention, prediction)
            cells.setdefault(label_column, "")
            labels = Counter(dict(zip(self.classes, probabilities, strict=True)))
            yield ScoredRow(mention.text, cells, expected, labels, true, number=number)
        reader.report()

    def _calibrated(self, probabilities: tuple[float, ...]) -> Array:
        """Calibrate each class against the rest, since one shared temperature leaves a rare class biased."""
        logits = np.log(np.maximum(probabilities, 1e-9)) * self._model.temperature
        log_odds = [logit - np.logaddexp.reduce(np.delete(logits, index)) for index, logit in enumerate(logits)]
        calibrated = np.array([calibrate(logit) for calibrate, logit in zip(self._calibrations, log_odds, strict=True)])
        return np.asarray(calibrated * self._known / (calibrated @ self._known))


def _outcome(predicted: Array, true: Array) -> Array:
    return np.concatenate([true * predicted, true * (1 - predicted)])
