"""Active learning for assertion, as in the generalization paper: which mentions are most worth labelling."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from heapq import nsmallest
from itertools import islice
from typing import Any

from rapidfuzz import fuzz, process

from crossward.assertion.classifier import Classified, Classifier, Prediction
from crossward.assertion.labels import Label
from crossward.assertion.mentions.instances import Instance, MentionRow
from crossward.assertion.mentions.reader import MentionReader
from crossward.assertion.words import LETTERS, fold
from crossward.notes.columns import Layout
from crossward.notes.splits import derive_seed
from crossward.notes.tables import Source
from crossward.progress import counted, log, progress
from crossward.tasks.datasets.labelled_mentions import classify_rows
from crossward.tasks.datasets.tables import columns_only

_UNSURE = "unsure"
_MIN_DUPLICATE_SIMILARITY = 85  # the rapidfuzz ratio, of 100, from which two contexts are near-duplicates
_CONTEXT = 200  # characters on each side of a disease
_CANDIDATES_PER_PICK = 20  # more than one, since some will be near-duplicates
_NumberedRow = tuple[int, dict[str, Any]]
_WORD = re.compile(rf"{LETTERS}|[^\W_]")


@dataclass(frozen=True, slots=True)
class Selection:
    """The rows that `pick` chose, and the type of each column."""

    rows: list[dict[str, Any]]
    columns: dict[str, type]
    row_numbers: list[int]
    """For each row, its number in the pool, counted from 1. Empty when the rows rank whole tables."""


def select_mentions(
    pool: Source, classifier: Classifier, count: int, labelled: Source | None, seed: int, layout: Layout | None
) -> Selection:
    """Choose `count` mentions, taking in turn one predicted Maybe, one predicted No and the least certain one.

    None is a near-duplicate of another, or of one in `labelled`. An empty label is filled with the prediction, for a
    person to confirm or correct.
    """
    taken = [] if labelled is None else [*map(_context, MentionReader(labelled, columns_only(layout)))]
    reader = MentionReader(pool, layout)
    table = Classified(reader, classifier, ["picked_as"])
    label_column = reader.label_column or "label"
    queues = {
        name: _TopRows(_CANDIDATES_PER_PICK * count + 1000) for name in (Label.MAYBE.value, Label.NO.value, _UNSURE)
    }
    known = set(taken)
    with progress("Reading the pool") as advance:
        for number, mention, instance, prediction in classify_rows(reader, classifier):
            advance(1)
            if (context := _context(mention)) not in known:
                row, tie_breaker = table.row(mention, prediction), derive_seed(seed, context)
                row[label_column] = row.get(label_column, "").strip() or row["predicted"]
                queues[_UNSURE].add(context, (_confidence(instance, prediction), tie_breaker), (number, row))
                if row["predicted"] in queues:
                    queues[row["predicted"]].add(context, (0, tie_breaker), (number, row))
    reader.report()
    rows = list(islice(_round_robin(queues, taken), count))
    if len(rows) < count:
        log.warning("Found only %s unlike each other and those labelled.", counted(len(rows), "mention"))
    return Selection(
        [row for _, row in rows], table.columns | {"picked_as": str, label_column: str}, [number for number, _ in rows]
    )


class _TopRows:
    """The `size` rows of lowest rank, with one row for each context, so that memory use does not grow with the pool."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._ranked: dict[str, tuple[tuple[float, int], _NumberedRow]] = {}

    def add(self, context: str, rank: tuple[float, int], row: _NumberedRow) -> None:
        if context not in self._ranked or rank < self._ranked[context][0]:
            self._ranked[context] = rank, row
        if len(self._ranked) > 2 * self._size:
            self._ranked = {kept: self._ranked[kept] for kept, _ in self}

    def __iter__(self) -> Iterator[tuple[str, _NumberedRow]]:
        first = nsmallest(self._size, self._ranked, key=lambda context: self._ranked[context][0])
        return iter([(context, self._ranked[context][1]) for context in first])


def _round_robin(queues: dict[str, _TopRows], taken: list[str]) -> Iterator[_NumberedRow]:
    """Yield a row from each queue in turn until all are empty, skipping near-duplicates of the contexts `taken`."""
    turns = deque((name, iter(queue)) for name, queue in queues.items())
    while turns:
        name, queue = turns.popleft()
        for context, (number, row) in queue:
            if not process.extractOne(context, taken, scorer=fuzz.ratio, score_cutoff=_MIN_DUPLICATE_SIMILARITY):
                taken.append(context)
                turns.append((name, queue))
                yield number, row | {"picked_as": name}
                break


def _confidence(instance: Instance, prediction: Prediction) -> float:
    """Return a model's margin over its second choice or, for the cues, minus the number of cues that disagree."""
    if prediction.probabilities:
        _, second, first = sorted(prediction.probabilities)
        return first - second
    nearby = [reason for reason in (instance.before, instance.after) if reason]
    return -sum(reason.label is not prediction.assertion.label for reason in nearby)


def _context(mention: MentionRow) -> str:
    """Return the words around the disease, with case, numbers and punctuation normalized away."""
    nearby = mention.text[max(mention.start - _CONTEXT, 0) : mention.end + _CONTEXT]
    return " ".join(_WORD.findall(re.sub(r"\d+", "0", fold(nearby))))
