"""What the cues of several texts claim at each offset, for asking about thousands of spans at once."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossward.assertion.cues.context import PRECEDENCE, AnalyzedText, Label, Reason

REASONS = (*PRECEDENCE, Reason.PRESENT)
Reasons = NDArray[np.uint8]
"""Places in `REASONS`."""

_BITS = {reason: 1 << place for place, reason in enumerate(REASONS)}
_WINNERS = np.array(
    [next((at for at in range(len(PRECEDENCE)) if bits >> at & 1), len(PRECEDENCE)) for bits in range(2 ** len(_BITS))],
    np.uint8,
)
_DENIES = np.array([reason.label == Label.NO for reason in REASONS])


class AssertionLookup:
    """A bit for each reason that is claimed of a span which begins at a character, and of one which ends with it."""

    def __init__(self, readings: Sequence[AnalyzedText]) -> None:
        self._offsets = np.cumsum([0, *(len(reading.text) + 1 for reading in readings)])
        opening, self._closing, section = np.zeros((3, self._offsets[-1]), np.uint8)
        for reading, offset in zip(readings, self._offsets.tolist(), strict=False):
            for start, end, reason in reading.asserting_sections():
                section[offset + start : offset + end] = _BITS[reason]
            for scopes in reading.scopes():
                for bits, claimed in ((opening, scopes.from_left()), (self._closing, scopes.from_right())):
                    for start, end, reasons in claimed:
                        bits[offset + start : offset + end] = _bits(reasons)
        self._opening = opening | section * (opening & _BITS[Reason.PRESENT] == 0)

    def reasons(self, text: NDArray[Any], start: NDArray[Any], end: NDArray[Any]) -> Reasons:
        """What `Reading.assertion` gives for each span, if it begins and ends within words of the text so numbered."""
        offset = self._offsets[text]
        return np.asarray(_WINNERS[self._opening[offset + start] | self._closing[offset + end - 1]])


def denies(reasons: Reasons) -> NDArray[np.bool_]:
    """Whether each reason's label is No."""
    return _DENIES[reasons]


def _bits(reasons: Iterable[Reason]) -> int:
    return sum(map(_BITS.__getitem__, reasons))
