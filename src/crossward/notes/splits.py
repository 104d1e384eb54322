"""Splits that keep a patient's notes together."""

import hashlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from crossward.errors import CrosswardError


def derive_seed(*parts: object) -> int:
    """A seed that depends on all of, say, (seed, site, round), and is the same in every process."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode("utf-8", "replace"), digest_size=4).digest())


def group_numbers(*keys: Sequence[str]) -> NDArray[np.intp]:
    """A number for each row, shared by rows linked through an equal, non-empty value of any key."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = []
    for key in keys:
        first: dict[str, int] = {}
        links += [(row, first.setdefault(value, row)) for row, value in enumerate(key) if value]
    size = len(keys[0])
    rows, others = np.array(links, dtype=np.intp).reshape(-1, 2).T
    graph = coo_array((np.ones(len(links)), (rows, others)), shape=(size, size))
    return np.asarray(connected_components(graph, directed=False)[1], dtype=np.intp)


def group_split(groups: NDArray[np.intp], shares: Sequence[float], seed: int) -> NDArray[np.intp]:
    """The part that each row falls in: whole groups at random, each to the part furthest below its share.

    A part whose whole share is smaller than a group gets one only if it would stay empty, and then one of the smallest.
    """
    _, member_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.random.default_rng(seed).permutation(len(sizes))
    parts = np.empty(len(sizes), dtype=np.intp)
    held = [0] * len(shares)
    for done, group in enumerate(order[np.argsort(-sizes[order], kind="stable")].tolist()):
        size, last_chance = int(sizes[group]), len(sizes) - done <= min(held.count(0), 2)
        fitting = [
            each
            for each, share in enumerate(shares)
            if last_chance or size <= share * len(groups) or share == max(shares)
        ]
        parts[group] = part = min(fitting, key=lambda each: held[each] / shares[each])
        held[part] += size
    return parts[member_of]


def independent_groups(*keys: Sequence[str]) -> NDArray[np.intp]:
    """`group_numbers`, of rows that can be split at all."""
    groups = group_numbers(*keys)
    if not groups.any():
        raise CrosswardError("Training needs the notes of two patients or more, so that some can be set aside.")
    return groups


def hold_out(share: float, seed: int, *keys: Sequence[str]) -> NDArray[np.bool_]:
    """About `share` of the rows, and at least one, with rows linked by any key on the same side."""
    return np.asarray(group_split(independent_groups(*keys), [1 - share, share], seed) == 1)
