"""Confidence intervals from a cluster bootstrap, which resamples whole patients."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 1000
_MAX_WEIGHTS_PER_BATCH = 1 << 23

Statistic = Callable[[NDArray[np.float64]], Mapping[str, NDArray[np.float64]]]
"""Maps row weights of shape (resamples, rows) to each metric's value in each resample, or NaN where it is undefined."""


def with_intervals(
    statistic: Statistic, groups: NDArray[np.intp], resamples: int = RESAMPLES
) -> tuple[dict[str, float | None], dict[str, tuple[float, float]]]:
    """Return each metric's value, or None where it is undefined, and its 95% confidence interval.

    The percentile interval is shifted by the bootstrap's bias, because a resample loses rare codes, which raises every
    macro score. With fewer than two groups there are no intervals.

    Args:
        statistic: Computes the metrics from row weights.
        groups: Each row's group. The rows of a group are resampled together.
        resamples: The number of bootstrap resamples.
    """
    _, group = np.unique(groups, return_inverse=True)
    count = int(group.max(initial=-1)) + 1
    estimates = {name: float(value[0]) for name, value in statistic(np.ones((1, len(group)))).items()}
    values = {name: None if np.isnan(value) else value for name, value in estimates.items()}
    if count < 2:
        return values, {}
    random = np.random.default_rng(0)
    batch_size = max(min(_MAX_WEIGHTS_PER_BATCH // len(group), 100), 1)
    draws = []
    for start in range(0, resamples, batch_size):
        picks = random.integers(count, size=(min(batch_size, resamples - start), count))
        draws.append(
            statistic(np.stack([np.bincount(picked, minlength=count) for picked in picks])[:, group].astype(float))
        )
    intervals = {}
    for name, estimate in estimates.items():
        drawn = np.concatenate([draw[name] for draw in draws])
        if not np.isnan(estimate) and len(drawn := drawn[~np.isnan(drawn)]):
            low, high = np.quantile(drawn, [0.025, 0.975]) - drawn.mean() + estimate
            intervals[name] = float(low), float(high)
    return values, intervals


def proportion_interval(value: float, bounds: tuple[float, float], count: int) -> tuple[float, float]:
    """Return the bootstrap interval of a score that lies from 0 to 1, cut to that range.

    If every resample gave the same score, as with one label or no errors, the interval would have no width. Wilson's
    interval for `count` independent observations is then returned instead.
    """
    low, high = bounds
    if high - low < 1e-9:
        weight = 1.96**2 / max(count, 1)
        half = (weight * value * (1 - value) + weight**2 / 4) ** 0.5
        low, high = ((value + weight / 2 + sign * half) / (1 + weight) for sign in (-1, 1))
    return max(min(low, value), 0.0), min(max(high, value), 1.0)


def ratio(
    numerator: NDArray[np.float64], denominator: NDArray[np.float64], otherwise: float = 0.0
) -> NDArray[np.float64]:
    """Divide element by element, giving `otherwise` where the denominator is zero."""
    return np.asarray(
        np.divide(numerator, denominator, out=np.full(np.shape(numerator), otherwise), where=denominator > 0)
    )
