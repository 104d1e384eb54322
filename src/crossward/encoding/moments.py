"""The moments of a sample of text embeddings, which a model's profile stores for `distance` and `forecast`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from crossward.models.profile import Moments

if TYPE_CHECKING:
    from crossward.encoding.encoder import Encoder

_MIN_TEXTS, _MAX_TEXTS, _CHARACTER_BUDGET = 100, 1000, 200_000


def moments_of(encoder: "Encoder", cleaned_texts: Iterable[str]) -> Moments:
    """Embed a random sample of the distinct texts, and return the moments of their vectors.

    The sample has 100 to 1,000 texts, depending on their length. Call this before the encoder is fine-tuned.
    """
    texts = list(dict.fromkeys(cleaned_texts))
    order = np.random.default_rng(0).permutation(len(texts))[:_MAX_TEXTS].tolist()
    within_budget = int(np.searchsorted(np.cumsum([len(texts[index]) for index in order]), _CHARACTER_BUDGET))
    sample = [" ".join(texts[index].split()) for index in order[: max(within_budget, _MIN_TEXTS)]]
    return Moments.of(encoder.embed(sample, "Profiling the notes"), len(texts))
