"""The one ridge solver, against scikit-learn's, refitted without each group."""

import numpy as np
import pytest
from sklearn import kernel_ridge, linear_model

from nbnn_cli.learning.ridge import Ridge


def samples(width):
    random = np.random.default_rng(0)
    return random.normal(size=(20, width)), random.normal(size=(20, 3)), random.integers(0, 14, 20)


@pytest.mark.parametrize("width", [5, 40])
def test_a_linear_fit_is_scikit_learns(width):
    (inputs, targets, groups), weights = samples(width), np.linspace(0.2, 3, 20)
    ours, plain = Ridge.linear(inputs, targets, 2.5, weights), linear_model.Ridge(2.5, fit_intercept=False)
    assert ours.coefficients == pytest.approx(plain.fit(inputs, targets, weights).coef_.T)
    for group in set(groups):
        rest = groups != group
        plain.fit(inputs[rest], targets[rest], weights[rest])
        assert ours.held_out(groups)[~rest] == pytest.approx(plain.predict(inputs[~rest]))


@pytest.mark.parametrize("step", [1, 2])
def test_a_kernel_fit_on_some_rows_is_scikit_learns(step):
    inputs, targets, groups = samples(5)
    kernel, rows = np.exp(inputs @ inputs.T / 10), np.arange(0, 20, step)
    held_out = Ridge.kernel(kernel[:, rows], targets, 0.1, rows).held_out(groups)
    for group in set(groups):
        own, rest = groups == group, rows[groups[rows] != group]
        plain = kernel_ridge.KernelRidge(0.1, kernel="precomputed").fit(kernel[rest][:, rest], targets[rest])
        assert held_out[own] == pytest.approx(plain.predict(kernel[own][:, rest]))
