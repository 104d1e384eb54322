"""Windows that end where sentences do."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from crossward.encoding.encoder import Tokens


def by_sentence(tokens: Tokens, sentences: Sequence[tuple[int, int]], most: int) -> Tokens:
    """The same tokens with each sentence a window, or equal windows of at most `most` if it is longer."""
    starts = np.searchsorted(tokens.offsets[:, 1], [start for start, _ in sentences], side="right")
    cuts = [0]
    for start, end in pairwise(sorted({0, *starts.tolist(), len(tokens)})):
        pieces = -(-(end - start) // most)
        cuts += [start + (end - start) * piece // pieces for piece in range(1, pieces + 1)]
    return replace(tokens, cuts=cuts)
