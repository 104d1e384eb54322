"""`evaluate`, for whichever task the model or the data is of."""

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
from crossward.tasks.evaluate import coding as evaluation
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
) -> evaluation.Evaluation | AssertionEvaluation:
    """Score a coder on coded notes, or a classifier on labelled mentions, with intervals.

    Without a model, the cues are scored on a table that has `disease` and `label`, and the built-in coder on any other.
    """
    data = list(data) if isinstance(data, Iterator) else data
    if not isinstance(model, Classifier | Coder):
        model = (Classifier if task_of(data, model, layout) is Task.ASSERTION else Coder).load(model)
    if isinstance(model, Coder):
        return evaluation.evaluate(
            data, model, labels=labels, by=by, layout=layout, threshold=threshold, setting=setting
        )
    refuse_coding_options(labels=labels, threshold=threshold)
    return evaluate_mentions(data, model, by=by, layout=layout)


def task_of(data: Source, model: str | Path | None, layout: Layout | None) -> Task:
    """The model's or else, by its columns, the table's. A pipe is taken for notes."""
    if model is not None:
        return Task(ModelFolder.open(Path(model)).manifest["kind"].partition("/")[0])
    layout = layout or Layout()
    if layout.disease or layout.label:
        return Task.ASSERTION
    header = header_of(data, layout)
    return Task.ASSERTION if header and header.find(DISEASE) and header.find(LABEL) else Task.CODES


def header_of(data: Source, layout: Layout | None) -> Header | None:
    """None for a pipe, which can be read only once."""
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
