"""`evaluate`: works out the task from the model or the table, and scores the model."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from crossward.assertion.classifier import Classifier
from crossward.assertion.mentions.reader import DISEASE, LABEL
from crossward.coding.coder import Coder
from crossward.coding.results import CareSetting
from crossward.models.folder import ModelFolder
from crossward.models.settings import Task
from crossward.notes.columns import Header, Layout
from crossward.notes.reading import NoteReader
from crossward.notes.tables import Source
from crossward.progress import log
from crossward.tasks.datasets.labelled_mentions import refuse_coding_options
from crossward.tasks.evaluate import coding
from crossward.tasks.evaluate.assertion import AssertionEvaluation, evaluate_mentions

AnyModel = Coder | Classifier | str | Path | None


def evaluate(
    data: Source,
    model: AnyModel = None,
    *,
    labels: Source | None = None,
    by: str | None = None,
    layout: Layout | None = None,
    threshold: float | None = None,
    setting: CareSetting | str = CareSetting.INPATIENT,
) -> coding.Evaluation | AssertionEvaluation:
    """Score a coder on coded notes, or a classifier on labelled mentions, with confidence intervals.

    Args:
        data: Labelled rows that the model was not trained on: a path, a DataFrame or a list of dicts.
        model: A `Coder`, a `Classifier` or a model folder. By default, the rule-based cues if the table has the columns
            `disease` and `label`, and otherwise the built-in coder.
        labels: A separate table of codes, if the notes have no column of them.
        by: A column. The rows with each of its values are also scored on their own.
        layout: Which columns hold what, and which rows to read.
        threshold: The probability from which a code is assigned. By default, the model's own.
        setting: "inpatient" or "outpatient", which decides whether uncertain diagnoses are coded.

    Returns:
        An `Evaluation` for a coder, or an `AssertionEvaluation` for a classifier.
    """
    data = list(data) if isinstance(data, Iterator) else data
    if not isinstance(model, Classifier | Coder):
        model = (Classifier if task_of(data, model, layout) is Task.ASSERTION else Coder).load(model)
    if isinstance(model, Coder):
        return coding.evaluate(data, model, labels=labels, by=by, layout=layout, threshold=threshold, setting=setting)
    refuse_coding_options(labels=labels, threshold=threshold)
    return evaluate_mentions(data, model, by=by, layout=layout)


def task_of(data: Source, model: str | Path | None, layout: Layout | None) -> Task:
    """Return the model's task or, without a model, the task that the table's columns suggest. A pipe means notes."""
    if model is not None:
        return Task(ModelFolder.open(Path(model)).manifest["kind"].partition("/")[0])
    layout = layout or Layout()
    if layout.disease or layout.label:
        return Task.ASSERTION
    header = header_of(data, layout)
    return Task.ASSERTION if header and header.find(DISEASE) and header.find(LABEL) else Task.CODES


def header_of(data: Source, layout: Layout | None) -> Header | None:
    """Return a table's header, or None for a pipe, which can be read only once."""
    if isinstance(data, str | Path) and not Path(data).is_file() and not Path(data).is_dir():
        return None
    with _quietly():
        return NoteReader(data, layout).header


@contextmanager
def _quietly() -> Iterator[None]:
    """The table will be opened again, and its warnings given then."""
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)
