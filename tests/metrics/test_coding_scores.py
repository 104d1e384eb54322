import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import average_precision_score, precision_recall_fscore_support
from sklearn.preprocessing import MultiLabelBinarizer

from crossward.metrics.coding import Outcome, score

CODES = list("abcdef")
OUTCOMES = st.builds(
    Outcome,
    st.frozensets(st.sampled_from(CODES), min_size=2),
    st.frozensets(st.sampled_from(CODES)),
    st.permutations(CODES).map(tuple),
)


@settings(max_examples=25)
@given(st.lists(OUTCOMES, min_size=1, max_size=8))
def test_scores_are_scikit_learns(outcomes):
    scores = score(outcomes, np.arange(len(outcomes)))
    binarizer = MultiLabelBinarizer().fit([outcome.true | outcome.assigned for outcome in outcomes])
    true, assigned = (
        binarizer.transform([getattr(outcome, name) for outcome in outcomes]) for name in ("true", "assigned")
    )
    for mean in ("micro", "macro"):
        expected = precision_recall_fscore_support(true, assigned, average=mean, zero_division=0)[:3]
        assert [scores[f"{mean}_{name}"] or 0 for name in ("precision", "recall", "f1")] == pytest.approx(expected)
    precisions = [
        average_precision_score([code in outcome.true for code in outcome.ranked], range(6, 0, -1))
        for outcome in outcomes
    ]
    assert scores["map"] == pytest.approx(np.mean(precisions))


def test_a_true_code_that_was_never_proposed_is_a_miss():
    scores = score([Outcome(frozenset("az"), frozenset("a"), ("a", "b"))], np.zeros(1, int))
    assert (scores["micro_recall"], scores["map"], scores["precision_at_5"]) == (0.5, 0.5, 0.2)


def test_an_interval_is_the_binomials_and_widens_when_notes_share_patients():
    outcomes = [Outcome(frozenset("a"), frozenset("a" * (row < 200))) for row in range(400)]
    alone, shared = (score(outcomes, np.arange(400) // size).intervals["micro_recall"] for size in (1, 4))
    assert alone == pytest.approx((0.5 - 1.96 * 0.025, 0.5 + 1.96 * 0.025), abs=0.008)
    assert shared == pytest.approx((0.5 - 1.96 * 0.05, 0.5 + 1.96 * 0.05), abs=0.015)


def test_precision_is_undefined_without_an_assigned_code_and_recall_without_a_true_one():
    missed = score([Outcome(frozenset("a"), frozenset())], np.zeros(1, int))
    wrong = score([Outcome(frozenset(), frozenset("a"))], np.zeros(1, int))
    assert [missed[f"micro_{name}"] for name in ("precision", "recall", "f1")] == [None, 0, 0]
    assert [wrong[f"micro_{name}"] for name in ("precision", "recall", "f1")] == [0, None, 0]


@pytest.mark.parametrize("labels", [1, 20])
def test_a_score_that_no_resample_changes_gets_wilsons_interval(labels):
    outcomes = [Outcome(frozenset("a"), frozenset("a"))] * labels + [Outcome(frozenset(), frozenset())] * 5
    expected = binomtest(labels, labels).proportion_ci(method="wilson")
    assert score(outcomes, np.arange(labels + 5)).intervals["micro_f1"] == pytest.approx(expected, abs=1e-4)
