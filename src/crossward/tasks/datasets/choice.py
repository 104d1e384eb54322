"""Choosing the `Dataset` for a task."""

from pathlib import Path
from typing import Any

from crossward.coding.code_systems import load_code_system
from crossward.errors import CrosswardError
from crossward.icd.system import CodeSystem
from crossward.models.settings import Task
from crossward.notes.columns import Layout
from crossward.notes.tables import Source
from crossward.tasks.datasets.base import Dataset
from crossward.tasks.datasets.coded_notes import NoteDataset
from crossward.tasks.datasets.labelled_mentions import MentionDataset, refuse_coding_options


def dataset_for(system: CodeSystem | None, layout: Layout | None = None, labels: Source | None = None) -> Dataset[Any]:
    """Return the dataset of notes coded in `system` or, if that is None, of labelled mentions."""
    if system is not None:
        return NoteDataset(system, layout, labels)
    refuse_coding_options(labels=labels)
    return MentionDataset(layout)


def code_system_for(
    task: Task | str, code_system: str | Path | CodeSystem | None, icd_version: int | None
) -> CodeSystem | None:
    """Return the code system that a user's options name, or None for the assertion task, which has none."""
    if task == Task.CODES:
        return load_code_system(code_system, icd_version)
    if task != Task.ASSERTION:
        raise CrosswardError(f"There is no task called {task}. Use codes or assertion.")
    refuse_coding_options(code_system=code_system, icd_version=icd_version)
    return None
