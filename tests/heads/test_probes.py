"""The learner for a network's tokens, on made-up pooled vectors."""

from dataclasses import replace

import numpy as np
import pytest

from nbnn_cli.core.axes import Axes, ReferenceSet
from nbnn_cli.core.descriptors import Channel, DescriptorKind, Patches, stored_vectors, unit_rows
from nbnn_cli.core.distances import Distances
from nbnn_cli.core.settings import LearnSettings
from nbnn_cli.heads.classes.energy import Weights
from nbnn_cli.heads.classes.head import probe_energies
from nbnn_cli.heads.classes.probes import fit_probes
from nbnn_cli.heads.examples import Examples
from nbnn_cli.learning.calibration import probabilities
from nbnn_cli.scoring.metrics import calibration_error
from nbnn_cli.search.pooling import pooled_vectors

WIDTH = 32
KINDS = (
    DescriptorKind("tokens", WIDTH, "int8", recipe={"deep_model": "made up"}),
    DescriptorKind("class-token", WIDTH, "float16", whole_image=True, recipe={"deep_model": "made up"}),
    DescriptorKind("sift", 8, "uint8"),
)


def axes_of(classes, kinds=KINDS[:2]):
    sets = tuple(ReferenceSet(name) for name in "abcdef"[:classes])
    return Axes(sets, tuple(Channel(kind.name) for kind in kinds), kinds)


def examples(seed, sizes, mean=0.0, attention=0.0, token=0.0, sift=None):
    """Each pooled vector, and any SIFT channel, shows the class with this much signal in unit noise."""
    random, truth = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    signal = np.array([mean, attention, token])[:, None] * np.eye(WIDTH)[truth][:, None]
    pooled = unit_rows(signal + random.normal(size=signal.shape) + 0.5)
    axes = axes_of(len(sizes), KINDS[:2] if sift is None else KINDS)
    sums = 0.2 + 0.01 * random.normal(size=(len(truth), len(sizes), len(axes.kinds)))
    sums[np.arange(len(truth)), truth, 2:] -= 0.01 * (sift or 0)
    distances = Distances(sums, np.ones((len(truth), len(axes.kinds)), int), pooled)
    return Examples(axes, distances, truth, np.arange(len(truth)))


def energies(fit, test):
    return Weights.mixed(test.axes, fit.arrays).energies(test.distances) + probe_energies(
        fit.arrays["probe"], test.distances
    )


def accuracy(train, test):
    return np.mean(energies(fit_probes(train, LearnSettings()), test).argmin(axis=1) == test.truth)


def test_attention_pooling_finds_a_small_object_that_the_mean_drowns():
    thing, background = np.eye(WIDTH, dtype=np.float32)[:2]
    vectors = stored_vectors(np.array([thing] * 2 + [background] * 62), "int8")
    patches = Patches.at(vectors, np.zeros((64, 2)), np.ones(64))
    distances = np.full((64, 3), 0.5, np.float32)
    distances[:2] = 0.5, 1.2, 1.2
    mean, attention = pooled_vectors(axes_of(3, KINDS[:1]), [patches], [distances])
    assert mean @ thing < 0.05 and attention @ thing > 0.95


@pytest.mark.parametrize("signals", [{"mean": 4}, {"attention": 4}, {"token": 4}, {"sift": 4}])
def test_the_weight_goes_to_whatever_tells_the_classes_apart(signals):
    assert accuracy(examples(0, [40] * 4, **signals), examples(1, [200] * 4, **signals)) > 0.9


def test_one_photo_per_class_teaches_but_gives_no_probabilities():
    train, test = (examples(seed, [size] * 4, 5, 5, 5) for seed, size in ((0, 1), (1, 100)))
    fit = fit_probes(train, LearnSettings())
    assert fit.temperature is None and not len(fit.held_out)
    assert accuracy(train, test) > 0.9


@pytest.mark.parametrize("sizes", [[200, 3], [30, 1, 4]])
def test_small_classes_are_not_crowded_out(sizes):
    train, test = examples(0, sizes, 5, 5, 5), examples(1, [200] * len(sizes), 5, 5, 5)
    winners = energies(fit_probes(train, LearnSettings()), test).argmin(axis=1)
    assert np.bincount(test.truth, winners == test.truth).min() > 160


def test_probabilities_hold_on_new_photos():
    test, errors = examples(99, [500] * 4, 1, 1.5, 1.5), []
    for seed in range(5):
        fit = fit_probes(examples(seed, [60] * 4, 1, 1.5, 1.5), LearnSettings())
        chances = probabilities(energies(fit, test), fit.temperature)
        errors.append(calibration_error(chances.max(axis=1), chances.argmax(axis=1) == test.truth))
    assert np.mean(errors) < 0.05


def test_random_labels_are_estimated_at_chance():
    rates = []
    for seed in range(20):
        train = examples(seed, [30] * 4)
        rates.append(np.mean(fit_probes(train, LearnSettings()).held_out.argmin(axis=1) == train.truth))
    assert np.mean(rates) == pytest.approx(0.25, abs=0.02)


def test_a_group_is_held_out_as_one():
    few, rows = examples(0, [10, 10]), np.repeat(np.arange(20), 5)
    together, apart = (
        np.mean(fit_probes(each, LearnSettings()).held_out.argmin(axis=1) == each.truth)
        for each in (few[rows], replace(few[rows], groups=np.arange(100)))
    )
    assert together < 0.75 < 0.95 < apart


def test_many_photos_are_fitted_in_float32_to_the_same_energies(monkeypatch):
    train = examples(0, [60, 60, 60], mean=1, attention=2, token=1)
    train = replace(
        train, distances=replace(train.distances, pooled=train.distances.pooled.astype(np.float32))
    )
    exact = fit_probes(train, LearnSettings()).held_out
    monkeypatch.setattr("nbnn_cli.heads.classes.probes._MOST_ROWS_IN_FLOAT64", 100)
    assert 0 < np.abs(fit_probes(train, LearnSettings()).held_out - exact).max() < 1e-3
