"""The word states of a set of training notes, cached across epochs where possible."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from crossward.encoding.batching import by_length
from crossward.encoding.encoder import Encoder
from crossward.encoding.word_states import WordRules, align_words, word_states
from crossward.progress import progress

_CACHE_BYTES = 3 << 29
_BATCH_TOKENS = 20_000


class NoteStates:
    """Gives the word states of notes by their indices.

    Args:
        encoder: The encoder.
        texts: The notes' cleaned texts.
        rules: Which words get a state.
        frozen: Whether the encoder stays unchanged. If so, up to 1.5 GiB of states are cached in memory. Any others are
            recomputed on each access.
    """

    def __init__(self, encoder: Encoder, texts: Sequence[str], rules: WordRules, *, frozen: bool) -> None:
        self.encoder, self.rules, self.frozen = encoder, rules, frozen
        self.texts = [
            aligned
            for start in range(0, len(texts), 1000)
            for aligned in align_words(encoder, texts[start : start + 1000], rules)
        ]
        self.lengths = np.array([len(text.tokens) for text in self.texts])
        self._cache: dict[int, Tensor] = {}
        if frozen:
            self._fill_cache()

    @torch.no_grad()
    def _fill_cache(self) -> None:
        sizes = np.cumsum([2 * self.encoder.width * len(text) for text in self.texts])
        cached = int(np.searchsorted(sizes, _CACHE_BYTES))
        with progress("Encoding notes", cached) as advance:
            for rows in by_length(self.lengths[:cached].tolist(), _BATCH_TOKENS):
                self._cache.update(zip(rows, (states.to("cpu", torch.bfloat16) for states in self[rows]), strict=True))
                advance(len(rows))

    def __getitem__(self, rows: Sequence[int]) -> list[Tensor]:
        missing = [row for row in rows if row not in self._cache]
        computed = dict(zip(missing, word_states(self.encoder, [self.texts[row] for row in missing]), strict=True))
        return [computed[row] if row in computed else self._cache[row].to(self.encoder.device) for row in rows]
