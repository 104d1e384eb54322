"""Classifying given disease mentions as Yes, No or Maybe, with the cues or with a trained model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crossward.assertion.cues.context import Cues
from crossward.assertion.labels import Assertion, Label, Reason
from crossward.assertion.mentions.instances import LABELS, Instance, MentionRow
from crossward.assertion.mentions.reader import MentionReader, kept_as
from crossward.assertion.model.model import AssertionModel
from crossward.models.folder import ModelFolder
from crossward.notes.columns import Layout
from crossward.notes.tables import Source
from crossward.progress import log

if TYPE_CHECKING:
    from pandas import DataFrame

PREDICTION_COLUMNS: dict[str, type] = {"predicted": str, "reason": str, "cue": str}
PROBABILITY_COLUMNS: dict[str, type] = {f"p_{label.lower()}": float for label in LABELS}

_DEFAULT_REASONS = {Label.YES: Reason.PRESENT, Label.NO: Reason.NEGATED, Label.MAYBE: Reason.UNCERTAIN}
_BATCH_SIZE = 256


@dataclass(frozen=True, slots=True)
class Prediction:
    """An assertion and, from a trained model, the probabilities of Yes, No and Maybe."""

    assertion: Assertion
    probabilities: tuple[float, ...] = ()

    def cells(self) -> dict[str, Any]:
        """Return the prediction as output columns."""
        assertion = self.assertion
        cells = {
            "predicted": assertion.label.value,
            "reason": assertion.reason.value,
            "cue": assertion.cue and assertion.cue.text,
        }
        return cells | dict(zip(PROBABILITY_COLUMNS, self.probabilities, strict=False))


class Classifier:
    """Predicts whether the patient has each mentioned disease: Yes, No or Maybe.

    Get one from `Classifier.load` or `Classifier.builtin`. It can be pickled, for example to send to a worker process.

    Args:
        model: A trained model. Without one, the cues alone decide.
        cues: The cues to use without a model. By default they follow the language of each text.
    """

    def __init__(self, model: AssertionModel | None = None, cues: Cues | None = None) -> None:
        self.model, self.cues = model, model.cues if model else cues or Cues.load()

    @staticmethod
    def builtin(cues: Sequence[str | Path] = ()) -> "Classifier":
        """Return a classifier that uses only the cue rules and needs no training.

        Args:
            cues: Built-in languages (`en`, `es`, `ru`) or cue files, each extending those before it. By default each
                text gets the cues of its own language.
        """
        return Classifier(cues=Cues.load(*cues))

    @staticmethod
    def load(path: str | Path | None = None, device: str | None = None) -> "Classifier":
        """Load a trained assertion model. Nothing is downloaded.

        Args:
            path: A model folder that `train` wrote. With None, the built-in cues are used.
            device: Where to run the encoder: `cpu`, `cuda` or `mps`. By default, a GPU if there is one.
        """
        return Classifier(None if path is None else AssertionModel.load(ModelFolder.open(Path(path)), device))

    @staticmethod
    def of(model: "Classifier | str | Path | None") -> "Classifier":
        """Return `model` if it is already a classifier, or else load it as `load` does."""
        return model if isinstance(model, Classifier) else Classifier.load(model)

    @property
    def columns(self) -> dict[str, type]:
        """The name and type of each column that `classify` adds."""
        return PREDICTION_COLUMNS | (PROBABILITY_COLUMNS if self.model else {})

    def classify(self, mentions: Source, *, layout: Layout | None = None) -> "DataFrame":
        """Classify each row of a table of mentions.

        Args:
            mentions: A path, a DataFrame or an iterable of mappings, with the columns `text` and `disease`. Optional
                `start` and `end` columns say which occurrence of the disease is meant.
            layout: Other column names, and which rows to read.

        Returns:
            The input rows with the columns `predicted`, `reason` and `cue` added. A trained model also adds `p_yes`,
                `p_no` and `p_maybe`. Rows of a DataFrame keep their index and their column types.
        """
        table = Classified(MentionReader(mentions, layout), self)
        rows = dict(table.numbered())
        frame = data_frame(rows.values(), table.columns)
        if isinstance(mentions, type(frame)):
            given = mentions.iloc[[number - 1 for number in rows]].rename(columns=str)
            frame.index = given.index
            frame[list(table.kept.values())] = given[list(table.kept)].rename(columns=table.kept)
        return frame

    def stream(self, mentions: Iterable[MentionRow]) -> Iterator[tuple[MentionRow, Instance, Prediction]]:
        """Yield (mention, instance, prediction) for each mention, in order, holding one batch at a time."""
        rest = iter(mentions)
        while chunk := list(islice(rest, _BATCH_SIZE)):
            instances = [mention.target(self.cues) for mention in chunk]
            yield from zip(chunk, instances, self.answers(instances), strict=True)

    def answers(self, instances: Sequence[Instance]) -> list[Prediction]:
        """Return a prediction for each instance.

        Where the model disagrees with the cues, the prediction has no cue and the default reason for its label.
        """
        if self.model is None or not instances:
            return [Prediction(instance.assertion) for instance in instances]
        predictions = []
        for instance, probabilities in zip(instances, self.model.probabilities(instances), strict=True):
            label, assertion = LABELS[probabilities.argmax()], instance.assertion
            assertion = assertion if assertion.label is label else Assertion(label, _DEFAULT_REASONS[label], None)
            predictions.append(Prediction(assertion, tuple(probabilities.round(8).tolist())))
        return predictions


class Classified:
    """A one-pass iterable over the rows of a table of mentions, with a classifier's predictions added.

    Predictions from an earlier run are replaced. Any other input column whose name the output needs is renamed with the
    prefix `given_`.

    Args:
        reader: The table of mentions.
        classifier: The classifier to apply.
        reserved: The names of further columns that the caller will add.

    Attributes:
        kept: The output name of each input column that is kept.
        columns: The name and type of each output column.
    """

    def __init__(self, reader: MentionReader, classifier: Classifier, reserved: Iterable[str] = ()) -> None:
        self.reader, self._classifier = reader, classifier
        given = reader.header.columns
        has_predictions = set(PREDICTION_COLUMNS) <= set(given)
        if has_predictions:
            log.info("%s already has predictions. The output replaces them.", reader.header.source)
        replaced = {*PREDICTION_COLUMNS, *PROBABILITY_COLUMNS, *reserved} if has_predictions else set()
        input_columns = [column for column in given if column not in replaced]
        self.kept = kept_as(input_columns, [*classifier.columns, *reserved], "given_")
        types = {name: int if column in reader.offset_columns else str for column, name in self.kept.items()}
        self.columns: dict[str, type] = types | classifier.columns

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (row for _, row in self.numbered())

    def numbered(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Yield each output row with the number of its input row, counted from 1."""
        for mention, _, prediction in self._classifier.stream(self.reader):
            yield mention.row, self.row(mention, prediction)
        self.reader.report()

    def row(self, mention: MentionRow, prediction: Prediction) -> dict[str, Any]:
        """Return the output row for one mention."""
        cells = mention.cells | dict(zip(self.reader.offset_columns, (mention.start, mention.end), strict=True))
        return {name: cells[column] for column, name in self.kept.items()} | prediction.cells()


def data_frame(rows: Iterable[Mapping[str, Any]], columns: Iterable[str]) -> "DataFrame":
    """Return rows as a pandas DataFrame with these columns."""
    from pandas import DataFrame

    return DataFrame(list(rows), columns=list(columns))
