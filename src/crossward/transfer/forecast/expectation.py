"""The scores that a trained model's calibrated probabilities lead one to expect, and whether to trust them."""

import math
from dataclasses import dataclass, replace

import numpy as np

from crossward.models.training_sites import TrainingSites
from crossward.transfer.forecast import estimates
from crossward.transfer.forecast.billed import BilledCodes, corrected_counts
from crossward.transfer.forecast.checks import ShiftCheck, shift_checks
from crossward.transfer.forecast.estimates import ExpectedCounts, Scores
from crossward.transfer.forecast.predictor import TrainedPredictor
from crossward.transfer.forecast.shift import DistanceEstimate
from crossward.transfer.forecast.target import Target

MAX_WIDTH = 0.2
"""A figure without labels is given only if its interval is no wider."""
# The model error is the standard deviation of the score that comes from miscalibration on the new rows.
_MIN_ERROR, _ERROR_PER_CHANGE, _ERROR_PER_DISTANCE = 0.01, 0.15, 0.05
_NEW_SITE_ERROR = 1 / 3  # as a share of a new site's cost
_BILLED_ERROR = 0.02
_BILLED_SAMPLING_ERROR, _BILLED_SHIFT_ERROR = 0.6, 0.18  # as shares of the score; the first is for a single record


@dataclass(frozen=True, slots=True)
class Expectation:
    """A forecast without labels. `scores` is None if it has no ground. The rest is as in `Forecast`."""

    scores: Scores | None
    checks: list[ShiftCheck]
    distance: DistanceEstimate | None
    billed: BilledCodes | None
    new_site_cost: float | None
    new_site_share: float


def expect(predictor: TrainedPredictor, target: Target, billed: BilledCodes | None = None) -> Expectation:
    """Return what to expect of a model on the target's rows, corrected by any billed codes."""
    distance, classes = predictor.distance(target.texts.texts()), predictor.trained_classes
    ratio = distance.ratio if distance else 1
    counts = _adjusted(predictor, target.total, ratio)
    score = estimates.mean_over(list(classes.values()), estimates.f1, counts.predicted, counts.outcome)
    change = score - predictor.validation_score
    checks = shift_checks(predictor, target, change, distance)
    passed = all(check.passed for check in checks)

    loss, (new, unnamed) = predictor.new_site_loss or 0, _site_shares(predictor.profile.sites, target)
    share = new + unnamed / 2 if predictor.new_site_loss is not None and not billed else 0
    error = loss * score * _NEW_SITE_ERROR * (new + unnamed)
    if billed:
        counts = corrected_counts(target, billed, familiar=passed)
        corrected = float(estimates.f1(counts.predicted, counts.outcome)[0])
        sampling_error = _BILLED_SAMPLING_ERROR / math.sqrt(min(target.rows, billed.records))
        error = math.hypot(
            error, _BILLED_ERROR, corrected * sampling_error, corrected * _BILLED_SHIFT_ERROR * (not passed)
        )
    else:
        counts = _coded_differently(counts, loss * share)
        error = math.hypot(error, _MIN_ERROR, _ERROR_PER_CHANGE * change, _ERROR_PER_DISTANCE * (ratio - 1))
    scores = estimates.expected_scores(counts, error, classes)
    has_ground = (passed or billed) and not predictor.keeps_builtin_rulings and scores.f1.width <= MAX_WIDTH
    cost = None if predictor.new_site_loss is None else loss * score
    return Expectation(scores if has_ground else None, checks, distance, billed, cost, share)


def _site_shares(sites: TrainingSites, target: Target) -> tuple[float, float]:
    """Return the shares of the rows that are from a new site, and from a site that is not known."""
    if not sites.are_recognizable:
        return 0, 1
    new = sum(rows for site, rows in target.sites.items() if site and site not in sites)
    return new / target.rows, target.sites[""] / target.rows


def _adjusted(predictor: TrainedPredictor, total: ExpectedCounts, ratio: float) -> ExpectedCounts:
    """Adjust the counts: distant notes have more codes outside the candidates, and calibration has sampling error."""
    true_positives, false_negatives = total.outcome.reshape(2, -1)
    outcome = np.concatenate([true_positives, false_negatives * (1 + predictor.non_candidate_share * (ratio - 1))])
    inflation = 1 + outcome.sum() / max(predictor.validation_labels, 1)
    return ExpectedCounts(total.predicted, outcome, total.covariance * inflation)


def _coded_differently(counts: ExpectedCounts, share: float) -> ExpectedCounts:
    """Turn `share` of the true positives into errors, as when a site gives the same words another code."""
    true_positives, false_negatives = counts.outcome.reshape(2, -1)
    outcome = np.concatenate([true_positives * (1 - share), false_negatives + true_positives * share])
    return replace(counts, outcome=outcome)
