"""Intervals by resampling whole patients."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 1000
_CELLS = 1 << 23

Statistic = Callable[[NDArray[np.float64]], Mapping[str, NDArray[np.float64]]]
"""From (resamples, rows) weights to each score in each resample. NaN is undefined."""


def with_intervals(
    statistic: Statistic, groups: NDArray[np.intp], resamples: int = RESAMPLES
) -> tuple[dict[str, float | None], dict[str, tuple[float, float]]]:
    """Each score, or None where it is undefined, and its 95% interval. Rows of one group are drawn together.

    The percentiles are moved by the resamples' bias: a resample loses rare codes, which lifts every macro score.
    """
    _, group = np.unique(groups, return_inverse=True)
    count = int(group.max(initial=-1)) + 1
    estimates = {name: float(each[0]) for name, each in statistic(np.ones((1, len(group)))).items()}
    values = {name: None if np.isnan(each) else each for name, each in estimates.items()}
    if count < 2:
        return values, {}
    random = np.random.default_rng(0)
    step = max(min(_CELLS // len(group), 100), 1)
    draws = []
    for start in range(0, resamples, step):
        picks = random.integers(count, size=(min(step, resamples - start), count))
        draws.append(
            statistic(np.stack([np.bincount(each, minlength=count) for each in picks])[:, group].astype(float))
        )
    intervals = {}
    for name, estimate in estimates.items():
        drawn = np.concatenate([each[name] for each in draws])
        if not np.isnan(estimate) and len(drawn := drawn[~np.isnan(drawn)]):
            low, high = np.quantile(drawn, [0.025, 0.975]) - drawn.mean() + estimate
            intervals[name] = float(low), float(high)
    return values, intervals


def ratio(above: NDArray[np.float64], below: NDArray[np.float64], otherwise: float = 0.0) -> NDArray[np.float64]:
    return np.asarray(np.divide(above, below, out=np.full(np.shape(above), otherwise), where=below > 0))
