"""Padding notes' word states into batches, for heads that compare every word with many codes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from crossward.encoding.batching import by_length, rounded_up

ABSENT = -1e4


class Padded(NamedTuple):
    """A padded batch of notes.

    Attributes:
        places: The index of each note in the list that was padded.
        states: The word states, of shape (notes, words, width).
        mask: An additive mask of shape (notes, words), 0 at a word and `ABSENT` at padding. An empty note is given one
            word, whose state is zeros.
    """

    places: list[int]
    states: Tensor
    mask: Tensor


def padded(notes: Sequence[Tensor]) -> Iterator[Padded]:
    """Yield padded batches of notes of similar length, given each note's (words, width) states."""
    device, lengths = notes[0].device, np.array([len(note) for note in notes])
    flat, starts = torch.cat([*notes, notes[0].new_zeros(1, notes[0].shape[1])]), lengths.cumsum() - lengths
    for batch in by_length(lengths.tolist(), 512 if device.type == "cpu" else 8192):
        word, note_lengths = np.arange(rounded_up(max(lengths[batch[0]], 1), 16)), lengths[batch, None]
        index = torch.tensor(np.where(word < note_lengths, starts[batch, None] + word, len(flat) - 1), device=device)
        mask = torch.tensor(np.where(word < note_lengths.clip(1), 0, ABSENT), dtype=torch.float32, device=device)
        yield Padded(batch, flat.index_select(0, index.ravel()).unflatten(0, index.shape), mask)


def codes_at_once(words: int, device: torch.device) -> int:
    """Return how many codes to compare with this many words in one product. On a CPU, it fits the cache."""
    cells = 1 << (20 if device.type == "cpu" else 27)
    return max(cells >> (words - 1).bit_length(), 64)
