"""Whitening, against its formula."""

import numpy as np
from scipy.linalg import fractional_matrix_power

from nbnn_cli.core.descriptors import stored_vectors, unit_rows
from nbnn_cli.search.vectors import Vectors
from nbnn_cli.search.whitening import whitened, whitening_of


def test_it_follows_the_formula_and_lengthens_nothing():
    random = np.random.default_rng(0)
    values = stored_vectors(unit_rows(random.normal(1, np.geomspace(0.1, 5, 32), (500, 32))), "int8")
    vectors, covariance = Vectors(values, np.zeros(500, np.int32)), np.cov(values.T)
    matrix = fractional_matrix_power(covariance / np.trace(covariance) * 32 + np.eye(32), -0.5)
    found = whitened(vectors, whitening_of(vectors)).values
    assert found.dtype == np.int8 and np.abs(found - 0.97 * values @ matrix).max() < 0.7
    assert np.linalg.norm(found.astype(float), axis=1).max() < 176
