"""Dividing a text's tokens into windows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from crossward.encoding.encoder import Tokens


def in_windows(tokens: Tokens, offsets: Sequence[int], max_tokens: int) -> Tokens:
    """Return the same tokens with a window that begins at each offset.

    Args:
        tokens: The tokenized text.
        offsets: Offsets in the text, in any order.
        max_tokens: The maximum length of a window. A longer stretch is divided into equal windows.
    """
    starts = np.searchsorted(tokens.offsets[:, 1], offsets, side="right")
    cuts = [0]
    for start, end in pairwise(sorted({0, *starts.tolist(), len(tokens)})):
        pieces = -(-(end - start) // max_tokens)
        cuts += [start + (end - start) * piece // pieces for piece in range(1, pieces + 1)]
    return replace(tokens, cuts=cuts)
