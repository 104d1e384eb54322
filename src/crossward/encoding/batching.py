"""Grouping sequences into batches under a token budget, with little padding."""

from bisect import bisect_left, insort
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np


class PackedRow(NamedTuple):
    """A row of `width` token slots, shared by the sequences at `indices`."""

    width: int
    indices: list[int]


def by_length(lengths: Sequence[int], budget: int) -> list[list[int]]:
    """Group sequences of similar length into batches, longest first, and return their indices.

    A batch has at most `budget` tokens once padded. A sequence longer than that is a batch by itself.
    """
    batches: list[list[int]] = []
    for index in np.argsort(-np.asarray(lengths, dtype=np.int64), kind="stable").tolist():
        if batches and (len(batches[-1]) + 1) * max(lengths[batches[-1][0]], 1) <= budget:
            batches[-1].append(index)
        else:
            batches.append([index])
    return batches


def shuffled(lengths: Sequence[int], budget: int, max_size: int, seed: int) -> list[list[int]]:
    """Group sequences into random batches, and return their indices.

    Args:
        lengths: Each sequence's length.
        budget: The maximum total length of a batch. A longer sequence is a batch by itself.
        max_size: The maximum number of sequences in a batch.
        seed: The seed of the shuffle.
    """
    batches: list[list[int]] = []
    used = 0
    for index in np.random.default_rng(seed).permutation(len(lengths)).tolist():
        if not batches or len(batches[-1]) == max_size or used + lengths[index] > budget:
            batches.append([])
            used = 0
        batches[-1].append(index)
        used += lengths[index]
    return batches


def most_notes(batch_tokens: int) -> int:
    """Return the maximum number of notes in a training step: 32, or more if `batch_tokens` is above 4,096."""
    return max(batch_tokens // 128, 32)


def packed(lengths: Sequence[int], width_for: Callable[[int], int]) -> list[PackedRow]:
    """Pack sequences into rows by best-fit decreasing. `width_for` gives a new row's width from its first length."""
    rows: list[PackedRow] = []
    by_room: list[tuple[int, int]] = []
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        if (position := bisect_left(by_room, (lengths[index], 0))) < len(by_room):
            room, row = by_room.pop(position)
        else:
            room, row = width_for(lengths[index]), len(rows)
            rows.append(PackedRow(room, []))
        rows[row].indices.append(index)
        insort(by_room, (room - lengths[index], row))
    return rows


def rounded_up(length: int, multiple: int) -> int:
    """Round `length` up to a multiple of `multiple`."""
    return -(-length // multiple) * multiple
