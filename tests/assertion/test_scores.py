import numpy as np
import pytest
from sklearn import metrics

from crossward.metrics.assertion import score_classes

CLASSES = ["Yes", "No", "Maybe"]


def drawn(classes, decimals=1):
    """Rounded, so that many scores are tied."""
    random = np.random.default_rng(0)
    truth = random.integers(classes, size=200)
    chances = (random.dirichlet(np.ones(3), 200) + 0.3 * np.eye(3)[truth]).round(decimals)
    return truth, chances, score_classes(CLASSES, truth, chances, np.arange(200))


@pytest.mark.parametrize("decimals", [0, 1, 8])
@pytest.mark.parametrize("class_index", range(3))
def test_each_measure_and_curve_is_scikit_learns(class_index, decimals):
    truth, chances, scores = drawn(3, decimals)
    true, score, name = truth == class_index, chances[:, class_index], CLASSES[class_index].lower()
    precision, recall, _ = metrics.precision_recall_curve(true, score)
    assert scores[f"{name}_auc"] == pytest.approx(metrics.roc_auc_score(true, score))
    assert scores[f"{name}_average_precision"] == pytest.approx(metrics.average_precision_score(true, score))
    assert scores[f"{name}_ppv_at_90_recall"] == pytest.approx(precision[recall >= 0.9].max())
    assert scores[f"{name}_f1"] == pytest.approx(metrics.f1_score(true, chances.argmax(1) == class_index))
    curves = scores.curves[CLASSES[class_index]]
    area = metrics.auc([0, *curves.false_positive_rate], [0, *curves.recall])
    assert area == pytest.approx(scores[f"{name}_auc"], abs=1e-3)


def test_the_confusion_matrix_has_a_row_for_each_true_class():
    truth, chances, scores = drawn(3)
    assert scores.confusion == metrics.confusion_matrix(truth, chances.argmax(1)).tolist()


def test_a_missing_class_is_undefined_and_left_out_of_the_means():
    _, _, scores = drawn(2)
    assert [scores[f"maybe_{name}"] for name in ("auc", "average_precision", "ppv_at_90_recall", "f1")] == [None] * 4
    assert scores["macro_auc"] == pytest.approx((scores["yes_auc"] + scores["no_auc"]) / 2)
    assert list(scores.curves) == ["Yes", "No"]


def test_one_class_alone_has_no_auc():
    assert drawn(1)[2]["macro_auc"] is None


def test_the_interval_of_accuracy_is_the_binomial_one():
    scores = drawn(3)[2]
    (low, high), accuracy = scores.intervals["accuracy"], scores["accuracy"]
    assert (high - low) / 2 == pytest.approx(1.96 * np.sqrt(accuracy * (1 - accuracy) / 200), rel=0.15)
