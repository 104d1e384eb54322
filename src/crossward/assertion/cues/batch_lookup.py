"""Vectorized assertion lookup, for thousands of spans in several texts at once.

It applies the same rule as `AnalyzedText.assertion`, and a test checks that the two agree.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossward.assertion.cues.context import PRECEDENCE, AnalyzedText, Label, Reason
from crossward.assertion.cues.scopes import Modifiers, other_sense_in

REASONS = (*PRECEDENCE, Reason.PRESENT)
Reasons = NDArray[np.uint8]
"""Reasons, as indices in `REASONS`."""

_BITS = {reason: 1 << index for index, reason in enumerate(REASONS)}
_OTHER_SENSE = 1 << len(REASONS)
# For each set of reason bits, the index of the reason that takes precedence.
_REASON_OF_BITS = np.array(
    [
        next((index for index in range(len(PRECEDENCE)) if bits >> index & 1), len(PRECEDENCE))
        for bits in range(_OTHER_SENSE)
    ]
    + [REASONS.index(Reason.HYPOTHETICAL)] * _OTHER_SENSE,
    np.uint8,
)
_DENIES = np.array([reason.label == Label.NO for reason in REASONS])


class AssertionLookup:
    """The reasons in scope at every character of several texts.

    Each character has two bit sets of reasons: one for a span that starts there, from preceding cues and the section
    header, and one for a span that ends there, from following cues.
    """

    def __init__(self, texts: Sequence[AnalyzedText]) -> None:
        self._offsets = np.cumsum([0, *(len(analyzed.text) + 1 for analyzed in texts)])
        at_start, self._at_end, section = np.zeros((3, self._offsets[-1]), np.uint8)
        for analyzed, offset in zip(texts, self._offsets.tolist(), strict=False):
            for start, end, reason in analyzed.asserting_sections():
                section[offset + start : offset + end] = _BITS[reason]
            for scopes in analyzed.scopes():
                for bits, words in ((at_start, scopes.from_left()), (self._at_end, scopes.from_right())):
                    for start, end, reasons in words:
                        bits[offset + start : offset + end] = _bits(reasons)
        self._at_start = at_start | section * (at_start & _BITS[Reason.PRESENT] == 0)

    def reasons(self, text: NDArray[Any], start: NDArray[Any], end: NDArray[Any]) -> Reasons:
        """Return the reason of each span, as `AnalyzedText.assertion` would give it.

        Args:
            text: The index of each span's text.
            start: Each span's start offset, which must be inside a word.
            end: Each span's end offset. The character before it must be inside a word.
        """
        offset = self._offsets[text]
        return np.asarray(_REASON_OF_BITS[self._at_start[offset + start] | self._at_end[offset + end - 1]])


def denies(reasons: Reasons) -> NDArray[np.bool_]:
    """Whether each reason's label is No."""
    return _DENIES[reasons]


def _bits(modifiers: Modifiers) -> int:
    return sum(map(_BITS.__getitem__, modifiers)) + (_OTHER_SENSE if other_sense_in(modifiers) else 0)
