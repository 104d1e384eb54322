"""Entity markers: braces around the disease, so that the encoder can tell apart two diseases in one sentence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crossward.assertion.mentions.instances import Instance
from crossward.assertion.model.cue_regression import features
from crossward.encoding.encoder import Encoder

_MARKERS = "{}"  # Every vocabulary has them and few notes do, so no new word embedding is needed.
_MAX_CHARACTERS_PER_TOKEN = 16  # far more than any tokenizer averages


@dataclass(frozen=True, slots=True)
class MarkedTokens:
    """An instance tokenized with entity markers.

    Attributes:
        ids: The token ids.
        first: The index of the opening marker in `ids`.
        stop: The index just past the closing marker.
        features: The instance's cue features.
        windowed: Whether the text was longer than these tokens.
    """

    ids: NDArray[np.int32]
    first: int
    stop: int
    features: tuple[int, ...]
    windowed: bool


def add_entity_markers(encoder: Encoder, instances: Sequence[Instance], max_tokens: int) -> list[MarkedTokens]:
    """Tokenize each instance with markers, in a window of at most `max_tokens` centred on the disease."""
    pieces = [instance.surroundings(max_tokens * _MAX_CHARACTERS_PER_TOKEN) for instance in instances]
    tokenized = encoder.tokenize([f"{left}{_MARKERS[0]} {name} {_MARKERS[1]}{right}" for left, name, right in pieces])
    marked = []
    for instance, (left, name, right), tokens in zip(instances, pieces, tokenized, strict=True):
        first = int(np.searchsorted(tokens.offsets[:, 1], len(left), side="right"))
        stop = int(np.searchsorted(tokens.offsets[:, 0], len(left) + len(name) + 2 * len("{ ")))
        offset = max(min((first + stop - max_tokens) // 2, len(tokens) - max_tokens, first), 0)
        ids = tokens.ids[offset : offset + max_tokens].copy()
        windowed = len(ids) < len(tokens) or len(left + name + right) < len(instance.text)
        marked.append(MarkedTokens(ids, first - offset, min(stop - offset, max_tokens), features(instance), windowed))
    return marked
