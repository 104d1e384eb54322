"""Ranking a note's codes as its principal diagnosis, with a linear model that starts as the built-in coder's rank."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from crossward.coding.text.ragged import IndexArray, segment_sum

_FEATURES = (
    *("billing.rank", "billing.first", "billing.billed", "billing.principal_log_odds", "billing.log_mentions"),
    *("billing.in_final", "billing.in_assessment", "billing.in_reason_for_care", "billing.in_past", "billing.symptom"),
    *("evidence.position", "evidence.log_spans", "evidence.historical"),
)
"""Stored weights are in this order, so it must never change."""
UNTRAINED_PRINCIPAL: NDArray[np.float32] = np.eye(len(_FEATURES), dtype=np.float32)[0]

_PENALTY = 2.0


def principal_ranks(
    weights: NDArray[np.float32], features: NDArray[np.float32], names: Sequence[str]
) -> NDArray[np.float32]:
    """Return a logit for each candidate. Of a note's assigned codes, the highest is the likeliest principal."""
    return np.asarray(features[:, list(map(names.index, _FEATURES))] @ weights)


def fit_principal(
    features: NDArray[np.float32], names: Sequence[str], note: IndexArray, is_principal: NDArray[np.bool_]
) -> NDArray[np.float32]:
    """Return the weights of a softmax over each note's codes, with an L2 penalty towards the built-in coder's rank.

    Args:
        features: A row for each true code.
        names: The name of each column.
        note: Each row's note. A note without a principal diagnosis among its rows is not used.
        is_principal: Whether each row is its note's principal diagnosis. A note may allow several.
    """
    from scipy.optimize import minimize

    used = np.isin(note, note[is_principal])
    if not used.any():
        return UNTRAINED_PRINCIPAL
    inputs, is_principal = features[used][:, list(map(names.index, _FEATURES))].astype(float), is_principal[used]
    notes, note = np.unique(note[used], return_inverse=True)

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        odds, change = np.exp(np.clip(inputs @ weights, -200, 200)), weights - UNTRAINED_PRINCIPAL
        total, right = (segment_sum(note, values, len(notes)) for values in (odds, odds * is_principal))
        gradient = (odds / total[note] - odds * is_principal / right[note]) @ inputs + 2 * _PENALTY * change
        return float(np.log(total / right).sum() + _PENALTY * change @ change), gradient

    return np.asarray(minimize(loss, UNTRAINED_PRINCIPAL.astype(float), jac=True, method="L-BFGS-B").x, np.float32)
