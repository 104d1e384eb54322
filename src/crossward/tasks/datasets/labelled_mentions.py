"""Labelled mentions: reading them, and running a classifier on them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import tee
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossward.assertion.classifier import Classifier, Prediction
from crossward.assertion.mentions.instances import LABELS, Instance, MentionRow
from crossward.assertion.mentions.reader import MentionReader
from crossward.assertion.training.stages import related, truth_of
from crossward.errors import CrosswardError
from crossward.metrics.confusion import ConfusionCounts
from crossward.models.settings import Task
from crossward.notes.cleaning import clean
from crossward.notes.columns import Layout
from crossward.notes.reading import left_out_lines
from crossward.notes.tables import Source
from crossward.progress import counted, log
from crossward.tasks.datasets.base import Dataset


def read_labelled(reader: MentionReader, validation: Sequence[MentionRow] = ()) -> list[MentionRow]:
    """Return the reader's mentions, except those also in `validation`, and log what was read."""
    held_out = {(mention.text, mention.start, mention.end) for mention in validation}
    mentions = []
    for mention in reader:
        if (mention.text, mention.start, mention.end) in held_out:
            reader.left_out["also in the validation file"] += 1
        else:
            mentions.append(mention)
    if not mentions:
        reasons = "".join(f" {line}" for line in left_out_lines(reader.left_out, "row"))
        raise CrosswardError(
            f"{reader.header.source} has no labelled mention to use.{reasons}\nGive rows labelled Yes, No or Maybe."
        )
    labels = Counter(mention.label for mention in mentions)
    classes = ", ".join(f"{labels[label]:,} {label}" for label in LABELS)
    log.info("Read %s: %s.", counted(len(mentions), "mention"), classes)
    reader.report()
    return mentions


def refuse_coding_options(**options: object) -> None:
    """Raise an error if any of these options, which apply only to coded notes, has a value."""
    if given := [name for name, value in options.items() if value is not None]:
        raise CrosswardError(f"--{given[0].replace('_', '-')} is for coded notes, not for mentions. Leave it out.")


class LabelledMentions:
    """An open table of labelled mentions, which can be read once."""

    def __init__(self, data: Source, layout: Layout | None) -> None:
        self.reader = MentionReader(data, layout, labelled=True)
        self.header, self.text_columns = self.reader.header, [self.reader.text_column]

    def read(self, validation: Sequence[MentionRow] = (), *, training: bool = True) -> list[MentionRow]:
        return read_labelled(self.reader, validation)


@dataclass(frozen=True)
class MentionDataset(Dataset[MentionRow]):
    """The assertion task's examples: mentions of diseases, each labelled Yes, No or Maybe."""

    layout: Layout | None = None
    task, noun, text_noun, system = Task.ASSERTION, "mention", "sentence", None

    def open(self, data: Source) -> LabelledMentions:
        return LabelledMentions(data, self.layout)

    def cells(self, example: MentionRow) -> Mapping[str, str]:
        return example.cells

    def labels(self, example: MentionRow) -> tuple[str, ...]:
        return (str(example.label),)

    def diagnoses(self, example: MentionRow) -> tuple[str, ...]:
        return (" ".join(clean(example.text[example.start : example.end]).text.split()).casefold(),)

    def training_row(self, example: MentionRow) -> dict[str, Any]:
        text, start, end = example.text, example.start, example.end
        row = {"text": text, "disease": text[start:end], "start": start, "end": end, "section": example.section}
        return row | {"label": str(example.label), "patient": example.source}

    def content(self, example: MentionRow) -> list[Any]:
        return [example.text, example.start, example.end, example.section, example.label, example.source]

    def groups(self, examples: Sequence[MentionRow]) -> NDArray[np.intp]:
        return related(examples)

    def label_counts(self, examples: Sequence[MentionRow]) -> Counter[str]:
        return Counter(str(mention.label) for mention in examples)

    def confusion_counts(self, model: Path, examples: Sequence[MentionRow], device: str | None) -> ConfusionCounts:
        classified = Classifier.load(model, device).stream(examples)
        predicted = [LABELS.index(prediction.assertion.label) for _, _, prediction in classified]
        return ConfusionCounts.of_classes(predicted, truth_of(examples), len(LABELS))


def classify_rows(
    reader: MentionReader, classifier: Classifier
) -> Iterator[tuple[int, MentionRow, Instance, Prediction]]:
    """Yield what `Classifier.stream` does for each mention, after the number of the mention's row in its table."""
    # Every row before a mention was either yielded or counted as left out.
    numbers, mentions = tee((count + reader.left_out.total(), mention) for count, mention in enumerate(reader, 1))
    for (number, _), classified in zip(numbers, classifier.stream(mention for _, mention in mentions), strict=True):
        yield number, *classified
