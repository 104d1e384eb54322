"""What definition attention makes of a batch of notes, as columns."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crossward.coding.text.document import ScoreCodes
from crossward.coding.text.ragged import IndexArray, segment_ids
from crossward.coding.text.spans import SpanArray


class AttendedCodes(NamedTuple):
    """A row for each code that was scored in each note, with the fields of `AttentionScore`."""

    note: IndexArray
    codes: list[str]
    logit: NDArray[np.float64]
    peak: NDArray[np.float64]
    plain_peak: NDArray[np.float64]
    words: SpanArray
    """Owned by the rows: the few best words of each, best first, weighted by their share of the attention."""


AttendToBatch = Callable[[Sequence[Sequence[str]]], AttendedCodes]
"""Attention over each note of a batch, for the codes asked about and for its own best guesses."""


def one_by_one(attends: Iterable[ScoreCodes]) -> AttendToBatch:
    def attend_to_batch(wanted: Sequence[Sequence[str]]) -> AttendedCodes:
        results = [attend(codes) for attend, codes in zip(attends, wanted, strict=True)]
        rows = [row for result in results for row in result.values()]
        logit, peak, plain_peak = np.array([row[:3] for row in rows]).reshape(-1, 3).T
        start, end = np.array([at for row in rows for span in row.spans for at in span], np.intp).reshape(-1, 2).T
        shares = np.array([share for row in rows for share in row.shares])
        words = SpanArray(segment_ids(row.shares for row in rows), start, end, shares)
        return AttendedCodes(
            segment_ids(results), [code for each in results for code in each], logit, peak, plain_peak, words
        )

    return attend_to_batch


UNATTENDED = one_by_one([])([])
