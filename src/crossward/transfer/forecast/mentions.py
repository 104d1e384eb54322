"""The confusion counts to expect of a mention, given an assertion model's probabilities."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from crossward.assertion.classifier import Classified, Classifier
from crossward.assertion.mentions.instances import LABELS
from crossward.assertion.mentions.reader import MentionReader
from crossward.assertion.model.model import AssertionModel
from crossward.models.folder import ModelFolder
from crossward.notes.columns import Layout
from crossward.notes.tables import Source
from crossward.tasks.datasets.labelled_mentions import classify_rows
from crossward.transfer.forecast.estimates import Array, ExpectedCounts
from crossward.transfer.forecast.predictor import ScoredRow, TrainedPredictor


class MentionPredictor(TrainedPredictor):
    """The predictor for an assertion model."""

    noun = "mention"
    classes = tuple(label.value for label in LABELS)

    def __init__(self, folder: ModelFolder, device: str | None) -> None:
        super().__init__(folder, device)
        self._model = AssertionModel.load(folder, device)
        self.trained_classes = {name: index for index, name in enumerate(self.classes) if self.profile.labels[name]}
        self.validation_score = folder.manifest["validation_macro_f1"]
        self.validation_labels = folder.manifest["validation_mentions"]
        self._calibrations = [self.profile.validation[name].calibration() for name in self.classes]
        self._known = np.array([label in self._model.classes for label in LABELS])

    def rows(self, source: Source, layout: Layout, *, labelled: bool = False) -> Iterator[ScoredRow]:
        reader, classifier = MentionReader(source, layout, labelled=labelled), Classifier(self._model)
        table, label_column = Classified(reader, classifier), reader.label_column or "label"
        for number, mention, instance, prediction in classify_rows(reader, classifier):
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
            cue_label = instance.assertion.label.value
            yield ScoredRow(mention.text, cells, expected, labels, true, number=number, cue_label=cue_label)
        reader.report()

    def _calibrated(self, probabilities: tuple[float, ...]) -> Array:
        """Calibrate each class against the rest, since one shared temperature leaves a rare class biased."""
        logits = np.log(np.maximum(probabilities, 1e-9)) * self._model.temperature
        log_odds = [logit - np.logaddexp.reduce(np.delete(logits, index)) for index, logit in enumerate(logits)]
        calibrated = np.array([calibrate(logit) for calibrate, logit in zip(self._calibrations, log_odds, strict=True)])
        return np.asarray(calibrated * self._known / (calibrated @ self._known))


def _outcome(predicted: Array, true: Array) -> Array:
    return np.concatenate([true * predicted, true * (1 - predicted)])
