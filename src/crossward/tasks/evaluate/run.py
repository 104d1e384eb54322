"""`evaluate`: works out the task from the model or the table, and scores the model."""

from pathlib import Path

from crossward.assertion.classifier import Classifier
from crossward.assertion.mentions.reader import DISEASE, LABEL
from crossward.coding.coder import Coder
from crossward.coding.results import CareSetting, Scope
from crossward.models.folder import ModelFolder
from crossward.models.settings import Task
from crossward.notes.columns import Layout
from crossward.notes.tables import Source, Table
from crossward.tasks.datasets.labelled_mentions import refuse_coding_options
from crossward.tasks.datasets.tables import open_once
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
    setting: CareSetting | str | None = None,
    scope: Scope | str | None = None,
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
        setting: "inpatient" or "outpatient", which decides whether uncertain diagnoses are coded. By default it is
            taken from each note's row or its headers.
        scope: "billed" or "mentioned", as in `Coder.code`.

    Returns:
        An `Evaluation` for a coder, or an `AssertionEvaluation` for a classifier.
    """
    data = open_once(data, layout)
    if not isinstance(model, Classifier | Coder):
        model = (Classifier if task_of(data, model, layout) is Task.ASSERTION else Coder).load(model)
    if isinstance(model, Coder):
        return coding.evaluate(
            data, model, labels=labels, by=by, layout=layout, threshold=threshold, setting=setting, scope=scope
        )
    refuse_coding_options(labels=labels, threshold=threshold)
    return evaluate_mentions(data, model, by=by, layout=layout)


def task_of(data: Source, model: str | Path | None, layout: Layout | None) -> Task:
    """Return the model's task or, without a model, the one that suits the columns of a table from `open_once`."""
    if model is not None:
        return Task(ModelFolder.open(Path(model)).manifest["kind"].partition("/")[0])
    layout = layout or Layout()
    if layout.disease or layout.label:
        return Task.ASSERTION
    header = data.header if isinstance(data, Table) else None
    return Task.ASSERTION if header and header.find(DISEASE) and header.find(LABEL) else Task.CODES
