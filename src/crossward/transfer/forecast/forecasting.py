"""`forecast`: a model's expected scores on unlabelled rows, computed from its calibrated probabilities.

The intervals widen as the rows get further from the training data.
"""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from crossward.errors import CrosswardError
from crossward.models.folder import ModelFolder
from crossward.notes.columns import Layout
from crossward.notes.reading import Note
from crossward.notes.tables import Source
from crossward.progress import progress
from crossward.transfer.embedding import normalize
from crossward.transfer.forecast import estimates, shift
from crossward.transfer.forecast.estimates import Array, Estimate, ExpectedCounts, LabelledRow
from crossward.transfer.forecast.models import load_predictor
from crossward.transfer.forecast.predictor import CountPredictor, ScoredRow
from crossward.transfer.forecast.sampling import read_sample, scale_weights
from crossward.transfer.forecast.shift import DistanceEstimate, LabelShift
from crossward.transfer.texts import TextSet

_MAX_EMBEDDED = 500
# The model error is the standard deviation of the score that comes from miscalibration on the new rows.
_MIN_ERROR, _ERROR_PER_CHANGE, _ERROR_PER_DISTANCE = 0.01, 0.15, 0.05
_NEW_SITE_ERROR, _UNNAMED_SITE_ERROR = 1 / 3, 1 / 2  # as shares of a new site's cost
_MAX_CHANGE, _MAX_DISTANCE_RATIO, _MAX_CANDIDATE_RATIO, _TOO_FAR_ERROR = 0.2, 1.5, 3, 0.15
_NOTICEABLE_CHANGE = 0.03  # a change of score that a user would notice
_MAX_INTERVAL_WIDTH = 0.25
_MEASURES = {"f1": estimates.f1, "precision": estimates.precision, "recall": estimates.recall}


class Verdict(StrEnum):
    """A forecast's conclusion in words."""

    AS_GOOD = "about as good as on its own validation data, or better"
    WORSE = "worse than on its own validation data"
    UNSURE = "too little to go on: add more notes, or label some"
    TOO_FAR = "too far from what this model has seen: label these notes"


@dataclass(frozen=True, slots=True)
class Forecast:
    """The result of `forecast`.

    `estimate`, `low` and `high` are the expected value and 90% interval of `metric`, which is micro-F1 for a coder and
    macro-F1 for an assertion model. `shifted` lists the chapters or classes whose share differs from training. `rows`
    counts the rows forecast, and `labelled` those in the labelled sample.
    """

    metric: str
    estimate: float
    low: float
    high: float
    verdict: Verdict
    precision: Estimate
    recall: Estimate
    classes: dict[str, Estimate]
    """Each class's F1, for an assertion model."""
    validation: float
    """The same metric on the model's own validation data."""
    mcd: float | None
    """The estimated MCD to the training data, and `training_mcd` that within it. None without an encoder."""
    training_mcd: float | None
    new_site_cost: float | None
    """The score that a new site's coding practice would cost. None unless the model was trained on several sites."""
    new_site_share: float
    """The share of that cost in the estimate: all for notes from a new site, and half for notes with no site."""
    shifted: list[LabelShift]
    rows: int
    labelled: int

    def to_data(self) -> dict[str, Any]:
        """Return the forecast as JSON values."""
        return asdict(self)


@dataclass(frozen=True, slots=True)
class TargetSummary:
    """The totals over the unlabelled rows from which a forecast is computed."""

    rows: int
    texts: TextSet
    total: ExpectedCounts
    candidates: int
    labels: Counter[str]
    distance: DistanceEstimate | None
    at_new_sites: int
    at_unnamed_sites: int


def forecast(
    notes: Source,
    model: str | Path,
    *,
    labelled: Source | None = None,
    layout: Layout | None = None,
    device: str | None = None,
) -> Forecast:
    """Estimate how well a model would score on unlabelled notes or mentions, with 90% intervals.

    Args:
        notes: A path, a DataFrame, or a list of texts or dicts. Any labels in it are ignored.
        model: The model's folder.
        labelled: A sample of the same rows, drawn by `pick` and then labelled, which corrects the forecast.
        layout: Which columns hold what, and which rows to read.
        device: Where an encoder runs, such as "cpu" or "cuda".
    """
    folder, layout = ModelFolder.open(Path(model)), layout or Layout()
    predictor = load_predictor(folder, device)
    sample = None if labelled is None else read_sample(predictor, labelled, layout)
    target = summarize_target(predictor, folder, predictor.rows(notes, layout), device)
    return forecast_from(predictor, target, scale_weights(target.rows, target.texts, sample) if sample else [])


