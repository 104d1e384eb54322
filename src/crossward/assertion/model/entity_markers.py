"""A sentence's tokens with the target marked, so that two diseases in one sentence can differ."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crossward.assertion.mentions.instances import Instance
from crossward.assertion.model.cue_regression import features
from crossward.encoding.encoder import Encoder

_MARKS = "{}"  # Every vocabulary has them and few notes do, so the table of word embeddings needs no new row.
_CHARACTERS_A_TOKEN = 16  # far more than any tokenizer averages


@dataclass(frozen=True, slots=True)
class Marked:
    """Token `ids`, of which `ids[first:stop]` are the target with its marks, and the target's cue `features`."""

    ids: NDArray[np.int32]
    first: int
    stop: int
    features: tuple[int, ...]
    windowed: bool
    """Whether the text goes on beyond these tokens."""


def mark(encoder: Encoder, targets: Sequence[Instance], most: int) -> list[Marked]:
    """Each target in a window of at most `most` tokens, as near its middle as the text allows."""
    pieces = [target.surroundings(most * _CHARACTERS_A_TOKEN) for target in targets]
    tokenized = encoder.tokenize([f"{left}{_MARKS[0]} {name} {_MARKS[1]}{right}" for left, name, right in pieces])
    marked = []
    for target, (left, name, right), tokens in zip(targets, pieces, tokenized, strict=True):
        first = int(np.searchsorted(tokens.offsets[:, 1], len(left), side="right"))
        stop = int(np.searchsorted(tokens.offsets[:, 0], len(left) + len(name) + 2 * len("{ ")))
        opening = max(min((first + stop - most) // 2, len(tokens) - most, first), 0)
        ids = tokens.ids[opening : opening + most].copy()
        windowed = len(ids) < len(tokens) or len(left + name + right) < len(target.text)
        marked.append(Marked(ids, first - opening, min(stop - opening, most), features(target), windowed))
    return marked
