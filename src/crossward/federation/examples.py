"""A site's labelled examples, be they coded notes or mentions, and how a model fares on such examples."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossward.assertion.classifier import Classifier
from crossward.assertion.mentions.instances import LABELS
from crossward.assertion.mentions.reader import MentionReader
from crossward.assertion.training.stages import related, truth_of
from crossward.coding.coder import Coder
from crossward.errors import CrosswardError
from crossward.federation.protocol.run_config import digest
from crossward.icd.system import CodeSystem
from crossward.metrics.confusion import ConfusionCounts
from crossward.notes.columns import Header, Layout
from crossward.notes.splits import group_numbers
from crossward.notes.tables import Source
from crossward.tasks.datasets.coded_notes import CodedNotes, outcomes_of
from crossward.tasks.datasets.labelled_mentions import read_labelled, refuse_coding_options


@dataclass(frozen=True, slots=True)
class Examples:
    """Notes where there is a code `system`, and mentions where there is none."""

    system: CodeSystem | None
    layout: Layout | None = None
    labels: Source | None = None

    def read(self, data: Source, validation: Sequence[Any] = (), *, training: bool = True) -> list[Any]:
        if self.system is None:
            refuse_coding_options(labels=self.labels)
            return read_labelled(MentionReader(data, self.layout, labelled=True), validation)
        coded = CodedNotes(data, self.labels, self.layout, self.system)
        notes = coded.for_training(validation) if training else list(coded)
        coded.summary().report(len(notes), self.system)
        return notes

    def sites(self, examples: Sequence[Any], column: str) -> list[str]:
        """Each example's value in the column."""
        cells = [each.fields if self.system else each.cells for each in examples]
        column = Header("The table", tuple(cells[0])).named(column, "--by")
        values = [row[column].strip() for row in cells]
        if not all(values) or max(map(len, values)) > 60:
            raise CrosswardError(f"Every row must name its site in {column}, in 60 characters or fewer.")
        return values

    def digest(self, *parts: Sequence[Any]) -> str:
        if self.system:
            return digest([[digest([each.text, each.patient, sorted(each.codes)]) for each in part] for part in parts])
        return digest(
            [
                [digest([each.text, each.start, each.end, each.section, each.label, each.source]) for each in part]
                for part in parts
            ]
        )

    def groups(self, examples: Sequence[Any]) -> NDArray[np.intp]:
        return group_numbers([each.patient for each in examples]) if self.system else related(examples)

    def mix(self, examples: Sequence[Any]) -> Counter[str]:
        """Labels by chapter, or mentions by class."""
        if self.system:
            return self.system.chapters(code for each in examples for code in each.codes)
        return Counter(str(each.label) for each in examples)

    def tallies(self, model: Path, examples: Sequence[Any], device: str | None) -> ConfusionCounts:
        if self.system:
            outcomes = [outcome for _, outcome in outcomes_of(Coder.load(model, device), examples)]
            return ConfusionCounts.of_sets([each.assigned for each in outcomes], [each.true for each in outcomes])
        answers = Classifier.load(model, device).stream(examples)
        return ConfusionCounts.of_classes(
            [LABELS.index(answer.assertion.label) for _, _, answer in answers], truth_of(examples), len(LABELS)
        )
