"""The totals over the rows to forecast, which are read once."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from crossward.errors import CrosswardError
from crossward.notes.reading import Note
from crossward.progress import progress
from crossward.transfer.embedding import normalize
from crossward.transfer.forecast.estimates import ExpectedCounts
from crossward.transfer.forecast.predictor import ScoredRow
from crossward.transfer.texts import TextSet

_MAX_COMPARED = 500


@dataclass(slots=True)
class CodeTotals:
    """One code's totals: the notes that it is assigned to, and sums of its probabilities."""

    assigned: int = 0
    right: float = 0.0
    """The sum of its probabilities where it is assigned."""
    expected: float = 0.0
    """The sum of all its probabilities, and `squares` that of their squares."""
    squares: float = 0.0


@dataclass(frozen=True, slots=True)
class Target:
    """The rows to forecast, as totals and a random sample of their texts. The fields sum those of `ScoredRow`."""

    rows: int
    texts: TextSet
    total: ExpectedCounts
    candidates: int
    labels: Counter[str]
    codes: dict[str, CodeTotals]
    cue_labels: Counter[str]
    sites: Counter[str]


def summarize_target(rows: Iterable[ScoredRow], noun: str) -> Target:
    """Sum the scored rows. `noun` is what a message calls one of them."""
    candidates, total, texts = 0, None, TextSet(_MAX_COMPARED)
    labels, cue_labels, sites = Counter[str](), Counter[str](), Counter[str]()
    codes: dict[str, CodeTotals] = defaultdict(CodeTotals)
    with progress(f"Scoring {noun}s") as advance:
        for row in rows:
            total = row.expected if total is None else total + row.expected
            candidates += row.candidates
            labels.update(row.labels)
            cue_labels[row.cue_label] += 1
            sites[row.site] += 1
            for code, probability, assigned in row.codes:
                totals = codes[code]
                totals.assigned += assigned
                totals.right += probability * assigned
                totals.expected += probability
                totals.squares += probability**2
            if text := normalize(row.text):
                texts.add(text, Note("", ""))
            advance(1)
    if total is None or not texts.distinct:
        raise CrosswardError(f"There is no {noun} with any text to forecast. Check the table, and any --where.")
    return Target(sites.total(), texts, total, candidates, labels, dict(codes), cue_labels, sites)
