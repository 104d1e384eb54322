"""The word states of a set of notes that training goes over many times."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from crossward.encoding.batching import by_length
from crossward.encoding.encoder import Encoder
from crossward.encoding.word_states import word_states, worded
from crossward.models.profile import Moments
from crossward.progress import progress

_CACHE_BYTES = 3 << 29
_TOKENS_AT_ONCE = 20_000
_PROFILED_NOTES = 1000


class NoteStates:
    """Under a frozen encoder, states are kept in memory up to 1.5 GiB, and the rest computed again each time."""

    def __init__(self, encoder: Encoder, texts: Sequence[str], *, frozen: bool) -> None:
        self.encoder, self.frozen = encoder, frozen
        self.texts = [
            each for start in range(0, len(texts), 1000) for each in worded(encoder, texts[start : start + 1000])
        ]
        self.lengths = np.array([len(text.tokens) for text in self.texts])
        self._kept: dict[int, Tensor] = {}

    @torch.no_grad()
    def prepare(self, profiled: Sequence[int]) -> Moments:
        """Fill the cache, and give the moments of some of the `profiled` notes' mean states, before any tuning."""
        sample = set(profiled[:: len(profiled) // _PROFILED_NOTES + 1])
        sizes = np.cumsum([2 * self.encoder.width * len(text) for text in self.texts])
        cached = int(np.searchsorted(sizes, _CACHE_BYTES)) if self.frozen else 0
        rows = np.array(sorted(sample | set(range(cached))), np.intp)
        means = []
        with progress("Encoding notes", len(rows)) as advance:
            for batch in by_length(self.lengths[rows].tolist(), _TOKENS_AT_ONCE):
                for row, states in zip(rows[batch].tolist(), self[rows[batch].tolist()], strict=True):
                    if row < cached:
                        self._kept[row] = states.to("cpu", torch.bfloat16)
                    if row in sample and len(states):
                        means.append(states.float().mean(0).cpu().numpy())
                advance(len(batch))
        return Moments.of(np.array(means))

    def __getitem__(self, rows: Sequence[int]) -> list[Tensor]:
        missing = [row for row in rows if row not in self._kept]
        computed = dict(zip(missing, word_states(self.encoder, [self.texts[row] for row in missing]), strict=True))
        return [computed[row] if row in computed else self._kept[row].to(self.encoder.device) for row in rows]
