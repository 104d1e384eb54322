"""How far the MCD of sampled texts may lie from that of all of them.

Pairs that share a text are not independent, so the error follows the number of texts, not of pairs. The share of
pairs nearer than the median is a U-statistic, whose variance is that of each text's own share. The interval is the
distances at 1.96 of its standard errors on each side of one half.
"""

import math

import numpy as np

from crossward.transfer.distance.mcd import Vectors, quantiles

_MAX_TEXTS = 2000


def mcd_interval(
    a: Vectors, b: Vectors | None, median: float, sizes: tuple[int, int], shared: int = 0
) -> tuple[float, float]:
    """Return a 95% interval for the MCD of two whole sets, from the MCD of a sample of each.

    Args:
        a: The unit vectors of the first sample, in random order.
        b: Those of the second, or None for the MCD within the first set.
        median: The MCD of the samples.
        sizes: The number of texts in each whole set.
        shared: How many texts the whole sets have in common.
    """
    other = a if b is None else b
    nearer = 1 - a[:_MAX_TEXTS] @ other[:_MAX_TEXTS].T <= median
    first, second = (
        math.sqrt(nearer.mean(axis).var() / len(drawn) * (1 - len(drawn) / size))
        for axis, drawn, size in zip((1, 0), (a, other), sizes, strict=True)
    )
    overlap = 1 if b is None else shared / math.sqrt(math.prod(sizes))  # A shared text is drawn for both or neither.
    error = math.sqrt(first**2 + second**2 + 2 * overlap * first * second + 0.25 / (len(a) * len(other)))
    low, high = quantiles(a, b, levels=np.clip([0.5 - 1.96 * error, 0.5 + 1.96 * error], 0, 1).tolist())
    return low, high
