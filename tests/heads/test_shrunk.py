"""The default learner, on distances whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest

from nbnn_cli.core.axes import Axes, ReferenceSet
from nbnn_cli.core.descriptors import Channel, DescriptorKind
from nbnn_cli.core.distances import Distances
from nbnn_cli.core.photos import Photo
from nbnn_cli.core.settings import LearnSettings
from nbnn_cli.heads.classes.energy import Weights
from nbnn_cli.heads.classes.fit import held_out_findings
from nbnn_cli.heads.classes.shrunk import fit_shrunk
from nbnn_cli.heads.examples import Examples
from nbnn_cli.learning.calibration import probabilities
from nbnn_cli.learning.mix import sampled_rows
from nbnn_cli.learning.paper import paper_weights
from nbnn_cli.scoring.metrics import calibration_error


def examples(seed, sizes, signals=(1.5,), hub=0.0):
    """A photo is nearer to its own class by each channel's signal, and every photo to class 0 by `hub`."""
    random, classes = np.random.default_rng(seed), len(sizes)
    truth = np.repeat(np.arange(classes), sizes)
    noise = random.normal(size=(len(truth), classes, len(signals)))
    nearer = np.eye(classes)[truth][:, :, None] * signals + hub * np.eye(classes)[0][:, None]
    counts = random.integers(200, 900, (len(truth), 1)) * np.ones(len(signals), int)
    kinds = tuple(DescriptorKind(f"kind{number}", 8, "uint8") for number in range(len(signals)))
    sets = tuple(ReferenceSet(chr(ord("a") + number)) for number in range(classes))
    axes = Axes(sets, tuple(Channel(kind.name) for kind in kinds), kinds)
    distances = Distances((0.2 + 0.01 * (noise - nearer)) * counts[:, None], counts)
    return Examples(axes, distances, truth, np.arange(len(truth)))


def learned(train):
    return Weights.mixed(train.axes, fit_shrunk(train, LearnSettings()).arrays)


def accuracy(weights, test):
    return np.mean(weights.energies(test.distances).argmin(axis=1) == test.truth)


def test_it_corrects_a_class_that_is_near_to_everything_and_a_useless_channel():
    train, test = (examples(seed, [size] * 4, (2, 0), hub=2) for seed, size in ((0, 30), (1, 500)))
    assert accuracy(Weights.plain(train.axes), test) < 0.5
    assert accuracy(learned(train), test) > 0.77  # The optimum is 0.82.


def test_it_does_not_overfit_where_the_papers_program_does():
    test = examples(99, [500] * 4, [0.7] * 6)
    ours, papers = [], []
    for seed in range(5):
        train = examples(seed, [5] * 4, [0.7] * 6)
        ours.append(accuracy(learned(train), test))
        papers.append(accuracy(Weights.diagonal(*paper_weights(train.distances, train.truth, 60)[:2]), test))
    assert np.mean(ours) > accuracy(Weights.plain(test.axes), test) - 0.05 > np.mean(papers) + 0.1


def test_probabilities_and_the_estimate_hold_on_new_photos():
    train, test = examples(0, [120] * 3, hub=1), examples(1, [1000] * 3, hub=1)
    fit = fit_shrunk(train, LearnSettings())
    weights = Weights.mixed(train.axes, fit.arrays)
    chances = probabilities(weights.energies(test.distances), fit.temperature)
    assert calibration_error(chances.max(axis=1), chances.argmax(axis=1) == test.truth) < 0.05
    assert np.mean(fit.held_out.argmin(axis=1) == train.truth) == pytest.approx(
        accuracy(weights, test), abs=0.05
    )


def test_classes_are_balanced_unless_priors_say_otherwise():
    train, test = examples(0, [200, 20]), examples(1, [1000, 1000])

    def odds(priors):
        fit = fit_shrunk(train, LearnSettings(priors=priors))
        chances = probabilities(
            Weights.mixed(train.axes, fit.arrays).energies(test.distances), fit.temperature
        )
        return chances[:, 0] / chances[:, 1]

    equal = odds("equal")
    assert np.mean(equal > 1) == pytest.approx(0.5, abs=0.08)
    assert odds("empirical") == pytest.approx(10 * equal)
    assert odds("a=1,b=4") == pytest.approx(equal / 4)


