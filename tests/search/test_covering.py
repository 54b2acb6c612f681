import numpy as np
from scipy.spatial.distance import cdist

from nbnn_cli.core.novelty import ODD_PATCHES
from nbnn_cli.search.covering import covering_rows
from nbnn_cli.search.vectors import Vectors


def test_the_subset_covers_as_plain_greedy_does_and_keeps_each_photo_s_oddest():
    owners = np.repeat(np.arange(40, dtype=np.int32), 150)
    values = np.random.default_rng(0).normal(60, 12, (len(owners), 16)).astype(np.uint8)
    rows = covering_rows(Vectors(values, owners), owners)
    assert 1500 < len(rows) <= 2048

    nearest = np.full(len(values), np.inf)
    for _ in range(2048 - 40 * 12):
        nearest = np.minimum(nearest, cdist(values, values[[nearest.argmax()]])[:, 0])
    distances = cdist(values, values[rows])
    assert distances.min(axis=1).max() < 1.05 * nearest.max()

    held_out = np.where(owners[:, None] == owners[rows], np.inf, distances).min(axis=1)
    kept = np.where(np.isin(np.arange(len(values)), rows), held_out, 0)
    whole, part = (np.sort(each.reshape(40, -1))[:, -ODD_PATCHES:].mean(axis=1) for each in (held_out, kept))
    np.testing.assert_allclose(part, whole, rtol=0.01)


def test_equal_patches_need_no_second_reference():
    owners = np.repeat(np.arange(30, dtype=np.int32), 100)
    values = np.tile(np.eye(16, dtype=np.uint8)[np.arange(100) % 5] * 250, (30, 1))
    rows = covering_rows(Vectors(values, owners), owners)
    assert len(np.unique(values[rows], axis=0)) == 5 and len(rows) <= 5 + 30 * 12
