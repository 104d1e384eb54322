from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crossward.transfer.forecast.estimates import ExpectedCounts, combined, expected_scores
from crossward.transfer.forecast.measurement import LabelledRow, measure_classifier, measure_coder
from crossward.transfer.forecast.predictor import ScoredRow
from crossward.transfer.forecast.sampling import draw_sample, inclusion_probabilities

CLASSES = ("Yes", "No", "Maybe")


def note(codes):
    """A note whose assigned codes each have a probability of 0.8, and of which one in five more is missed."""
    return ExpectedCounts(np.array([codes]), codes * np.array([0.8, 0.2]), codes * np.diag([0.16, 0.4]))


def test_the_interval_of_a_precision_is_the_binomial_one():
    found = expected_scores(note(400.0), 0, {"codes": 0}).precision
    assert (found.low, found.high) == pytest.approx((0.8 - 1.645 * 0.02, 0.8 + 1.645 * 0.02), abs=0.001)


@pytest.mark.parametrize(("precision", "missed"), [(0.8, 1), (0.7, 1.5), (0.3, 1), (0.8, 8), (0.01, 3), (0.99, 0.02)])
def test_twenty_labelled_notes_hold_the_truth_however_far_off_the_model_is(precision, missed):
    rng = np.random.default_rng(0)
    assigned = rng.poisson(rng.gamma(2, 2.5, 300))
    outcomes = np.column_stack([rng.binomial(assigned, precision), rng.poisson(missed, 300)]).astype(float)
    true = 2 * outcomes[:, 0].sum() / (assigned.sum() + outcomes.sum())
    rows = [ScoredRow("", {}, note(float(assigned[row])), Counter(), outcomes[row]) for row in range(300)]
    total = note(float(assigned.sum()))
    expected, held = expected_scores(total, 0.01, {"codes": 0}), []
    for seed in range(60):
        sample = [LabelledRow(row.expected, row.outcome, weight) for row, weight in draw_sample(rows, 20, seed)]
        found = combined(expected, measure_coder(total, len(rows), sample)).f1
        held.append(found.low <= true <= found.high and found.width < 0.25)
    assert np.mean(held) >= 0.85


def test_one_labelled_note_tells_nothing():
    found = measure_coder(note(50.0), 10, [LabelledRow(note(5.0), np.array([4.0, 1.0]), 10)]).f1
    assert (found.low, found.high) == (0, 1)


def mentions(pairs, weight):
    """Labelled mentions, from (predicted, true) class indices."""
    one_hot = [np.eye(3)[list(pair)] for pair in pairs]
    return [
        LabelledRow(ExpectedCounts(guess, np.zeros(6), np.eye(6)), np.r_[true * guess, true * (1 - guess)], weight)
        for guess, true in one_hot
    ]


def test_labelling_every_mention_gives_the_macro_f1_of_the_classes_that_occur():
    sample = mentions([(0, 0)] * 6 + [(1, 1)] * 2 + [(2, 0), (0, 1)], 1)
    found = measure_classifier(np.array([7.0, 2, 1]), sample, CLASSES, CLASSES).f1
    assert found.low == found.high == pytest.approx((12 / 14 + 4 / 5) / 2)


def test_a_class_that_the_model_never_learned_counts_against_it_once_the_sample_has_it():
    def measured(pairs):
        return measure_classifier(np.array([600.0, 400, 0]), mentions(pairs, 10), CLASSES, CLASSES[:2]).f1

    assert measured([(0, 0)] * 60 + [(1, 1)] * 40).estimate > 0.97
    found = measured([(0, 0)] * 50 + [(0, 2)] * 10 + [(1, 1)] * 40)
    assert found.low < (100 / 110 + 1 + 0) / 3 < found.high < 0.7


@given(st.lists(st.floats(0.01, 100), min_size=1, max_size=30), st.integers(1, 35))
def test_inclusion_probabilities_sum_to_the_count_and_none_exceeds_one(sizes, count):
    probabilities = inclusion_probabilities(np.array(sizes), count)
    assert probabilities.sum() == pytest.approx(min(count, len(sizes)))
    assert 0 < probabilities.min() <= probabilities.max() <= 1
