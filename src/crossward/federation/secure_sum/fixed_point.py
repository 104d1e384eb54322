"""Fixed-point numbers as unsigned integers, whose sum with wraparound is exact in any order and under any mask."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

MAX_SITES = 256
MAX_UPDATE = 128
"""The most that one round may change a weight by. Real updates are about a thousand times smaller."""
UPDATE_STEP = 2.0**-23
REAL_STEP = 2.0**-24
_MAX_STEPS = 2**62 // MAX_SITES


class OutOfRangeError(ValueError):
    """A value is NaN, or too large for its encoding."""


def encode_update(update: NDArray[np.float32], share: ArrayLike) -> NDArray[np.uint32]:
    """Return `update * share` in 32 bits, so that a masked update is no larger than a plain one.

    Args:
        update: The change in an array of weights.
        share: The site's weight in the average: one number, or one for each row. The sites' shares add up to at most
            one, which keeps the sum within the range of one update.
    """
    _check_range(update, MAX_UPDATE)
    _check_range(2 * np.asarray(share) - 1, 1)  # From 0 to 1.
    factor = (np.asarray(share) / UPDATE_STEP).astype(np.float32)
    steps = np.asarray(update * factor.reshape(factor.shape + (1,) * (update.ndim - factor.ndim)))
    np.rint(steps, out=steps)
    return steps.astype(np.int32).view(np.uint32)


def decode_update(total: NDArray[np.uint32]) -> NDArray[np.float32]:
    """Return the weighted average of the updates whose encodings add up to `total`."""
    update = total.view(np.int32).astype(np.float32)
    update *= UPDATE_STEP
    _check_range(update, MAX_UPDATE + 1)
    return update


def encode_numbers(values: NDArray[Any]) -> NDArray[np.uint64]:
    """Return integers exactly, or real numbers as multiples of `REAL_STEP`, in 64 bits."""
    steps = np.rint(values.astype(np.float64) / REAL_STEP) if values.dtype.kind == "f" else values
    _check_range(steps, _MAX_STEPS)
    return np.asarray(steps).astype(np.int64).view(np.uint64)


def decode_numbers(total: NDArray[np.uint64], *, real: bool) -> NDArray[Any]:
    """Return the sum of the integers, or of the `real` numbers, whose encodings add up to `total`."""
    steps = total.view(np.int64)
    _check_range(steps, _MAX_STEPS * MAX_SITES)
    return np.asarray(steps * REAL_STEP) if real else steps


def _check_range(values: NDArray[Any], limit: int) -> None:
    if not (-limit <= values.min(initial=0) and values.max(initial=0) <= limit):  # NaN fails both comparisons.
        raise OutOfRangeError
