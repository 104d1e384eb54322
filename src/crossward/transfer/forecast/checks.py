"""The checks that new rows must pass before a model's probabilities are trusted on them.

Each limit lies above what the back-test's sites, journals and specialties reach within their own corpus.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from crossward.models.writing_style import MIN_TEXTS, WritingStyle, mean_log_length, short_tokens, style_vector
from crossward.notes.cleaning import clean
from crossward.progress import counted
from crossward.transfer.forecast.predictor import TrainedPredictor
from crossward.transfer.forecast.shift import DistanceEstimate
from crossward.transfer.forecast.target import Target

_MAX_STYLE_DISTANCE = {
    "note": 0.3,
    "mention": 0.12,
}  # Sentences vary more than notes do, which shrinks their distances.
_MAX_PHRASE_DISTANCE, _MAX_LENGTH_FACTOR, _MAX_DISTANCE_RATIO = 0.04, 3, 1.5
_MAX_CHANGE, _MAX_CANDIDATE_RATIO, _MAX_UNKNOWN_CLASS_SHARE = 0.2, 3, 0.05


@dataclass(frozen=True, slots=True)
class ShiftCheck:
    """One comparison of the new rows with the training data. It passes if `value` is at most `limit`.

    `value` is None, and the check fails, if it could not be made. `finding` gives the result in a sentence.
    """

    name: str
    value: float | None
    limit: float
    passed: bool
    finding: str


def shift_checks(
    predictor: TrainedPredictor, target: Target, change: float, distance: DistanceEstimate | None
) -> list[ShiftCheck]:
    """Return every check that applies to this model.

    Args:
        predictor: The model.
        target: The rows to forecast.
        change: The score that the model's probabilities suggest, minus its validation score.
        distance: The rows' distance from the training data, if the model has an encoder.
    """
    texts = [text for raw in target.texts.texts() if (text := clean(raw).text).strip()]
    return [*_text_checks(predictor, texts, distance), *_model_checks(predictor, target, change)]


def style_distance(texts: Sequence[str], training: WritingStyle) -> float:
    """Return the squared distance between two mean style vectors, over the variance of the training texts' vectors.

    This is the maximum mean discrepancy under a linear kernel. It is about 0 for two samples of one population.
    """
    vectors = np.array([style_vector(short_tokens(text)) for text in texts])
    mean = np.array(training.total) / training.count
    variance = max(1 - mean @ mean, 0.05)  # The vectors have a length of about 1, and templates hardly vary.
    by_chance = variance / training.count + vectors.var(0).sum() / (len(vectors) - 1)
    return max(float((np.square(vectors.mean(0) - mean).sum() - by_chance) / variance), 0.0)


def _text_checks(
    predictor: TrainedPredictor, texts: list[str], distance: DistanceEstimate | None
) -> Iterator[ShiftCheck]:
    style, rows = predictor.profile.style, f"{predictor.noun}s"
    limit = _MAX_STYLE_DISTANCE[predictor.noun]
    alike = f"These {rows} are written like the training {rows}."
    unlike = f"These {rows} are not written like the training {rows}, as if of another kind or in another language."
    if len(texts) < MIN_TEXTS:
        finding = f"With only {counted(len(texts), 'distinct text')}, nothing can be compared. It takes {MIN_TEXTS}."
        yield ShiftCheck("Writing style", None, limit, False, finding)
        return
    if style.count:
        yield _check("Writing style", style_distance(texts, style), limit, alike, unlike)
        factor = math.exp(mean_log_length(texts) - style.log_length / style.count)
        length = f"Their typical length is {factor:.2f} times that of the training {rows}."
        yield _check("Length", max(factor, 1 / factor), _MAX_LENGTH_FACTOR, length, length)
    elif (phrases := predictor.phrase_distance(texts)) is not None:
        yield _check("Phrases", phrases, _MAX_PHRASE_DISTANCE, alike, unlike)
    else:
        finding = (
            f"The model does not record how its training {rows} were written, so these cannot be compared with them. "
            f"It was trained by release 0.1.0, or on under {MIN_TEXTS} texts or three patients. Train it again."
        )
        yield ShiftCheck("Writing style", None, limit, False, finding)
    if distance:
        finding = f"To the encoder, they are {distance.ratio:.2f} times as far from the training {rows} as those are "
        finding += "from each other."
        yield _check("Embeddings", distance.ratio, _MAX_DISTANCE_RATIO, finding, finding)


def _model_checks(predictor: TrainedPredictor, target: Target, change: float) -> Iterator[ShiftCheck]:
    if predictor.keeps_builtin_rulings:
        finding = "The model keeps the built-in coder's rulings, so its probabilities do not say how often it is right."
        yield ShiftCheck("Confidence", None, _MAX_CHANGE, False, finding)
        return
    yield _check(
        "Confidence",
        abs(change),
        _MAX_CHANGE,
        "The model's confidence is not far from what it was in validation.",
        f"The model is far {'less' if change < 0 else 'more'} confident than it was in validation.",
    )
    if predictor.candidates_per_label:
        yield _check(
            "Candidates",
            target.candidates / max(target.total.outcome.sum(), 1) / predictor.candidates_per_label,
            _MAX_CANDIDATE_RATIO,
            "It finds support for a usual share of the codes that it considers.",
            "It finds support for far fewer of the codes that it considers than it did in validation.",
        )
    for name in predictor.classes:
        if name not in predictor.trained_classes:
            share = target.cue_labels[name] / target.rows
            finding = f"The model was not trained on {name}, which the cues find in {share:.0%} of these mentions."
            yield _check(f"Share of {name}", share, _MAX_UNKNOWN_CLASS_SHARE, finding, finding)


def _check(name: str, value: float, limit: float, if_passed: str, if_failed: str) -> ShiftCheck:
    passed = bool(value <= limit)
    return ShiftCheck(name, float(value), limit, passed, if_passed if passed else if_failed)
