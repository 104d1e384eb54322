"""The interface that lets one piece of code handle both kinds of labelled data: coded notes and labelled mentions."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from crossward.errors import CrosswardError
from crossward.icd.system import CodeSystem
from crossward.metrics.confusion import ConfusionCounts
from crossward.models.settings import Task
from crossward.notes.columns import Header
from crossward.notes.tables import Source

Example = TypeVar("Example")
_MAX_SITE_NAME = 60


class ExampleReader(Protocol[Example]):
    """An open table of labelled examples, which can be read once."""

    header: Header
    text_columns: list[str]

    def read(self, validation: Sequence[Example] = (), *, training: bool = True) -> list[Example]:
        """Return the examples that do not overlap `validation`, and log what was read and what was left out.

        With `training=False`, duplicate and very short notes are kept.
        """


class Dataset(ABC, Generic[Example]):
    """How the labelled examples of one task are read, described and scored. It holds no examples itself."""

    task: ClassVar[Task]
    noun: ClassVar[str]
    """What an example is called in messages."""
    text_noun: ClassVar[str]
    """What an example's text is called in messages."""
    system: CodeSystem | None
    """The code system of the labels, or None if they are not codes."""

    @abstractmethod
    def open(self, data: Source) -> ExampleReader[Example]:
        """Open a table, so that its columns can be checked before its rows are read."""

    @abstractmethod
    def cells(self, example: Example) -> Mapping[str, str]:
        """Return the cells of the row that the example came from."""

    @abstractmethod
    def labels(self, example: Example) -> tuple[str, ...]:
        """Return the example's true codes, or its one class."""

    @abstractmethod
    def diagnoses(self, example: Example) -> tuple[str, ...]:
        """Return the example's codes, or the name of its disease."""

    @abstractmethod
    def training_row(self, example: Example) -> dict[str, Any]:
        """Return the example as a row that `train` reads."""

    @abstractmethod
    def content(self, example: Example) -> list[Any]:
        """Return everything about the example that training depends on, as JSON values."""

    @abstractmethod
    def groups(self, examples: Sequence[Example]) -> NDArray[np.intp]:
        """Return a group id for each example. Examples that are not independent, such as a patient's, share one."""

    @abstractmethod
    def label_counts(self, examples: Sequence[Example]) -> Counter[str]:
        """Count the true labels: codes by chapter, or mentions by class."""

    @abstractmethod
    def confusion_counts(self, model: Path, examples: Sequence[Example], device: str | None) -> ConfusionCounts:
        """Run the model in the folder `model` on the examples, and return each example's confusion counts."""

    def read(self, data: Source, validation: Sequence[Example] = (), *, training: bool = True) -> list[Example]:
        """Open a table and return its examples, as `ExampleReader.read` does."""
        return self.open(data).read(validation, training=training)

    def sites(self, examples: Sequence[Example], column: str) -> list[str]:
        """Return each example's site, which is its value in `column`."""
        column = Header("The table", tuple(self.cells(examples[0]))).named(column, "--by")
        names = [self.cells(example)[column].strip() for example in examples]
        if not all(names) or max(map(len, names)) > _MAX_SITE_NAME:
            raise CrosswardError(f"Every row must name its site in {column}, in {_MAX_SITE_NAME} characters or fewer.")
        return names

    def digest(self, *parts: Sequence[Example]) -> str:
        """Return a hash of these lists of examples. A site stores it, to notice if its data changes during a run."""
        return _hash([[_hash(self.content(example)) for example in part] for part in parts])


def _hash(values: list[Any]) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:24]