def test_an_empty_channel_adds_nothing_to_any_class():
    train = examples(0, [20] * 3, (1, 1), hub=1)
    weights = learned(train)
    nothing = Distances(np.zeros((1, 3, 2)), np.zeros((1, 2), int))
    assert weights.energies(nothing)[0] == pytest.approx(weights.bias)


def test_a_class_with_no_examples_can_still_win():
    train, test = examples(0, [30, 30, 0], (3,)), examples(1, [0, 0, 200], (3,))
    assert accuracy(learned(train), test) > 0.6


def test_a_group_is_held_out_as_one():
    """Random labels can be learned by heart from copies in other folds, and from nothing else."""
    few = examples(0, [20, 20], [0] * 30)
    rows = np.repeat(np.arange(40), 5)
    copies = Examples(few.axes, few.distances[rows], few.truth[rows], rows)
    together, apart = (
        np.mean(fit_shrunk(each, LearnSettings()).held_out.argmin(axis=1) == copies.truth)
        for each in (copies, replace(copies, groups=np.arange(200)))
    )
    assert together < 0.75 < 0.95 < apart


def test_a_folds_energies_do_not_depend_on_its_labels(monkeypatch):
    train = examples(0, [10] * 3, (1, 0.5), hub=1)
    fold_of = np.arange(30) % 5
    monkeypatch.setattr("nbnn_cli.heads.classes.shrunk.stratified_folds", lambda *_: fold_of)
    relabelled = replace(train, truth=np.where(fold_of == 0, 0, train.truth))
    before, after = (fit_shrunk(each, LearnSettings()).held_out for each in (train, relabelled))
    assert np.array_equal(before[fold_of == 0], after[fold_of == 0])
    assert not np.allclose(before[fold_of == 1], after[fold_of == 1])


def test_slightly_other_distances_give_nearly_the_same_decisions():
    test = examples(99, [200] * 4, (1, 0.5), hub=1)
    for seed in range(5):
        train = examples(seed, [20] * 4, (1, 0.5), hub=1)
        noise = np.random.default_rng(seed).normal(1, 0.003, train.distances.sums.shape)
        shaken = replace(train, distances=replace(train.distances, sums=train.distances.sums * noise))
        first, second = (learned(each) for each in (train, shaken))
        assert accuracy(first, test) == pytest.approx(accuracy(second, test), abs=0.015)


def test_very_many_classes_still_learn_the_weights_that_they_share():
    train, test = examples(0, [3] * 300, (4, 0), hub=4), examples(1, [2] * 300, (4, 0), hub=4)
    weights = learned(train)
    assert accuracy(weights, test) > accuracy(Weights.plain(test.axes), test) + 0.3


def accused(train):
    photos = [Photo(str(row)) for row in range(len(train.truth))]
    return [
        int(each["path"])
        for each in held_out_findings(fit_shrunk(train, LearnSettings()), train, photos)["suspects"]
    ]


@pytest.mark.parametrize("seed", range(5))
def test_a_tiny_class_does_not_accuse_the_right_labels_of_a_large_one(seed):
    assert [row for row in accused(examples(seed, [200, 3], (2,))) if row < 200] == []


def test_a_wrong_label_is_found_among_unequal_classes():
    train = examples(0, [100, 20], (7,))
    train.truth[[0, -1]] = 1, 0
    assert sorted(accused(train)) == [0, 119]


def test_the_program_gets_a_sample_of_many_photos_in_which_small_classes_are_whole():
    truth = np.repeat(np.arange(3), [9000, 3000, 12])
    assert np.bincount(truth[sampled_rows(truth, 3, seed=0)]).tolist() == [994, 994, 12]
