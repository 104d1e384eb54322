"""Splitting data so that all of a patient's notes fall on the same side."""

import hashlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from crossward.errors import CrosswardError


def derive_seed(*parts: object) -> int:
    """Return a seed derived from several values, such as (seed, site, round). It is the same in every process."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode("utf-8", "replace"), digest_size=4).digest())


def group_numbers(*keys: Sequence[str]) -> NDArray[np.intp]:
    """Return a group number for each row.

    Args:
        keys: Columns of ids, such as patients and texts. Rows that share a non-empty value in any column are in one
            group, directly or through other rows.
    """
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
    """Assign whole groups of rows to parts of given sizes, and return each row's part.

    Groups are taken largest first, with ties in random order, and each goes to the part furthest below its share. A
    group larger than a part's entire share goes to that part only if the part would otherwise stay empty.

    Args:
        groups: Each row's group number.
        shares: The fraction of the rows that each part should get.
        seed: The seed of the random order.
    """
    _, group_of_row, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = np.random.default_rng(seed).permutation(len(sizes))
    parts = np.empty(len(sizes), dtype=np.intp)
    part_sizes = [0] * len(shares)
    for assigned, group in enumerate(order[np.argsort(-sizes[order], kind="stable")].tolist()):
        size, last_chance = int(sizes[group]), len(sizes) - assigned <= min(part_sizes.count(0), 2)
        eligible = [
            candidate
            for candidate, share in enumerate(shares)
            if last_chance or size <= share * len(groups) or share == max(shares)
        ]
        parts[group] = part = min(eligible, key=lambda candidate: part_sizes[candidate] / shares[candidate])
        part_sizes[part] += size
    return parts[group_of_row]


def independent_groups(*keys: Sequence[str]) -> NDArray[np.intp]:
    """Like `group_numbers`, but raise an error if all rows are in one group and so cannot be split."""
    groups = group_numbers(*keys)
    if not groups.any():
        raise CrosswardError("Training needs the notes of two patients or more, so that some can be held out.")
    return groups


def hold_out(share: float, seed: int, *keys: Sequence[str]) -> NDArray[np.bool_]:
    """Return a mask of the rows to hold out: about `share` of them, at least one, in whole groups by `keys`."""
    return np.asarray(group_split(independent_groups(*keys), [1 - share, share], seed) == 1)
