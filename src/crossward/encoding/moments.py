"""The embedding moments in a model's profile: of the same vectors that `distance` compares, for a sample of texts."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from crossward.models.profile import Moments

if TYPE_CHECKING:
    from crossward.encoding.encoder import Encoder

_FEWEST, _MOST, _CHARACTERS = 100, 1000, 400_000


def moments_of(encoder: "Encoder", cleaned_texts: Iterable[str]) -> Moments:
    """Call it before the encoder is tuned."""
    texts = list(dict.fromkeys(cleaned_texts))
    order = np.random.default_rng(0).permutation(len(texts))[:_MOST].tolist()
    affordable = int(np.searchsorted(np.cumsum([len(texts[place]) for place in order]), _CHARACTERS))
    sample = [" ".join(texts[place].split()) for place in order[: max(affordable, _FEWEST)]]
    return Moments.of(encoder.embed(sample, "Profiling the notes"), len(texts))
