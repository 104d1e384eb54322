"""The forecast: expected scores from calibrated probabilities, less sure the further the notes are from training."""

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
from crossward.transfer.embedding import tidy
from crossward.transfer.forecast import estimates
from crossward.transfer.forecast.estimates import Array, Checked, Estimate, Expected
from crossward.transfer.forecast.models import reader_for
from crossward.transfer.forecast.rows import Reader, Row
from crossward.transfer.forecast.sampling import read_sample, standing_for
from crossward.transfer.forecast.shift import DistanceEstimate, Shifted, remoteness, shifted, untuned_vectors
from crossward.transfer.texts import TextSet

_MOST_EMBEDDED = 500
_LEAST_DRIFT, _DRIFT_BY_CHANGE, _DRIFT_BY_DISTANCE = 0.01, 0.15, 0.05
_DRIFT_AT_A_NEW_SITE, _DRIFT_AT_AN_UNNAMED_ONE = 1 / 3, 1 / 2  # of all that a new site would cost
_TOO_CHANGED, _TOO_FAR, _TOO_CROWDED, _DRIFT_AFAR = 0.2, 1.5, 3, 0.15
_MARKED = 0.03  # a change of score that a user would notice
_WIDEST = 0.25
_MEASURES = {"f1": estimates.f1, "precision": estimates.precision, "recall": estimates.recall}


class Verdict(StrEnum):
    AS_GOOD = "about as good as on its own validation data, or better"
    WORSE = "worse than on its own validation data"
    UNSURE = "too little to go on: add more notes, or label some"
    TOO_FAR = "too far from what this model has seen: label these notes"


@dataclass(frozen=True, slots=True)
class Forecast:
    """`estimate`, `low` and `high` are of `metric`: micro-F1 for a coder, and macro-F1 for an assertion model."""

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
    """From the training data, and `training_mcd` within it: estimates. None for a model without an encoder."""
    training_mcd: float | None
    new_site_cost: float | None
    """What a new site's own habits would cost, going by the training sites. None unless there were several."""
    new_site_share: float
    """How much of that is in the estimate: all for notes that name a new site, and half for notes that name none."""
    shifted: list[Shifted]
    rows: int
    labelled: int

    def to_data(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True, slots=True)
class TargetSummary:
    """All that a forecast takes from the unlabelled rows."""

    rows: int
    texts: TextSet
    total: Expected
    candidates: int
    labels: Counter[str]
    remoteness: DistanceEstimate | None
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
    """How the model in this folder would score on these notes, or mentions, with 90% intervals. No label is read.

    `labelled` holds a few of them, drawn by `pick` and then labelled, which correct the forecast.
    """
    folder, layout = ModelFolder.open(Path(model)), layout or Layout()
    reader = reader_for(folder, device)
    sample = None if labelled is None else read_sample(reader, labelled, layout)
    found = survey(reader, folder, reader.rows(notes, layout), device)
    return conclude(reader, found, standing_for(found.rows, found.texts, sample) if sample else [])


def survey(reader: Reader, folder: ModelFolder, rows: Iterable[Row], device: str | None) -> TargetSummary:
    count, candidates, total, labels, texts = 0, 0, None, Counter[str](), TextSet(_MOST_EMBEDDED)
    new = unnamed = 0
    with progress(f"Scoring {reader.noun}s") as advance:
        for row in rows:
            count, total = count + 1, row.expected if total is None else total + row.expected
            candidates += row.candidates
            labels.update(row.labels)
            unnamed, new = unnamed + (not row.site), new + bool(row.site and row.site not in reader.profile.sites)
            if text := tidy(row.text):
                texts.add(text, Note("", ""))
            advance(1)
    if total is None or not texts.distinct:
        raise CrosswardError(f"There is no {reader.noun} with any text to forecast. Check the table, and any --where.")
    moments = reader.profile.embeddings
    far = remoteness(untuned_vectors(folder, texts.texts(), device), moments) if moments.count else None
    return TargetSummary(count, texts, total, candidates, labels, far, new, unnamed)


def conclude(reader: Reader, found: TargetSummary, sample: list[Checked]) -> Forecast:
    total, far, (validation, _) = found.total, found.remoteness, reader.validated
    present = np.flatnonzero([len(reader.classes) == 1 or reader.profile.labels[name] for name in reader.classes])

    def mean(measure: str, classes: Any, given: Array, outcome: Array) -> float:
        return float(_MEASURES[measure](given, outcome)[classes].mean())

    ratio = far.ratio if far else 1
    believed = _believed(reader, total, ratio)
    change = mean("f1", present, believed.given, believed.outcome) - validation
    crowded = found.candidates > _TOO_CROWDED * reader.candidates_a_label * max(total.outcome.sum(), 1)
    too_far = abs(change) > _TOO_CHANGED or ratio > _TOO_FAR or crowded
    drift = math.hypot(_LEAST_DRIFT, _DRIFT_BY_CHANGE * change, _DRIFT_BY_DISTANCE * (ratio - 1), _DRIFT_AFAR * too_far)

    lost = reader.lost_elsewhere or 0
    new, unnamed = found.at_new_sites / found.rows, found.at_unnamed_sites / found.rows
    cost, share = lost * (validation + change), new + unnamed / 2
    believed = _coded_differently(believed, lost * share)
    drift = math.hypot(drift, cost * (_DRIFT_AT_A_NEW_SITE * new + _DRIFT_AT_AN_UNNAMED_ONE * unnamed))

    def estimated(measure: str, classes: Any = present) -> Estimate:
        return estimates.estimate(partial(mean, measure, classes), total, believed, drift, sample)

    score = estimated("f1")
    is_coder, is_settled = len(reader.classes) == 1, sample and score.high - score.low <= _WIDEST
    return Forecast(
        "micro_f1" if is_coder else "macro_f1",
        score.estimate,
        score.low,
        score.high,
        Verdict.TOO_FAR if too_far and not is_settled else _verdict(score, validation),
        estimated("precision"),
        estimated("recall"),
        {} if is_coder else {reader.classes[place]: estimated("f1", [place]) for place in present},
        validation,
        far.mcd if far else None,
        far.within if far else None,
        None if reader.lost_elsewhere is None else cost,
        0 if reader.lost_elsewhere is None else share,
        shifted(reader.profile.labels, found.labels),
        found.rows,
        len(sample),
    )


def _believed(reader: Reader, total: Expected, ratio: float) -> Expected:
    """Unfamiliar notes hide more codes, and the calibration was itself fitted on only a sample."""
    right, missed = total.outcome.reshape(2, -1)
    outcome = np.concatenate([right, missed * (1 + reader.hidden_share * (ratio - 1))])
    return Expected(total.given, outcome, total.covariance * (1 + outcome.sum() / max(reader.validated[1], 1)))


def _coded_differently(believed: Expected, share: float) -> Expected:
    """Where other coders choose another code for the same words, a right label becomes a wrong and a missed one."""
    right, missed = believed.outcome.reshape(2, -1)
    return replace(believed, outcome=np.concatenate([right * (1 - share), missed + right * share]))


def _verdict(score: Estimate, validation: float) -> Verdict:
    if score.high - score.low > _WIDEST and score.high > validation - _MARKED:
        return Verdict.UNSURE
    return Verdict.WORSE if score.estimate < validation - _MARKED else Verdict.AS_GOOD
