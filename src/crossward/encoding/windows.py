"""Dividing a text's tokens into windows at sentence boundaries."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from crossward.encoding.encoder import Tokens


def by_sentence(tokens: Tokens, sentences: Sequence[tuple[int, int]], max_tokens: int) -> Tokens:
    """Return the same tokens with one window for each sentence.

    Args:
        tokens: The tokenized text.
        sentences: Each sentence's (start, end) offsets in the text.
        max_tokens: The maximum length of a window. A longer sentence is divided into equal windows.
    """
    starts = np.searchsorted(tokens.offsets[:, 1], [start for start, _ in sentences], side="right")
    cuts = [0]
    for start, end in pairwise(sorted({0, *starts.tolist(), len(tokens)})):
        pieces = -(-(end - start) // max_tokens)
        cuts += [start + (end - start) * piece // pieces for piece in range(1, pieces + 1)]
    return replace(tokens, cuts=cuts)
