import numpy as np
import pytest

from crossward.models.histogram import Histogram, sigmoid

RANDOM = np.random.default_rng(0)
LOGITS = RANDOM.normal(-2, 2, 50_000)
TRUTH = RANDOM.random(len(LOGITS)) < sigmoid(LOGITS)


def test_calibration_undoes_a_known_distortion():
    calibration = Histogram.of(2 * LOGITS + 1, TRUTH).calibration()
    assert (calibration.slope, calibration.shift) == pytest.approx((0.5, -0.5), abs=0.04)


def test_the_threshold_is_as_good_as_any_by_brute_force():
    def f1(threshold):
        assigned = sigmoid(LOGITS) >= threshold
        return 2 * (assigned & TRUTH).sum() / (assigned.sum() + TRUTH.sum() + 5000)

    assert f1(Histogram.of(LOGITS, TRUTH, 5000).best_threshold()) > max(map(f1, np.linspace(0, 1, 101))) - 0.002


def test_two_sites_histograms_add_up_to_the_pooled_one():
    halves = Histogram.of(LOGITS[:99], TRUTH[:99], 1) + Histogram.of(LOGITS[99:], TRUTH[99:], 2)
    assert halves.to_data() == Histogram.of(LOGITS, TRUTH, 3).to_data()
