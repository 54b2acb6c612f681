import numpy as np
import pytest
import scipy.stats

from nbnn_cli.core.predictions import Detection
from nbnn_cli.scoring.box_metrics import average_precision, best_overlap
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


def test_overlap():
    assert best_overlap((0, 0, 10, 10), [(20, 20, 30, 30), (5, 0, 15, 10)]) == pytest.approx(1 / 3)
    assert best_overlap((0, 0, 10, 10), [(10, 0, 20, 10)]) == best_overlap((0, 0, 10, 10), []) == 0


def test_average_precision_finds_each_true_box_once():
    box, other = (0, 0, 10, 10), (50, 50, 60, 60)
    photos = [
        ([Detection(9, *box), Detection(8, *box)], [box, other]),
        ([Detection(7, *box)], []),
        ([Detection(6, *box)], [box]),
    ]
    assert average_precision(photos) == pytest.approx((1 + 2 / 4) / 3)
    assert average_precision([([], [box])]) == 0
