"""Scoring an assertion classifier on labelled mentions."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from crossward.assertion.classifier import Classifier
from crossward.assertion.mentions.instances import LABELS
from crossward.assertion.mentions.reader import MentionReader
from crossward.assertion.training.stages import related, truth_of
from crossward.errors import CrosswardError
from crossward.metrics.assertion import ClassScores, score_classes
from crossward.notes.columns import Layout
from crossward.notes.tables import Source
from crossward.progress import progress
from crossward.tasks.datasets.labelled_mentions import read_labelled


@dataclass(frozen=True, slots=True)
class AssertionEvaluation:
    """A classifier's `scores` on all the mentions, and in `by` its scores for each value of a column."""

    scores: ClassScores
    trained: bool
    """False for the rule-based cues, which give no probabilities, so that each curve has one threshold."""
    by: dict[str, ClassScores] = field(default_factory=dict)

    def to_data(self) -> dict[str, Any]:
        """Return the scores as JSON values."""
        by = {value: scores.to_data() for value, scores in self.by.items()}
        return {"task": "assertion", "trained": self.trained, **self.scores.to_data(), "by": by}


def evaluate_mentions(
    data: Source, classifier: Classifier, *, by: str | None = None, layout: Layout | None = None
) -> AssertionEvaluation:
    """Score a classifier on labelled mentions. The arguments are those of `crossward.evaluate`."""
    reader = MentionReader(data, layout, labelled=True)
    column = reader.header.optional(by, (), "--by")
    if column == reader.text_column:
        raise CrosswardError("--by names the mentions' text, which a report must not quote. Name another column.")
    mentions = read_labelled(reader)
    predicted = []
    with progress("Classifying mentions", len(mentions)) as advance:
        for _, _, prediction in classifier.stream(mentions):
            predicted.append(
                prediction.probabilities or [float(label is prediction.assertion.label) for label in LABELS]
            )
            advance(1)
    truth, probabilities, groups = np.array(truth_of(mentions)), np.array(predicted), related(mentions)
    rows_by_value = defaultdict(list)
    for row, mention in enumerate(mentions if column else ()):
        rows_by_value[mention.cells[column or ""].strip()].append(row)

    def scored(rows: list[int] | slice) -> ClassScores:
        return score_classes([label.value for label in LABELS], truth[rows], probabilities[rows], groups[rows])

    by_value = {value: scored(rows) for value, rows in sorted(rows_by_value.items())}
    return AssertionEvaluation(scored(slice(None)), classifier.model is not None, by_value)
