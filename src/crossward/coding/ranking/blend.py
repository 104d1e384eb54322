"""Blending the scorer's logit with the built-in coder's, so that a few notes do not undo what it already knows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from crossward.coding.sources.billed_codes import LOGIT_SHIFT

BLENDED = ("billing.billed_logit", "billing.mentioned_logit")
UNTRAINED_BLEND = np.array([0, 1, 0, -LOGIT_SHIFT], np.float32)
"""The weights of the scorer's logit and of the `BLENDED` features, and a bias, that give the built-in coder's claim."""

_PENALTY = np.array([5, 5, 5, 0.05])


def blended(
    weights: NDArray[np.float32], logits: NDArray[np.float32], features: NDArray[np.float32], names: Sequence[str]
) -> NDArray[np.float32]:
    """Return each candidate's final logit."""
    return np.asarray(_inputs(logits, features, names) @ weights, np.float32)


def fit_blend(
    logits: NDArray[np.float32], features: NDArray[np.float32], names: Sequence[str], labels: NDArray[np.bool_]
) -> NDArray[np.float32]:
    """Return the weights of a logistic regression on out-of-fold logits, with an L2 penalty towards no training."""
    from scipy.optimize import minimize
    from scipy.special import expit

    inputs = _inputs(logits, features, names).astype(float)

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        final, change = inputs @ weights, weights - UNTRAINED_BLEND
        value = np.logaddexp(0, final).sum() - final[labels].sum() + _PENALTY @ change**2
        return float(value), (expit(final) - labels) @ inputs + 2 * _PENALTY * change

    bounds = [(0, None)] * 3 + [(None, None)]
    return np.asarray(minimize(loss, UNTRAINED_BLEND.astype(float), jac=True, bounds=bounds).x, np.float32)


def _inputs(logits: NDArray[np.float32], features: NDArray[np.float32], names: Sequence[str]) -> NDArray[np.float32]:
    return np.column_stack([logits, features[:, list(map(names.index, BLENDED))], np.ones_like(logits)])
