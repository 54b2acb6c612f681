import numpy as np
import pytest
import scipy.stats

from nbnn_cli.scoring.metrics import Scores, calibration_error, wilson_interval


def test_missing_predictions_and_unknown_classes_are_errors_and_absent_classes_stay_out():
    scores = Scores.from_labels(["a", "a", "a", "b", "new"], ["a", "", "c", "b", "a"], known=["a", "b", "c"])
    assert scores.accuracy == 2 / 5
    assert scores.per_class == {"a": 1 / 3, "b": 1, "new": 0}
    assert scores.mean_class_accuracy == pytest.approx(4 / 9)
    assert scores.as_json()["no_prediction"] == 1


@pytest.mark.parametrize(("correct", "total"), [(0, 5), (5, 5), (137, 150)])
def test_intervals_are_scipys(correct, total):
    expected = scipy.stats.binomtest(correct, total).proportion_ci(method="wilson")
    assert wilson_interval(correct, total) == pytest.approx(tuple(expected), abs=1e-6)


def test_calibration_error_weighs_each_bin_by_its_photos():
    chances, right = np.array([0.95, 0.95, 0.95, 0.55]), np.array([True, True, False, True])
    assert calibration_error(chances, right) == pytest.approx(0.75 * (0.95 - 2 / 3) + 0.25 * 0.45)
