"""The word states of a set of notes that training goes over many times."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from crossward.encoding.batching import by_length
from crossward.encoding.encoder import Encoder
from crossward.encoding.word_states import align_words, word_states
from crossward.progress import progress

_CACHE_BYTES = 3 << 29
_TOKENS_AT_ONCE = 20_000


class NoteStates:
    """Under a frozen encoder, states are kept in memory up to 1.5 GiB, and the rest computed again each time."""

    def __init__(self, encoder: Encoder, texts: Sequence[str], *, frozen: bool) -> None:
        self.encoder, self.frozen = encoder, frozen
        self.texts = [
            each for start in range(0, len(texts), 1000) for each in align_words(encoder, texts[start : start + 1000])
        ]
        self.lengths = np.array([len(text.tokens) for text in self.texts])
        self._kept: dict[int, Tensor] = {}
        if frozen:
            self._fill_cache()

    @torch.no_grad()
    def _fill_cache(self) -> None:
        sizes = np.cumsum([2 * self.encoder.width * len(text) for text in self.texts])
        cached = int(np.searchsorted(sizes, _CACHE_BYTES))
        with progress("Encoding notes", cached) as advance:
            for rows in by_length(self.lengths[:cached].tolist(), _TOKENS_AT_ONCE):
                self._kept.update(zip(rows, (each.to("cpu", torch.bfloat16) for each in self[rows]), strict=True))
                advance(len(rows))

    def __getitem__(self, rows: Sequence[int]) -> list[Tensor]:
        missing = [row for row in rows if row not in self._kept]
        computed = dict(zip(missing, word_states(self.encoder, [self.texts[row] for row in missing]), strict=True))
        return [computed[row] if row in computed else self._kept[row].to(self.encoder.device) for row in rows]
