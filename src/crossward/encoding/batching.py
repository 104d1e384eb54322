"""Batches of about equal length under a budget of tokens, so that little time goes on padding."""

from bisect import bisect_left, insort
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np


class PackedRow(NamedTuple):
    width: int
    places: list[int]


def by_length(lengths: Sequence[int], budget: int) -> list[list[int]]:
    """Places in `lengths`, longest first, in batches that pad to at most `budget`. One over it goes alone."""
    batches: list[list[int]] = []
    for place in np.argsort(-np.asarray(lengths, dtype=np.int64), kind="stable").tolist():
        if batches and (len(batches[-1]) + 1) * max(lengths[batches[-1][0]], 1) <= budget:
            batches[-1].append(place)
        else:
            batches.append([place])
    return batches


def shuffled(lengths: Sequence[int], budget: int, most: int, seed: int) -> list[list[int]]:
    """Places in `lengths` in random batches, each of at most `most` that together stay within `budget`."""
    batches: list[list[int]] = []
    used = 0
    for place in np.random.default_rng(seed).permutation(len(lengths)).tolist():
        if not batches or len(batches[-1]) == most or used + lengths[place] > budget:
            batches.append([])
            used = 0
        batches[-1].append(place)
        used += lengths[place]
    return batches


def most_notes(batch_tokens: int) -> int:
    """The most notes in a training step: 32, and more in proportion once --batch-tokens is raised for a GPU."""
    return max(batch_tokens // 128, 32)


def packed(lengths: Sequence[int], width_for: Callable[[int], int]) -> list[PackedRow]:
    """Longest first, each into the line that it fills best, or else into a new one of the width for its length."""
    lines: list[PackedRow] = []
    by_room: list[tuple[int, int]] = []
    for place in sorted(range(len(lengths)), key=lambda each: -lengths[each]):
        if (at := bisect_left(by_room, (lengths[place], 0))) < len(by_room):
            room, line = by_room.pop(at)
        else:
            room, line = width_for(lengths[place]), len(lines)
            lines.append(PackedRow(room, []))
        lines[line].places.append(place)
        insort(by_room, (room - lengths[place], line))
    return lines


def rounded_up(length: int, multiple: int) -> int:
    return -(-length // multiple) * multiple
