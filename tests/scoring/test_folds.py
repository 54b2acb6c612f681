import numpy as np
import pytest

from nbnn_cli.scoring.folds import class_fraction, stratified_folds

LABELS = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [100, 23, 7]))


@pytest.mark.parametrize("groups", [None, np.arange(len(LABELS))])
def test_every_fold_has_its_share_of_every_class(groups):
    folds = stratified_folds(LABELS, groups, 5, seed=1)
    for label in range(3):
        assert np.ptp(np.bincount(folds[label == LABELS], minlength=5)) <= 1
    assert np.ptp(np.bincount(folds)) <= 1
    assert np.array_equal(folds, stratified_folds(LABELS, groups, 5, seed=1))
    assert not np.array_equal(folds, stratified_folds(LABELS, groups, 5, seed=2))


def test_a_group_stays_in_one_fold_even_when_it_spans_classes():
    groups = np.random.default_rng(1).integers(0, 40, len(LABELS)) * 7
    folds = stratified_folds(LABELS, groups, 4, seed=0)
    assert all(len(set(folds[groups == group])) == 1 for group in groups)
    assert all(set(LABELS[folds == fold]) == {0, 1, 2} for fold in range(4))


def test_the_first_fraction_is_taken_from_each_class_in_order():
    marked = class_fraction(LABELS, 0.29, None)
    for label, count in enumerate([29, 6, 2]):
        assert np.flatnonzero(marked[label == LABELS]).tolist() == list(range(count))


@pytest.mark.parametrize(("fraction", "counts"), [(0.001, [1, 1, 1]), (1 - 1e-9, [99, 22, 6])])
def test_neither_side_of_a_fraction_loses_a_class(fraction, counts):
    assert np.bincount(LABELS[class_fraction(LABELS, fraction, 3)]).tolist() == counts
