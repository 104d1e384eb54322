"""Notes' states in rectangles, for heads that compare every word with many codes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from crossward.encoding.batching import by_length, rounded_up

ABSENT = -1e4


class Padded(NamedTuple):
    places: list[int]
    """Which notes these are."""
    states: Tensor
    """(notes, words, width)"""
    mask: Tensor
    """(notes, words): 0 at a word, and `ABSENT` in the padding. A note with no words has one, of zeros."""


def padded(notes: Sequence[Tensor]) -> Iterator[Padded]:
    """Notes of about equal length together."""
    device, lengths = notes[0].device, np.array([len(note) for note in notes])
    flat, starts = torch.cat([*notes, notes[0].new_zeros(1, notes[0].shape[1])]), lengths.cumsum() - lengths
    for places in by_length(lengths.tolist(), 512 if device.type == "cpu" else 8192):
        word, own = np.arange(rounded_up(max(lengths[places[0]], 1), 16)), lengths[places, None]
        index = torch.tensor(np.where(word < own, starts[places, None] + word, len(flat) - 1), device=device)
        mask = torch.tensor(np.where(word < own.clip(1), 0, ABSENT), dtype=torch.float32, device=device)
        yield Padded(places, flat.index_select(0, index.ravel()).unflatten(0, index.shape), mask)


def codes_at_once(words: int, device: torch.device) -> int:
    """How many codes to compare with these words in one product: on a CPU, as many as stay in its cache."""
    cells = 1 << (20 if device.type == "cpu" else 27)
    return max(cells >> (words - 1).bit_length(), 64)
