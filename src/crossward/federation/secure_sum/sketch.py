"""A summable sketch of counts whose keys are not known in advance, such as codes and phrases.

It is an invertible Bloom lookup table (Goodrich and Mitzenmacher 2011). A key adds `count * (1, checksum, key)` to four
cells of a table. That is linear in the counts, so the sum of several sites' tables is the table of their summed counts,
and says nothing more: not even how many sites had a key. Decoding finds a cell that holds one key, removes that key
from its other cells, and repeats.

Keys are grouped by length, with a table for each group, so that one long key does not widen every cell.
"""

import hashlib
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from crossward.federation.secure_sum.fixed_point import OutOfRangeError

KEY_WIDTHS = (8, 16, 32, 64, 256)
"""The most bytes of UTF-8 that a key of each table has."""
_HASHES = 4
_KEYS_AT_A_TIME = 32
_CELLS_PER_KEY, _SPARE_CELLS = 1.45, 200  # Decoding needs 1.30 cells a key in the limit, and more with few keys.
_MAX_COUNT = 2**32 - 1  # A count times four bytes of a key must fit in 64 bits.

Table = NDArray[np.uint64]


class UndecodableError(ValueError):
    """No cell of a table holds just one key. With another seed, the same counts will almost always decode."""


def keys_by_width(counts: Mapping[str, int]) -> list[int]:
    """Return a bound on the number of keys in each table. The sums of these over the sites decide the tables' sizes.

    It is rounded up, even from zero, or the sum for a table of one key would show how many sites have that key.
    """
    if not all(0 <= count <= _MAX_COUNT for count in counts.values()):
        raise OutOfRangeError
    return [(len(group) // _KEYS_AT_A_TIME + 1) * _KEYS_AT_A_TIME for group in _grouped(counts)]


def are_valid_sizes(keys: object) -> bool:
    """Return whether a request's numbers of keys could be a sum of results of `keys_by_width`."""
    return isinstance(keys, list) and len(keys) == len(KEY_WIDTHS) and all(type(n) is int and n > 0 for n in keys)


def table_shapes(keys: Sequence[int]) -> dict[int, tuple[int, int]]:
    """Return the shape of each table, by its key width, given the number of keys for each width."""
    return {
        width: (_HASHES * int((count * _CELLS_PER_KEY + _SPARE_CELLS) // _HASHES), 2 + width // 4)
        for width, count in zip(KEY_WIDTHS, keys, strict=True)
    }


def encode(counts: Mapping[str, int], keys: Sequence[int], seed: int) -> dict[int, Table]:
    """Return the tables of these counts, by key width.

    Args:
        counts: One site's counts.
        keys: The sum of `keys_by_width` over all the sites.
        seed: Chooses the hash functions. It is public, and the same at every site.
    """
    groups, tables = dict(zip(KEY_WIDTHS, _grouped(counts), strict=True)), {}
    for width, shape in table_shapes(keys).items():
        table, group = np.zeros(shape, np.uint64), groups[width]
        words = np.frombuffer(b"".join(key.ljust(width, b"\0") for key in group), "<u4").reshape(-1, width // 4)
        cells, rows = _entries(words, np.array(list(group.values()), np.uint64), len(table), seed)
        for column in cells.T:
            np.add.at(table, column, rows)
        tables[width] = table
    return tables


def decode(table: Table, seed: int) -> Counter[str]:
    """Return the counts in a table, or in a sum of tables. The table is emptied."""
    decoded: Counter[str] = Counter()
    changed = np.arange(len(table))
    while len(changed) and len(decoded) <= len(table):
        candidates = table[changed[table[changed, 0] > 0]]
        words, remainders = np.divmod(candidates[:, 2:], candidates[:, :1])
        is_whole = ~remainders.any(1)
        words, candidates = words[is_whole].astype("<u4"), candidates[is_whole]
        cells, rows = _entries(words, candidates[:, 0], len(table), seed)
        single = np.flatnonzero((rows == candidates).all(1))
        single = single[np.unique(rows[single, 1], return_index=True)[1]]  # A key may be alone in several cells.
        for row in single.tolist():
            key = words[row].tobytes().rstrip(b"\0").decode(errors="replace")
            if key in decoded:
                raise UndecodableError
            decoded[key] = int(rows[row, 0])
        for column in cells[single].T:
            np.subtract.at(table, column, rows[single])
        changed = np.unique(cells[single])
    if table.any():
        raise UndecodableError
    return decoded


def _grouped(counts: Mapping[str, int]) -> list[dict[bytes, int]]:
    groups: list[dict[bytes, int]] = [{} for _ in KEY_WIDTHS]
    for key, count in counts.items():
        if len(encoded := key.encode()) > KEY_WIDTHS[-1]:
            raise OutOfRangeError
        if count:
            groups[bisect_left(KEY_WIDTHS, len(encoded))][encoded] = count
    return groups


def _entries(
    words: NDArray[np.uint32], counts: NDArray[np.uint64], size: int, seed: int
) -> tuple[NDArray[np.intp], Table]:
    """Return each key's cells in a table of `size` cells, one in each quarter, and the row that it adds to them."""
    salt, part = seed.to_bytes(8, "little"), size // _HASHES
    digests = (hashlib.blake2b(key.tobytes(), digest_size=8 * (_HASHES + 1), salt=salt).digest() for key in words)
    hashes = np.frombuffer(b"".join(digests), "<u8").reshape(-1, _HASHES + 1)
    cells = (hashes[:, 1:] % part).astype(np.intp) + part * np.arange(_HASHES)
    return cells, np.column_stack([np.ones_like(counts), hashes[:, 0], words]) * counts[:, None]
