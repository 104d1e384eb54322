"""What an assertion model's probabilities let one expect of a mention."""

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
from crossward.transfer.forecast.estimates import Array, Expected
from crossward.transfer.forecast.rows import Row


class MentionRows:
    noun = "mention"
    hidden_share, candidates_a_label = 0.0, float("inf")
    lost_elsewhere: float | None = None

    def __init__(self, folder: ModelFolder, device: str | None) -> None:
        self._model, self._manifest = AssertionModel.load(folder, device), folder.manifest
        self.profile = Profile.from_data(folder.json("profile"))
        self.classes: tuple[str, ...] = tuple(label.value for label in LABELS)
        self._calibrations = [self.profile.validation[name].calibration() for name in self.classes]
        self._known = np.array([label in self._model.classes for label in LABELS])

    @property
    def validated(self) -> tuple[float, int]:
        return self._manifest["validation_macro_f1"], self._manifest["validation_mentions"]

    def rows(self, source: Source, layout: Layout, *, labelled: bool = False) -> Iterator[Row]:
        reader, classifier = MentionReader(source, layout, labelled=labelled), Classifier(self._model)
        table, label_column = Classified(reader, classifier), reader.label_column or "label"
        for mention, _, answer in classifier.stream(reader):
            given, chances = np.eye(len(LABELS))[np.argmax(answer.probabilities)], self._chances(answer.probabilities)
            outcome = _outcome(given, chances)
            expected = Expected(given, outcome, np.diag(outcome) - np.outer(outcome, outcome))
            true = _outcome(given, np.eye(len(LABELS))[LABELS.index(mention.label)]) if mention.label else None
            cells = table.row(mention, answer)
            cells.setdefault(label_column, "")
            yield Row(mention.text, cells, expected, Counter(dict(zip(self.classes, chances, strict=True))), true)
        reader.report()

    def _chances(self, probabilities: tuple[float, ...]) -> Array:
        """Each class calibrated against the rest, since one temperature leaves a rare class over- or under-called."""
        logits = np.log(np.maximum(probabilities, 1e-9)) * self._model.temperature
        odds = [each - np.logaddexp.reduce(np.delete(logits, place)) for place, each in enumerate(logits)]
        chances = np.array([calibrate(each) for calibrate, each in zip(self._calibrations, odds, strict=True)])
        return np.asarray(chances * self._known / (chances @ self._known))


def _outcome(given: Array, true: Array) -> Array:
    return np.concatenate([true * given, true * (1 - given)])
