"""Whitening, against its formula."""

import numpy as np
from scipy.linalg import fractional_matrix_power

from nbnn_cli.core.descriptors import stored_vectors, unit_rows
from nbnn_cli.search.exact import ExactSearch
from nbnn_cli.search.vectors import Vectors
from nbnn_cli.search.whitening import WHITENING, WhitenedSearch, whitened, whitening_of


def test_it_follows_the_formula_and_lengthens_nothing():
    random = np.random.default_rng(0)
    values = stored_vectors(unit_rows(random.normal(1, np.geomspace(0.1, 5, 32), (500, 32))), "int8")
    vectors, covariance = Vectors(values, np.zeros(500, np.int32)), np.cov(values.T)
    matrix = fractional_matrix_power(covariance / np.trace(covariance) * 32 + np.eye(32), -0.5)
    found = whitened(vectors, whitening_of(vectors, np.array([1, 0]))[0]).values
    assert found.dtype == np.int8 and np.abs(found - 0.97 * values @ matrix).max() < 0.7
    assert np.linalg.norm(found.astype(float), axis=1).max() < 176


def test_a_held_out_photo_is_as_far_as_it_would_be_from_an_index_without_it():
    random, groups, folds = (
        np.random.default_rng(0),
        np.arange(300, dtype=np.int32) // 100,
        np.array([1, 2, 3, 0]),
    )
    values = random.normal(size=(300, 32)) + 2 * random.normal(size=(3, 32))[groups]
    every = Vectors(stored_vectors(unit_rows(values), "int8"), groups)

    def distances(references, queries):
        state = {WHITENING: whitening_of(references, folds)}
        return WhitenedSearch(ExactSearch, references, state, folds).nearest(queries, 1, 0).distances

    assert np.array_equal(distances(every, every[:100]), distances(every[100:], every[:100].ungrouped()))
