"""Scoring a coder on coded notes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossward.coding.coder import Coder
from crossward.coding.results import CareSetting, Scope
from crossward.errors import CrosswardError
from crossward.metrics.coding import Outcome, Scores, score
from crossward.notes.columns import Layout
from crossward.notes.splits import group_numbers
from crossward.notes.tables import Source
from crossward.tasks.datasets.coded_notes import CodedNotes, outcomes_of

_FREQUENCY_BANDS = {
    0: "never seen",
    1: "1 to 4 notes",
    5: "5 to 19 notes",
    20: "20 to 99 notes",
    100: "100 notes or more",
}


@dataclass(frozen=True, slots=True)
class Evaluation:
    """A coder's scores, with confidence intervals.

    `codes` scores the full codes and `categories` their categories. `by_chapter` and `by_frequency` score subsets of
    the codes, and `by` scores the notes with each value of a column.
    """

    code_system: str
    threshold: float
    codes: Scores
    categories: Scores
    by_chapter: dict[str, Scores]
    by_frequency: dict[str, Scores]
    """Codes are banded by how many training notes had them.

    For the built-in coder, they are banded by how many test notes have them or were assigned them. Counting only the
    true codes would move most wrong codes into a band of their own, and flatter the precision of every other band.
    """
    by: dict[str, Scores] = field(default_factory=dict)
    trained: bool = True
    """False for the built-in coder."""

    def to_data(self) -> dict[str, Any]:
        """Return the scores as JSON values."""
        parts = {"by_chapter": self.by_chapter, "by_frequency": self.by_frequency, "by": self.by}
        return {
            "code_system": self.code_system,
            "threshold": self.threshold,
            **self.codes.to_data(),
            "categories": self.categories.to_data(),
            **{title: {name: scores.to_data() for name, scores in part.items()} for title, part in parts.items()},
        }


def evaluate(
    data: Source,
    model: Coder | str | Path | None = None,
    *,
    labels: Source | None = None,
    by: str | None = None,
    layout: Layout | None = None,
    threshold: float | None = None,
    setting: CareSetting | str | None = None,
    scope: Scope | str | None = None,
) -> Evaluation:
    """Score a coder on coded notes. The arguments are those of `crossward.evaluate`.

    A true code that the model never saw in training counts as a false negative.
    """
    coder = model if isinstance(model, Coder) else Coder.load(model)
    system, threshold = coder.system, coder.model.threshold if threshold is None else threshold
    coded = CodedNotes(data, labels, layout, system)
    column = coded.reader.header.optional(by, (), "--by")
    if column in coded.reader.text_columns:
        raise CrosswardError("--by names the notes' text, which a report must not quote. Name another column.")
    patients, values, outcomes = [], [], []
    releases: dict[str, None] = {}
    for note, outcome in outcomes_of(coder, coded, threshold, setting, scope):
        releases[coder.release_of(note.date).system.name] = None
        patients.append(note.patient)
        values.append(note.fields[column].strip() if column else "")
        outcomes.append(outcome)
    coded.summary().report(len(outcomes), system)

    groups = group_numbers(patients)
    seen = coder.model.seen or Counter(code for outcome in outcomes for code in outcome.true | outcome.assigned)
    rows_by_value = defaultdict(list)
    for row, value in enumerate(values if column else ()):
        rows_by_value[value].append(row)
    by_frequency = scores_by_code_group(outcomes, groups, lambda code: _frequency_band(seen.get(code, 0)))
    return Evaluation(
        " and ".join(releases),
        threshold,
        score(outcomes, groups),
        score([outcome.mapped(system.category) for outcome in outcomes], groups),
        scores_by_code_group(outcomes, groups, system.chapter),
        {name: by_frequency[name] for name in _FREQUENCY_BANDS.values() if name in by_frequency},
        {value: score([outcomes[row] for row in rows], groups[rows]) for value, rows in sorted(rows_by_value.items())},
        trained=bool(coder.model.seen),
    )


def scores_by_code_group(
    outcomes: Sequence[Outcome], groups: NDArray[np.intp], code_group_of: Callable[[str], str]
) -> dict[str, Scores]:
    """Score each group of codes, such as a chapter, on the notes that have a true or assigned code in it."""
    by_code_group: dict[str, dict[int, Outcome]] = defaultdict(dict)
    for row, outcome in enumerate(outcomes):
        code_group = {code: code_group_of(code) for code in outcome.true | outcome.assigned}
        for name in set(code_group.values()):
            codes = {code for code in code_group if code_group[code] == name}
            by_code_group[name][row] = Outcome(outcome.true & codes, outcome.assigned & codes)
    return {
        name: score(list(rows.values()), groups[list(rows)], ranking=False)
        for name, rows in sorted(by_code_group.items())
    }


def _frequency_band(count: int) -> str:
    return _FREQUENCY_BANDS[max(minimum for minimum in _FREQUENCY_BANDS if minimum <= count)]
