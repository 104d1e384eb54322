"""The scores that a labelled sample measures. Their intervals do not rely on the model's probabilities being right."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.special import poch

from crossward.metrics.bootstrap import ratio
from crossward.transfer.forecast.estimates import TAIL, Array, Estimate, ExpectedCounts, Scores, f1, precision, recall

_DRAWS = 2000
_RIGHT_PRIOR, _WRONG_PRIOR = 0.5, 0.15  # mentions imagined for each predicted class: of that class, and of each other
_UNTRAINED_ODDS = 0.6  # that a site uses a class which the training sites did not


@dataclass(frozen=True, slots=True)
class LabelledRow:
    """A row of the labelled sample: its expected counts, its true outcome, and how many rows it represents."""

    expected: ExpectedCounts
    outcome: Array
    weight: float


def measure_coder(total: ExpectedCounts, rows: int, sample: Sequence[LabelledRow]) -> Scores:
    """Return a coder's scores on all `rows` notes, whose expected counts sum to `total`.

    This is the ratio estimator of survey sampling: the expected true positives and false negatives are each scaled by
    the ratio of true to expected in the sample. The interval is Korn and Graubard's, with a jackknife's variance.
    """
    weights = np.array([row.weight for row in sample])
    # A note can hold missed codes of which the model has no inkling, so each is also expected to hold an equal share.
    share = np.array([0, total.outcome[1] / rows + 0.1])
    true = weights[:, None] * [row.outcome for row in sample]
    expected = weights[:, None] * ([row.expected.outcome for row in sample] + share)
    sampled_assigned = float(sum(row.expected.predicted[0] for row in sample))
    sampled_true = float(sum(row.outcome.sum() for row in sample))

    def scaled(true_sum: Array, expected_sum: Array) -> Array:
        outcome = (total.outcome + rows * share) * ratio(true_sum, expected_sum)
        return np.asarray(np.minimum(outcome, [total.predicted[0], np.inf]))

    outcome = true.sum(0) if len(sample) == rows else scaled(true.sum(0), expected.sum(0))
    jackknife = list(map(scaled, true.sum(0) - true, expected.sum(0) - expected))

    def measured(measure: Callable[[Array, Array], Array], sampled_codes: float) -> Estimate:
        value, count = float(measure(total.predicted, outcome)[0]), len(sample)
        if count == rows:
            return Estimate(value, value, value)
        if count == 1:
            return Estimate(value, 0.0, 1.0)
        replicates = np.array([measure(total.predicted, replicate)[0] for replicate in jackknife])
        variance = np.maximum(1 - 1 / weights, 0) @ np.square(replicates - replicates.mean()) * (count - 1) / count
        # A few notes can all agree by luck, so the sample is worth no more than as many independent codes as it has.
        trials = sampled_codes / (1 - count / rows)
        if variance > 0 and 0 < value < 1:
            trials = min(trials, value * (1 - value) / variance)
        trials *= (stats.norm.ppf(TAIL) / stats.t.ppf(TAIL, count - 1)) ** 2
        low, high = stats.beta.ppf([1 - TAIL, TAIL], trials * value + 0.5, trials * (1 - value) + 0.5).tolist()
        return Estimate(value, min(low, value), max(high, value))

    return Scores(
        measured(f1, (sampled_assigned + sampled_true) / 2),
        measured(precision, sampled_assigned),
        measured(recall, sampled_true),
        {},
    )


def measure_classifier(
    predicted: Array, sample: Sequence[LabelledRow], classes: Sequence[str], trained: Collection[str]
) -> Scores:
    """Return an assertion model's scores on all the mentions, by simulating the labels of those outside the sample.

    Among the mentions of each predicted class, the true classes get a Dirichlet posterior. As in `evaluate`, a macro
    average leaves out a class that no mention truly has.

    Args:
        predicted: The number of all the mentions that are predicted to be of each class.
        sample: The labelled mentions.
        classes: The names of the classes.
        trained: The classes that the model was trained on.
    """
    rng, size = np.random.default_rng(0), len(classes)
    truth = np.array([row.outcome.reshape(2, -1).sum(0) for row in sample])
    sampled_as = np.array([row.expected.predicted.argmax() for row in sample])
    weights = np.array([max(row.weight - 1, 1e-6) for row in sample])  # the unlabelled mentions that each represents
    counts = np.zeros((size, size))  # by predicted class and true class
    for index in np.unique(sampled_as):  # The weighted labels count as Kish's effective sample size.
        stratum = weights[sampled_as == index]
        counts[index] = stratum @ truth[sampled_as == index] * stratum.sum() / np.square(stratum).sum()
    prior = np.where(np.eye(size, dtype=bool), _RIGHT_PRIOR, _WRONG_PRIOR)

    # A class that the sample lacks may be one that this site never uses, or may have been missed by chance.
    imagined, sampled = prior.sum(1, keepdims=True), counts.sum(1, keepdims=True)
    missed_by_chance = (poch(imagined - prior, prior) / poch(imagined + sampled - prior, prior)).prod(0)
    is_trained = np.isin(classes, list(trained))
    odds = np.where(is_trained, 1, _UNTRAINED_ODDS) * missed_by_chance
    is_used = truth.any(0) | (rng.random((_DRAWS, 1, size)) < odds / (1 + odds))

    shares = rng.gamma(counts + prior, size=(_DRAWS, size, size)).clip(1e-12) * is_used
    labelled = np.eye(size)[sampled_as].T @ truth
    unlabelled = np.maximum(predicted - labelled.sum(1), 0).round().astype(int)
    confusion = labelled + rng.multinomial(unlabelled, shares / shares.sum(2, keepdims=True))

    right, true, assigned = confusion.diagonal(axis1=1, axis2=2), confusion.sum(1), confusion.sum(2)
    f1_by_class = ratio(2 * right, true + assigned)

    def macro(by_class: Array) -> Estimate:
        return _of_draws(np.average(by_class, axis=1, weights=true > 0))

    by_name = {
        classes[index]: _of_draws(f1_by_class[:, index]) for index in np.flatnonzero(is_trained | truth.any(0)).tolist()
    }
    return Scores(macro(f1_by_class), macro(ratio(right, assigned)), macro(ratio(right, true)), by_name)


def _of_draws(draws: Array) -> Estimate:
    return Estimate(*np.quantile(draws, [0.5, 1 - TAIL, TAIL]).tolist())
