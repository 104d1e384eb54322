"""The paper's labelling loop: which mentions of a pool are most worth a person's label."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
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

_UNSURE = "unsure"
_ALIKE = 85  # percent of the characters of two wordings
_CONTEXT = 200  # characters on each side of a disease
_SPARE = 20  # candidates kept for each one wanted, since some will be near-duplicates
_WORD = re.compile(rf"{LETTERS}|[^\W_]")


@dataclass(frozen=True, slots=True)
class Picked:
    rows: list[dict[str, Any]]
    columns: dict[str, type]


def draw(
    pool: Source, classifier: Classifier, count: int, labelled: Source | None, seed: int, layout: Layout | None
) -> Picked:
    """`label` holds the model's answer, to confirm or correct. No two are alike, nor like one `labelled`."""
    taken = [] if labelled is None else [*map(_wording, MentionReader(labelled, any_rows(layout)))]
    reader = MentionReader(pool, layout)
    table = Classified(reader, classifier, ["picked_as"])
    label_column = reader.label_column or "label"
    queues = {name: _Queue(_SPARE * count + 1000) for name in (Label.MAYBE.value, Label.NO.value, _UNSURE)}
    known = set(taken)
    with progress("Reading the pool") as advance:
        for mention, target, answer in classifier.stream(reader):
            advance(1)
            if (wording := _wording(mention)) not in known:
                row, lot = table.row(mention, answer), derive_seed(seed, wording)
                row[label_column] = row.get(label_column, "").strip() or row["predicted"]
                queues[_UNSURE].offer(wording, (_sureness(target, answer), lot), row)
                if row["predicted"] in queues:
                    queues[row["predicted"]].offer(wording, (0, lot), row)
    reader.report()
    rows = list(islice(_in_turn(queues, taken), count))
    if len(rows) < count:
        log.warning("Found only %s unlike each other and those labelled.", counted(len(rows), "mention"))
    return Picked(rows, table.columns | {"picked_as": str, label_column: str})


class _Queue:
    """The rows of lowest rank, one for each wording. Memory does not grow with the pool."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._ranked: dict[str, tuple[tuple[float, int], dict[str, Any]]] = {}

    def offer(self, wording: str, rank: tuple[float, int], row: dict[str, Any]) -> None:
        if wording not in self._ranked or rank < self._ranked[wording][0]:
            self._ranked[wording] = rank, row
        if len(self._ranked) > 2 * self._size:
            self._ranked = {each: self._ranked[each] for each, _ in self}

    def __iter__(self) -> Iterator[tuple[str, dict[str, Any]]]:
        first = nsmallest(self._size, self._ranked, key=lambda wording: self._ranked[wording][0])
        return iter([(wording, self._ranked[wording][1]) for wording in first])


def _in_turn(queues: dict[str, _Queue], taken: list[str]) -> Iterator[dict[str, Any]]:
    """A row from each queue in turn, passing over any like one `taken`, until all are empty."""
    turns = deque((name, iter(queue)) for name, queue in queues.items())
    while turns:
        name, queue = turns.popleft()
        for wording, row in queue:
            if not process.extractOne(wording, taken, scorer=fuzz.ratio, score_cutoff=_ALIKE):
                taken.append(wording)
                turns.append((name, queue))
                yield row | {"picked_as": name}
                break


def _sureness(target: Instance, answer: Prediction) -> float:
    """A model's margin over its second choice. The cues are less sure for each one nearby that says otherwise."""
    if answer.probabilities:
        _, second, first = sorted(answer.probabilities)
        return first - second
    nearby = [reason for reason in (target.before, target.after) if reason]
    return -sum(reason.label is not answer.assertion.label for reason in nearby)


def _wording(mention: MentionRow) -> str:
    """The words around a disease, whatever their case, numbers and punctuation."""
    nearby = mention.text[max(mention.start - _CONTEXT, 0) : mention.end + _CONTEXT]
    return " ".join(_WORD.findall(re.sub(r"\d+", "0", fold(nearby))))


def any_rows(layout: Layout | None) -> Layout:
    """The pool's column names, without what picks out its rows, sheet or format."""
    return replace(layout or Layout(), where={}, sheet=None, format=None)
