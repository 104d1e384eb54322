"""What validation shows of a site's labels: whether they are billed codes, and whether they code what a note denies.

Both are read from histograms, which add up across the sites of a federation.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from crossward.coding.results import Scope
from crossward.models.histogram import LOGITS, Calibration, Histogram

DENIED = "denied"
"""The key in `Profile.validation` of the candidates whose only evidence is denied, a relative's or hypothetical."""
BILLABLE = "billable"
"""The key of the true codes: the billable ones are `right`, and the others `never_proposed`."""
BUILT_IN = {scope: f"built-in, {scope}" for scope in Scope}
"""The keys of the codes that the built-in coder assigns in each scope."""

_MIN_DENIED_LABELS, _MIN_DENIED_SHARE = 10, 0.02  # fewer may be the cues' own mistakes
_MIN_BILLABLE_SHARE = 0.9


def of_assigned(right: int, assigned: int, true: int) -> Histogram:
    """Return the histogram of codes that were assigned without a score."""
    return Histogram.of(np.ones(assigned), np.arange(assigned) < right, true - right)


def builtin_f1(validation: Mapping[str, Histogram]) -> dict[Scope, float]:
    """Return the built-in coder's micro-F1 in each scope that it has for this code system."""
    return {scope: validation[key].f1(Calibration(), 0.5) for scope, key in BUILT_IN.items() if key in validation}


def scope_of(validation: Mapping[str, Histogram]) -> Scope:
    """Return billed if the labels are billable, and more like the built-in coder's claims than like all it finds."""
    f1 = builtin_f1(validation)
    if Scope.BILLED not in f1:
        return Scope.MENTIONED
    billable, others = validation[BILLABLE].right.sum(), validation[BILLABLE].never_proposed
    are_billed = f1[Scope.BILLED] > f1[Scope.MENTIONED] and billable >= _MIN_BILLABLE_SHARE * (billable + others)
    return Scope.BILLED if are_billed else Scope.MENTIONED


def codes_what_is_denied(validation: Mapping[str, Histogram]) -> bool:
    """Whether the denied codes that the scorer would assign raise F1, and are too many labels to be a slip."""
    if DENIED not in validation:  # a federation that release 0.1.0 validated
        return True
    codes, denied = validation["codes"], validation[DENIED]
    threshold, labels = codes.best_threshold(), codes.right.sum() + codes.never_proposed
    assigned = codes.calibration()(LOGITS) >= threshold
    right, wrong = denied.right[assigned].sum(), denied.wrong[assigned].sum()
    return bool(right >= max(_MIN_DENIED_LABELS, _MIN_DENIED_SHARE * labels, threshold * (right + wrong)))


def without_denied(validation: Mapping[str, Histogram]) -> Histogram:
    """Return the histogram of the candidates, as if the denied ones had never been proposed."""
    codes, denied = validation["codes"], validation[DENIED]
    missed = codes.never_proposed + int(denied.right.sum())
    return replace(codes, right=codes.right - denied.right, wrong=codes.wrong - denied.wrong, never_proposed=missed)
