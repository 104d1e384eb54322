"""One encoder state for each word of a text of any length, encoded a sentence at a time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from crossward.encoding.encoder import Encoder, Tokens
from crossward.encoding.windows import by_sentence
from crossward.notes.cleaning import HAN
from crossward.notes.sentences import split_sentences

_WORD = re.compile(rf"[{HAN}]|[^\W{HAN}]+")
_WINDOW = 64  # short windows keep a word's state about that word, and attention within them is cheap


@dataclass(frozen=True, slots=True)
class WordAlignment:
    """A text's tokens, aligned with its words.

    Attributes:
        tokens: The tokens, in windows of one sentence or less.
        offsets: Each word's (start, end) offsets.
        word_of: The index of each token's word. For a token outside any word, it is the number of words.
    """

    tokens: Tokens
    offsets: NDArray[np.int32]
    word_of: NDArray[np.int32]

    def __len__(self) -> int:
        return len(self.offsets)


def align_words(encoder: Encoder, texts: Sequence[str]) -> list[WordAlignment]:
    """Tokenize texts, and align each one's tokens with its words."""
    results = []
    for text, tokens in zip(texts, encoder.tokenize(texts), strict=True):
        offsets = np.array([word.span() for word in _WORD.finditer(text)], np.int32).reshape(-1, 2)
        word = np.searchsorted(offsets[:, 1], tokens.offsets[:, 0], side="right")
        inside = np.append(offsets[:, 0], len(text))[word] < tokens.offsets[:, 1]
        windowed = by_sentence(tokens, split_sentences(text), min(_WINDOW, encoder.capacity))
        results.append(WordAlignment(windowed, offsets, np.where(inside, word, len(offsets)).astype(np.int32)))
    return results


def word_states(encoder: Encoder, texts: Sequence[WordAlignment]) -> list[Tensor]:
    """Return a (words, width) tensor for each text. A word's state is the mean of its tokens' states."""
    if not texts:
        return []
    sizes = np.array([len(text) for text in texts])
    starts, no_word = sizes.cumsum() - sizes, sizes.sum()
    placed = zip(texts, starts, strict=True)
    word = np.concatenate([np.where(text.word_of < len(text), text.word_of + start, no_word) for text, start in placed])
    states = encoder.states([text.tokens for text in texts])
    sums = states.new_zeros(no_word + 1, encoder.width).index_add(0, torch.tensor(word, device=states.device), states)
    tokens = torch.tensor(np.bincount(word, minlength=no_word + 1).clip(1), device=states.device)
    return list((sums / tokens[:, None])[:-1].split(sizes.tolist()))
