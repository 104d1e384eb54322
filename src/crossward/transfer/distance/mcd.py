"""The Median Cosine Distance, and other quantiles of the distances of all pairs, without holding the pairs.

A random sample of pairs brackets each quantile. One pass over all the pairs, a tile at a time, then counts those that
are nearer than the bracket and tallies those inside it. The sample decides only how much is tallied, never the result.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crossward.errors import CrosswardError

Vectors = NDArray[np.float32]

_TILE = 1024
_MAX_PAIRS_IN_MEMORY = 4_000_000
_PAIRS_PER_SAMPLE = 4000
_MIN_SAMPLED_PAIRS = 10_000
_MARGIN = 5.0
"""Half a bracket's width, in standard errors. About one bracket in a million misses, which costs a second pass."""
_ROUNDING = 1e-5
"""An upper bound on the difference between two float32 sums of the same products."""
_STEPS = 2**24
"""In float32, one minus a cosine is always a multiple of 1 / _STEPS, so a histogram with that bin width is exact."""


def mcd(a: ArrayLike, b: ArrayLike | None = None) -> float:
    """The median cosine distance from the rows of `a` to those of `b`, or between different rows of `a`."""
    return quantiles(a, b, levels=[0.5])[0]


def quantiles(a: ArrayLike, b: ArrayLike | None = None, *, levels: Sequence[float]) -> list[float]:
    """Return exact quantiles of the cosine distances of all pairs, as `numpy.quantile` would in float32."""
    pairs = _Pairs(a, b)
    if pairs.count <= _MAX_PAIRS_IN_MEMORY:
        distances = _distances(np.concatenate([tile.flatten() for tile in pairs.tiles()]))
        return [float(quantile) for quantile in np.quantile(distances.astype(np.float64), levels)]
    sample = pairs.sample(max(pairs.count // _PAIRS_PER_SAMPLE, _MIN_SAMPLED_PAIRS))
    found: dict[float, float] = {}
    margin = _MARGIN
    while missing := set(levels) - set(found):
        brackets = {level: _Bracket(*_around(sample, level, margin)) for level in missing}
        for tile in pairs.tiles():
            for bracket in brackets.values():
                bracket.count(tile)
        for level, bracket in brackets.items():
            if (value := bracket.at(level * (pairs.count - 1))) is not None:
                found[level] = value
        margin = 4 * margin + 1
    return [found[level] for level in levels]


def unit_length(vectors: ArrayLike) -> Vectors:
    """Return the rows scaled to length 1. A row of zeros is unchanged, and so is at distance 1 from everything."""
    rows = np.asarray(vectors, np.float32)
    if rows.ndim != 2:
        raise CrosswardError(f"Distances need one vector a row, but the array has the shape {rows.shape}.")
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))
    if not np.isfinite(lengths).all():
        raise CrosswardError("A vector holds a value that is not a finite number, so it has no distance.")
    return rows / np.where(lengths > 0, lengths, 1).astype(np.float32)[:, None]


class _Pairs:
    """All the pairs of a row of `a` with a row of `b` or, without `b`, of two different rows of `a`."""

    def __init__(self, a: ArrayLike, b: ArrayLike | None) -> None:
        self.within = b is None
        self.a = unit_length(a)
        self.b = self.a if b is None else unit_length(b)
        self.count = math.comb(len(self.a), 2) if self.within else len(self.a) * len(self.b)
        if not self.count:
            raise CrosswardError("A distance needs two texts: one in each set, or two in a set that is measured alone.")
        if self.a.shape[1] != self.b.shape[1]:
            raise CrosswardError("The two sets' vectors differ in width. Embed both with the same encoder.")

    def tiles(self) -> Iterator[Vectors]:
        """The cosine of every pair, once. Each tile is overwritten by the next."""
        buffer = np.empty(_TILE * _TILE, np.float32)
        for top in range(0, len(self.a), _TILE):
            rows = self.a[top : top + _TILE]
            step = _TILE * _TILE // len(rows)
            for left in range(top if self.within else 0, len(self.b), step):
                columns = self.b[left : left + step]
                tile = np.matmul(rows, columns.T, out=buffer[: len(rows) * len(columns)].reshape(len(rows), -1))
                yield tile[~np.tri(*tile.shape, dtype=np.bool_)] if self.within and left == top else tile.ravel()

    def sample(self, size: int) -> Vectors:
        """The distances of pairs drawn with replacement, in rising order."""
        rng = np.random.default_rng(0)
        cosines = np.empty(size, np.float32)
        for start in range(0, size, _TILE):
            count = min(_TILE, size - start)
            first = rng.integers(len(self.a), size=count)
            second = rng.integers(len(self.b) - self.within, size=count)
            if self.within:
                second += second >= first
            cosines[start : start + count] = np.einsum("ij,ij->i", self.a[first], self.b[second])
        return np.sort(_distances(cosines))


class _Bracket:
    """How many pairs are nearer than a range of distances, and how many lie at each distance inside it."""

    def __init__(self, low: float, high: float) -> None:
        self.max_cosine, self.min_cosine = np.float32(1 - low + _ROUNDING), np.float32(1 - high - _ROUNDING)
        if low == 0:
            self.max_cosine = np.float32(np.inf)
        if high == 2:
            self.min_cosine = np.float32(-np.inf)
        self.first, last = _steps(np.array([self.max_cosine, self.min_cosine]))
        self.histogram = np.zeros(last - self.first + 1, np.int64)
        self.nearer = 0

    def count(self, cosines: Vectors) -> None:
        nearer = cosines > self.max_cosine
        self.nearer += int(np.count_nonzero(nearer))
        inside = np.flatnonzero((cosines >= self.min_cosine) ^ nearer)
        np.add.at(self.histogram, _steps(cosines[inside]) - self.first, 1)

    def at(self, rank: float) -> float | None:
        """Return the distance of this rank, counted from 0 and interpolated, or None if it is outside the bracket."""
        filled = np.flatnonzero(self.histogram)
        reached = self.nearer + np.cumsum(self.histogram[filled])
        if not len(filled) or rank < self.nearer or math.ceil(rank) >= reached[-1]:
            return None
        indices = np.searchsorted(reached, [math.floor(rank), math.ceil(rank)], side="right")
        below, above = (self.first + filled[indices]) / _STEPS
        return float(below + (above - below) * (rank % 1))


def _distances(cosines: Vectors) -> Vectors:
    return np.asarray(np.clip(np.float32(1) - cosines, 0, 2))


def _steps(cosines: Vectors) -> NDArray[np.int64]:
    return (_distances(cosines) * _STEPS).astype(np.int64)


def _around(sample: Vectors, level: float, margin: float) -> tuple[float, float]:
    """The sorted sample's values at `margin` standard errors on each side of a quantile."""
    half_width = margin * math.sqrt(max(len(sample) * level * (1 - level), 1))
    low, high = math.floor(len(sample) * level - half_width) - 1, math.ceil(len(sample) * level + half_width)
    return float(sample[low]) if low >= 0 else 0.0, float(sample[high]) if high < len(sample) else 2.0
