"""Yes, No or Maybe for given mentions, from the cues or from a trained model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crossward.assertion.cues.context import Cues
from crossward.assertion.cues.language import cues_for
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

ANSWER_COLUMNS: dict[str, type] = {"predicted": str, "reason": str, "cue": str}
PROBABILITY_COLUMNS: dict[str, type] = {f"p_{label.lower()}": float for label in LABELS}

_PLAIN_REASONS = {Label.YES: Reason.PRESENT, Label.NO: Reason.NEGATED, Label.MAYBE: Reason.UNCERTAIN}
_MENTIONS_AT_ONCE = 256
_FEWEST_TO_TELL_LANGUAGE = 20


@dataclass(frozen=True, slots=True)
class Prediction:
    """An assertion and, from a trained model, the probability of each of `LABELS`."""

    assertion: Assertion
    probabilities: tuple[float, ...] = ()

    def cells(self) -> dict[str, Any]:
        said = self.assertion
        cells = {"predicted": said.label.value, "reason": said.reason.value, "cue": said.cue and said.cue.text}
        return cells | dict(zip(PROBABILITY_COLUMNS, self.probabilities, strict=False))


class Classifier:
    """Says whether the patient has each mentioned disease."""

    def __init__(self, model: AssertionModel | None = None, cues: Cues | None = None) -> None:
        self.model, self.cues = model, model.cues if model else cues

    @staticmethod
    def builtin(cues: Sequence[str | Path] = ()) -> "Classifier":
        """The cues alone. Unless some are named, a table gets those of its language, and a short one English."""
        return Classifier(cues=Cues.load(*cues) if cues else None)

    @staticmethod
    def load(path: str | Path | None = None, device: str | None = None) -> "Classifier":
        """The model that `train` wrote at `path`, or without one the cues. Nothing is downloaded."""
        return Classifier(None if path is None else AssertionModel.load(ModelFolder.open(Path(path)), device))

    @staticmethod
    def of(model: "Classifier | str | Path | None") -> "Classifier":
        return model if isinstance(model, Classifier) else Classifier.load(model)

    @property
    def columns(self) -> dict[str, type]:
        """Those that it adds to a table."""
        return ANSWER_COLUMNS | (PROBABILITY_COLUMNS if self.model else {})

    def classify(self, mentions: Source, *, layout: Layout | None = None) -> "DataFrame":
        """The rows of a table with `text` and `disease`, each with its `predicted` label, `reason` and `cue`.

        A trained model adds `p_yes`, `p_no` and `p_maybe`.
        """
        table = Classified(MentionReader(mentions, layout), self)
        frame = data_frame(table, table.columns)
        if isinstance(mentions, type(frame)) and len(mentions) == len(frame):  # Its index and types are kept.
            frame.index, given = mentions.index, mentions.rename(columns=str)
            frame[list(table.kept.values())] = given[list(table.kept)].rename(columns=table.kept)
        return frame

    def stream(self, mentions: Iterable[MentionRow]) -> Iterator[tuple[MentionRow, Instance, Prediction]]:
        """In order, and a few at a time."""
        cues, rest = self.cues, iter(mentions)
        while chunk := list(islice(rest, _MENTIONS_AT_ONCE)):
            cues = cues or _cues_of_language([mention.text for mention in chunk])
            targets = [mention.target(cues) for mention in chunk]
            yield from zip(chunk, targets, self.answers(targets), strict=True)

    def answers(self, targets: Sequence[Instance]) -> list[Prediction]:
        """Where a model overrules the cues, it names no cue and gives its label's plainest reason."""
        if self.model is None or not targets:
            return [Prediction(target.assertion) for target in targets]
        answers = []
        for target, chances in zip(targets, self.model.probabilities(targets), strict=True):
            label, said = LABELS[chances.argmax()], target.assertion
            said = said if said.label is label else Assertion(label, _PLAIN_REASONS[label], None)
            answers.append(Prediction(said, tuple(chances.round(8).tolist())))
        return answers


class Classified:
    """The rows of a table of mentions with a classifier's answers, which can be read once.

    The answers of an earlier run are replaced. Any other column with an answer's name is kept under a new one.
    """

    def __init__(self, reader: MentionReader, classifier: Classifier, reserved: Iterable[str] = ()) -> None:
        self.reader, self._classifier = reader, classifier
        given = reader.header.columns
        answered = set(ANSWER_COLUMNS) <= set(given)
        if answered:
            log.info("%s already has answers. The output has new ones in their place.", reader.header.source)
        own = [each for each in given if not (answered and each in {*ANSWER_COLUMNS, *PROBABILITY_COLUMNS, *reserved})]
        self.kept = kept_as(own, [*classifier.columns, *reserved], "given_")
        types = {name: int if column in reader.offset_columns else str for column, name in self.kept.items()}
        self.columns: dict[str, type] = types | classifier.columns

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for mention, _, answer in self._classifier.stream(self.reader):
            yield self.row(mention, answer)
        self.reader.report()

    def row(self, mention: MentionRow, answer: Prediction) -> dict[str, Any]:
        cells = mention.cells | dict(zip(self.reader.offset_columns, (mention.start, mention.end), strict=True))
        return {name: cells[column] for column, name in self.kept.items()} | answer.cells()


def data_frame(rows: Iterable[Mapping[str, Any]], columns: Iterable[str]) -> "DataFrame":
    from pandas import DataFrame

    return DataFrame(list(rows), columns=list(columns))


def _cues_of_language(texts: Sequence[str]) -> Cues:
    cues, (language,) = cues_for(texts if len(texts) >= _FEWEST_TO_TELL_LANGUAGE else [])
    if language != "en":
        log.info("Using the cues of the texts' language, %s. Name others with --cues.", language)
    return cues
