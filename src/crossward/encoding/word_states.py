"""One encoder state for each word of a text of any length, encoded a clause at a time."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from crossward.encoding.encoder import Encoder, Tokens
from crossward.encoding.windows import in_windows
from crossward.notes.cleaning import HAN
from crossward.notes.sentences import split_sentences

_WORD = re.compile(rf"[{HAN}]|[^\W{HAN}]+")
_CLAUSE_WINDOW, _SENTENCE_WINDOW = 24, 64


@dataclass(frozen=True)
class WordRules:
    """Which words of a text get a state, and which of them the encoder reads together.

    In a sentence encoder every word's state takes on the meaning of its whole window. So in long windows a word is
    confused with its neighbours, and "of" or "the" can match a code best and be shown as its evidence.

    Attributes:
        stop_words: Words that get no state. Nor do numbers. With none, as in format 1, every word gets one.
        clause_words: Words that begin a window, as punctuation does. With none, as in format 1, a window is a sentence.
    """

    stop_words: Collection[str] = ()
    clause_words: Collection[str] = ()

    @classmethod
    def of(cls, wording: Mapping[str, Any]) -> Self:
        """Return the rules for the stop words and clause breaks in a `Normalizer`'s data."""
        return cls(wording["stop"].split(), wording["breaks"].split())

    def words(self, text: str) -> list[tuple[int, int]]:
        """Return the offsets of the words that get a state."""
        skipped, words = self._skipped, _WORD.finditer(text)
        return [word.span() for word in words if not skipped or not (word[0].lower() in skipped or word[0].isdigit())]

    def windows(self, text: str, tokens: Tokens, capacity: int) -> Tokens:
        """Return a text's tokens, divided into windows of at most `capacity`."""
        starts = [start for start, _ in split_sentences(text)]
        if not self.clause_words:
            return in_windows(tokens, starts, min(_SENTENCE_WINDOW, capacity))
        starts += [clause_break.end() for clause_break in self._clause_break.finditer(text)]
        return in_windows(tokens, starts, min(_CLAUSE_WINDOW, capacity))

    @cached_property
    def _skipped(self) -> frozenset[str]:
        return frozenset([*self.stop_words, *self.clause_words])

    @cached_property
    def _clause_break(self) -> re.Pattern[str]:
        return re.compile(rf"[,;:)](?!\d)|\s(?=\(|(?:{'|'.join(map(re.escape, self.clause_words))})\s)")


@dataclass(frozen=True, slots=True)
class WordAlignment:
    """A text's tokens, aligned with its words.

    Attributes:
        tokens: The tokens, in windows of one clause or less.
        offsets: Each word's (start, end) offsets.
        word_of: The index of each token's word. For a token outside any word, it is the number of words.
    """

    tokens: Tokens
    offsets: NDArray[np.int32]
    word_of: NDArray[np.int32]

    def __len__(self) -> int:
        return len(self.offsets)


def align_words(encoder: Encoder, texts: Sequence[str], rules: WordRules) -> list[WordAlignment]:
    """Tokenize texts, and align each one's tokens with its words."""
    results = []
    for text, tokens in zip(texts, encoder.tokenize(texts), strict=True):
        offsets = np.array(rules.words(text), np.int32).reshape(-1, 2)
        word = np.searchsorted(offsets[:, 1], tokens.offsets[:, 0], side="right")
        inside = np.append(offsets[:, 0], len(text))[word] < tokens.offsets[:, 1]
        windowed = rules.windows(text, tokens, encoder.capacity)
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
