import numpy as np
import pytest

from nbnn_cli.core.axes import Axes, ReferenceSet
from nbnn_cli.core.descriptors import Channel, DescriptorKind
from nbnn_cli.core.photos import Photo
from nbnn_cli.core.settings import AnswerSettings
from nbnn_cli.heads.classes.energy import Weights
from nbnn_cli.heads.classes.head import NbnnClassifier
from nbnn_cli.heads.evidence import PatchScores
from nbnn_cli.reports.galleries import Galleries
from nbnn_cli.reports.heat import heat_layer
from nbnn_cli.reports.page import mean_class_interval
from nbnn_cli.scoring.metrics import Scores, wilson_interval


def two_classes(channels=1, whole_image=False):
    kind = DescriptorKind("sift", 128, "uint8", whole_image=whole_image)
    regions = tuple(Channel("sift", 1, channels, cell) for cell in range(channels))
    return Axes((ReferenceSet("a"), ReferenceSet("b")), regions, (kind,))


def test_heat_lies_where_the_evidence_is():
    evidence = PatchScores(np.array([[100, 40], [540, 280]]), np.array([32, 32]), np.array([1, -0.5]))
    layer = np.asarray(heat_layer(evidence, 640, 320).convert("RGBA"), int)
    assert layer.shape == (32, 64, 4)
    warm, cold, between = layer[4, 10], layer[28, 54], layer[16, 32]
    assert warm[0] > warm[2] and cold[2] > cold[0]
    assert cold[3] == pytest.approx(warm[3] / 2, abs=10) and between[3] == 0


def test_weights_ignore_what_all_classes_share():
    axes = two_classes(channels=2)
    assert np.array_equal(NbnnClassifier.plain(axes).weight_table().values, np.ones((2, 2)))
    own = Weights.diagonal(np.array([[6.0, 2], [4, 4]]), np.zeros((2, 2)))
    shifted = Weights(own.alpha + np.random.default_rng(0).random((2, 2)), own.beta, own.bias)
    assert NbnnClassifier(axes, shifted).weight_table().values == pytest.approx(
        np.array([[1.5, 0.5], [1, 1]])
    )


def test_without_probabilities_only_close_calls_are_least_certain():
    head, margins = NbnnClassifier.plain(two_classes()), (9.0, 2.0, 10.0, 0.5, 11.0, 12.0)
    predictions = [head.lowest_energy(Photo("a.png"), np.array([0, margin])) for margin in margins]
    assert Galleries(predictions, head, AnswerSettings()).doubtful == [3, 1]


def test_the_interval_of_the_mean_rate_covers_it():
    assert mean_class_interval(Scores(["a"], np.array([[7]]), np.array([10]))) == pytest.approx(
        wilson_interval(7, 10)
    )
    rates, support = np.array([0.9, 0.6, 0.75]), np.array([10, 40, 20])
    draws = np.random.default_rng(0).binomial(support, rates, (1000, 3))
    intervals = [mean_class_interval(Scores(list("abc"), np.diag(draw), support)) for draw in draws]
    assert 0.93 <= np.mean([low <= rates.mean() <= high for low, high in intervals]) <= 0.98
