"""How well a coder does on coded notes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossward.coding.coder import Coder
from crossward.coding.results import CareSetting
from crossward.errors import CrosswardError
from crossward.metrics.coding import RANKS, Outcome, Scores, score
from crossward.notes.columns import Layout
from crossward.notes.reading import Note
from crossward.notes.splits import group_numbers
from crossward.notes.tables import Source
from crossward.progress import progress
from crossward.tasks.datasets.coded_notes import CodedNotes

_FREQUENCIES = {0: "never seen", 1: "1 to 4 notes", 5: "5 to 19 notes", 20: "20 to 99 notes", 100: "100 notes or more"}
_RANKED = 100


@dataclass(frozen=True, slots=True)
class Evaluation:
    """Scores of full codes, of their categories, and of parts of the codes and of the notes."""

    code_system: str
    threshold: float
    codes: Scores
    categories: Scores
    by_chapter: dict[str, Scores]
    by_frequency: dict[str, Scores]
    """By how many training notes had the code or, for the built-in coder, how many of these notes have it."""
    by: dict[str, Scores] = field(default_factory=dict)

    def to_data(self) -> dict[str, Any]:
        parts = {"by_chapter": self.by_chapter, "by_frequency": self.by_frequency, "by": self.by}
        return {
            "code_system": self.code_system,
            "threshold": self.threshold,
            **self.codes.to_data(),
            "categories": self.categories.to_data(),
            **{title: {name: each.to_data() for name, each in part.items()} for title, part in parts.items()},
        }


def evaluate(
    data: Source,
    model: Coder | str | Path | None = None,
    *,
    labels: Source | None = None,
    by: str | None = None,
    layout: Layout | None = None,
    threshold: float | None = None,
    setting: CareSetting | str = CareSetting.INPATIENT,
) -> Evaluation:
    """Score a coder, or the built-in one, on coded notes. True codes that it never saw count as misses."""
    coder = model if isinstance(model, Coder) else Coder.load(model)
    system, threshold = coder.system, coder.model.threshold if threshold is None else threshold
    coded = CodedNotes(data, labels, layout, system)
    column = coded.reader.header.optional(by, (), "--by")
    if column in coded.reader.text_columns:
        raise CrosswardError("--by names the notes' text, which a report must not quote. Name another column.")
    patients, values, outcomes = [], [], []
    for note, outcome in outcomes_of(coder, coded, threshold, CareSetting(setting)):
        patients.append(note.patient)
        values.append(note.fields[column].strip() if column else "")
        outcomes.append(outcome)
    coded.summary().report(len(outcomes), system)

    groups = group_numbers(patients)
    seen = coder.model.seen or coded.code_counts
    rows_by_value = defaultdict(list)
    for row, value in enumerate(values if column else ()):
        rows_by_value[value].append(row)
    by_frequency = split_codes(outcomes, groups, lambda code: _frequency(seen.get(code, 0)))
    return Evaluation(
        system.name,
        threshold,
        score(outcomes, groups),
        score([each.mapped(system.category) for each in outcomes], groups),
        split_codes(outcomes, groups, system.chapter),
        {name: by_frequency[name] for name in _FREQUENCIES.values() if name in by_frequency},
        {value: score([outcomes[row] for row in rows], groups[rows]) for value, rows in sorted(rows_by_value.items())},
    )


def outcomes_of(
    coder: Coder, notes: Iterable[Note], threshold: float | None = None, setting: CareSetting = CareSetting.INPATIENT
) -> Iterable[tuple[Note, Outcome]]:
    threshold = coder.model.threshold if threshold is None else threshold
    with progress("Coding notes", len(notes) if isinstance(notes, Sequence) else None) as advance:
        for note, _, proposals in coder.proposals(notes, setting, max(RANKS)):
            assigned = frozenset(each.code for each in proposals if each.probability >= threshold)
            yield note, Outcome(frozenset(note.codes), assigned, tuple(each.code for each in proposals[:_RANKED]))
            advance(1)


def split_codes(
    outcomes: Sequence[Outcome], groups: NDArray[np.intp], part_of: Callable[[str], str]
) -> dict[str, Scores]:
    """Scores for each part of the codes, over the notes in which any of that part is true or assigned."""
    parts: dict[str, dict[int, Outcome]] = defaultdict(dict)
    for row, outcome in enumerate(outcomes):
        part = {code: part_of(code) for code in outcome.true | outcome.assigned}
        for name in set(part.values()):
            own = {code for code in part if part[code] == name}
            parts[name][row] = Outcome(outcome.true & own, outcome.assigned & own)
    return {name: score(list(rows.values()), groups[list(rows)], ranking=False) for name, rows in sorted(parts.items())}


def _frequency(count: int) -> str:
    return _FREQUENCIES[max(least for least in _FREQUENCIES if least <= count)]