def summarize_target(
    predictor: CountPredictor, folder: ModelFolder, rows: Iterable[ScoredRow], device: str | None
) -> TargetSummary:
    """Sum the rows' expected counts, and estimate their distance from the training data."""
    count, candidates, total, labels, texts = 0, 0, None, Counter[str](), TextSet(_MAX_EMBEDDED)
    new = unnamed = 0
    with progress(f"Scoring {predictor.noun}s") as advance:
        for row in rows:
            count, total = count + 1, row.expected if total is None else total + row.expected
            candidates += row.candidates
            labels.update(row.labels)
            site = row.site if predictor.profile.sites.are_recognizable else ""
            unnamed, new = unnamed + (not site), new + bool(site and site not in predictor.profile.sites)
            if text := normalize(row.text):
                texts.add(text, Note("", ""))
            advance(1)
    if total is None or not texts.distinct:
        raise CrosswardError(
            f"There is no {predictor.noun} with any text to forecast. Check the table, and any --where."
        )
    moments = predictor.profile.embeddings
    distance = None
    if moments.count:
        distance = shift.estimate_distance(shift.pretrained_embeddings(folder, texts.texts(), device), moments)
    return TargetSummary(count, texts, total, candidates, labels, distance, new, unnamed)


def forecast_from(predictor: CountPredictor, target: TargetSummary, sample: list[LabelledRow]) -> Forecast:
    """Compute the forecast from the unlabelled rows' totals and a labelled sample, which may be empty."""
    total, distance, (validation, _) = target.total, target.distance, predictor.validation
    present = np.flatnonzero(
        [len(predictor.classes) == 1 or predictor.profile.labels[name] for name in predictor.classes]
    )

    def mean(measure: str, classes: Any, predicted: Array, outcome: Array) -> float:
        return float(_MEASURES[measure](predicted, outcome)[classes].mean())

    ratio = distance.ratio if distance else 1
    prior = _prior(predictor, total, ratio)
    change = mean("f1", present, prior.predicted, prior.outcome) - validation
    max_candidates = _MAX_CANDIDATE_RATIO * predictor.candidates_per_label * max(total.outcome.sum(), 1)
    too_far = abs(change) > _MAX_CHANGE or ratio > _MAX_DISTANCE_RATIO or target.candidates > max_candidates
    model_error = math.hypot(
        _MIN_ERROR, _ERROR_PER_CHANGE * change, _ERROR_PER_DISTANCE * (ratio - 1), _TOO_FAR_ERROR * too_far
    )

    loss = predictor.new_site_loss or 0
    new, unnamed = target.at_new_sites / target.rows, target.at_unnamed_sites / target.rows
    cost, share = loss * (validation + change), new + unnamed / 2
    prior = _coded_differently(prior, loss * share)
    model_error = math.hypot(model_error, cost * (_NEW_SITE_ERROR * new + _UNNAMED_SITE_ERROR * unnamed))

    def estimated(measure: str, classes: Any = present) -> Estimate:
        return estimates.estimate(partial(mean, measure, classes), total, prior, model_error, sample)

    score = estimated("f1")
    is_coder = len(predictor.classes) == 1
    is_settled_by_labels = sample and score.high - score.low <= _MAX_INTERVAL_WIDTH
    return Forecast(
        "micro_f1" if is_coder else "macro_f1",
        score.estimate,
        score.low,
        score.high,
        Verdict.TOO_FAR if too_far and not is_settled_by_labels else _verdict(score, validation),
        estimated("precision"),
        estimated("recall"),
        {} if is_coder else {predictor.classes[index]: estimated("f1", [index]) for index in present},
        validation,
        distance.mcd if distance else None,
        distance.within if distance else None,
        None if predictor.new_site_loss is None else cost,
        0 if predictor.new_site_loss is None else share,
        shift.label_shifts(predictor.profile.labels, target.labels),
        target.rows,
        len(sample),
    )


def _prior(predictor: CountPredictor, total: ExpectedCounts, ratio: float) -> ExpectedCounts:
    """Adjust the counts: distant notes have more codes outside the candidates, and calibration has sampling error."""
    true_positives, false_negatives = total.outcome.reshape(2, -1)
    outcome = np.concatenate([true_positives, false_negatives * (1 + predictor.non_candidate_share * (ratio - 1))])
    inflation = 1 + outcome.sum() / max(predictor.validation[1], 1)
    return ExpectedCounts(total.predicted, outcome, total.covariance * inflation)


def _coded_differently(prior: ExpectedCounts, share: float) -> ExpectedCounts:
    """Turn `share` of the true positives into errors, as when a site gives the same words another code."""
    true_positives, false_negatives = prior.outcome.reshape(2, -1)
    outcome = np.concatenate([true_positives * (1 - share), false_negatives + true_positives * share])
    return replace(prior, outcome=outcome)


def _verdict(score: Estimate, validation: float) -> Verdict:
    if score.high - score.low > _MAX_INTERVAL_WIDTH and score.high > validation - _NOTICEABLE_CHANGE:
        return Verdict.UNSURE
    return Verdict.WORSE if score.estimate < validation - _NOTICEABLE_CHANGE else Verdict.AS_GOOD
