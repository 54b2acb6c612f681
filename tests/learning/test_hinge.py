"""GLPK's optimum against HiGHS on the primal program, written out in full."""

from unittest import mock

import numpy as np
import pytest
import scipy.optimize
from hypothesis import given
from hypothesis import strategies as st

from nbnn_cli.core.distances import Distances
from nbnn_cli.core.errors import NbnnError
from nbnn_cli.heads.classes.energy import Weights
from nbnn_cli.learning import paper
from nbnn_cli.learning.glpk import Program
from nbnn_cli.learning.hinge import _KNOTS, HingeProblem, HingeSolver, hinge_loss, shortfalls
from nbnn_cli.learning.interior import interior_path
from nbnn_cli.learning.paper import paper_weights
from tests.learning.plain import highs_hinge_loss


def random_distances(random, photos, classes, channels):
    truth = np.arange(photos) % classes
    counts = random.integers(0, 1500, (photos, channels))
    means = (
        random.uniform(0.08, 0.12, (photos, classes, channels)) - 0.01 * np.eye(classes)[truth][:, :, None]
    )
    return Distances(means * counts[:, None], counts), truth


@given(st.integers(0, 10**6), st.integers(2, 40), st.integers(2, 6), st.integers(1, 3), st.booleans())
def test_the_papers_program_reaches_the_optimum_of_highs(seed, photos, classes, channels, same_counts):
    distances, truth = random_distances(np.random.default_rng(seed), photos, classes, channels)
    if same_counts:  # As on a dense grid over photos of one size, where the channels' β are redundant.
        distances = Distances(distances.normalised().sums * 1000, np.full_like(distances.counts, 1000))
    alpha, beta, objective = paper_weights(distances, truth, 60)
    assert objective == pytest.approx(highs_hinge_loss(distances, truth), abs=1e-5)
    assert hinge_loss(Weights.diagonal(alpha, beta).energies(distances), truth) == pytest.approx(
        objective, abs=1e-4
    )
    assert (alpha >= 0).all()


@given(st.integers(0, 10**6), st.integers(2, 60), st.integers(2, 8), st.sampled_from([0.5, 1, 1.1]))
def test_a_start_from_the_interior_gives_the_same_optimum(seed, photos, classes, own_scale):
    """The scales make photos that can be separated, and photos on which the best weights are 0."""
    distances, truth = random_distances(np.random.default_rng(seed), photos, classes, 2)
    distances.sums[np.arange(photos), truth] *= own_scale
    with mock.patch.object(paper, "MOST_UNGUIDED", 0):
        alpha, beta, objective = paper_weights(distances, truth, 60)
    energy = (distances.sums * alpha).sum(axis=2) + distances.counts @ beta.T
    assert objective == pytest.approx(highs_hinge_loss(distances, truth), abs=1e-5)
    assert hinge_loss(energy, truth) == pytest.approx(objective, abs=1e-4)


def test_the_interior_path_ends_at_the_optimum_and_tells_which_constraints_bind():
    random = np.random.default_rng(0)
    terms, truth = random.normal(size=(80, 6, 3)), np.arange(80) % 6
    terms[np.arange(80), truth] -= 0.5
    problem = HingeProblem(
        terms, np.arange(18).reshape(6, 3), random.random((80, 6)), truth, np.arange(18) % 3 == 0
    )
    *_, (weights, binding) = interior_path(problem)
    rounds = []
    with HingeSolver(problem, 60) as solver:
        solver.start_with(binding)
        optimum, _ = solver.solve(np.ones(80), rounds.append)
    assert hinge_loss(problem.energies(weights), truth) == pytest.approx(optimum, abs=1e-3)
    assert len(rounds) <= 2 and binding.sum() < 120


def test_a_long_solution_shows_its_progress(monkeypatch, caplog):
    monkeypatch.setattr(paper, "_REPORT_SECONDS", 0)
    with caplog.at_level("INFO", "nbnn"):
        paper_weights(*random_distances(np.random.default_rng(0), 60, 4, 2), 60)
    assert "Solving the linear program: hinge loss" in caplog.text


def penalised_optimum(problem, costs):
    """Variables: the weights, their penalties, a threshold per photo, and each shortfall's excess over it."""
    photos, classes = problem.base.shape
    count = len(problem.non_negative)
    terms = np.einsum("ict,ctw->icw", problem.terms, np.eye(count)[problem.numbers])
    size = 2 * count + photos + photos * classes
    rows, limits = [], []
    for photo, own in enumerate(problem.truth):
        for rival in set(range(classes)) - {own}:
            row = np.zeros(size)
            row[:count] = terms[photo, own] - terms[photo, rival]
            row[[2 * count + photo, 2 * count + photos + photo * classes + rival]] = -1
            rows.append(row)
            limits.append(problem.base[photo, rival] - problem.base[photo, own] - 1)
    for weight in range(count):
        for low, high in zip([0, *_KNOTS], _KNOTS, strict=False):
            for sign in (1, -1):
                row = np.zeros(size)
                row[[weight, count + weight]] = sign * (low + high) / 2, -1
                rows.append(row)
                limits.append(low * high / 2)
    objective = np.concatenate(
        [np.zeros(count), np.ones(count), problem.rivals * costs, np.repeat(costs, classes)]
    )
    bounds = [(0 if fixed else -_KNOTS[-1], _KNOTS[-1]) for fixed in problem.non_negative]
    return scipy.optimize.linprog(objective, rows, limits, bounds=bounds + [(0, None)] * (size - count)).fun


@pytest.mark.parametrize("rivals", [1, 2, 9])
def test_one_solver_follows_changing_costs_with_a_penalty(rivals):
    random = np.random.default_rng(rivals)
    terms, numbers = random.normal(size=(30, 5, 3)), np.array([[0, 1, 2 + number] for number in range(5)])
    problem = HingeProblem(
        terms, numbers, random.normal(size=(30, 5)), np.arange(30) % 5, np.arange(7) % 4 == 0, rivals, True
    )
    with HingeSolver(problem, 60) as solver:
        for scale in (0.01, 1, 0, 0.2):
            costs = scale * (random.random(30) < 0.8)
            objective, weights = solver.solve(costs)
            worst = np.sort(np.maximum(shortfalls(problem.energies(weights), problem.truth), 0))[:, -rivals:]
            penalty = np.interp(np.abs(weights), [0, *_KNOTS], [0, *_KNOTS**2 / 2]).sum()
            assert objective == pytest.approx(penalised_optimum(problem, costs), abs=1e-6)
            assert costs @ worst.sum(axis=1) + penalty == pytest.approx(objective, abs=1e-5)


def test_the_time_limit_is_an_error_and_not_a_result():
    distances, truth = random_distances(np.random.default_rng(0), 60, 4, 2)
    with pytest.raises(NbnnError, match="--time-limit"):
        paper_weights(distances, truth, 1e-9)


def test_what_would_abort_or_fool_glpk_never_reaches_it():
    with Program(np.array([-np.inf]), np.array([3.0])) as program:
        program.add_columns(np.empty((0, 1), int), np.empty((0, 1)), 1, 1)
        with pytest.raises(ValueError, match="numbers"):
            program.add_columns(np.array([[0]]), np.array([[np.nan]]), 1, 1)
        for rows in ([0, 1], [0, -1], [0, 0]):
            with pytest.raises(ValueError, match="rows"):
                program.add_columns(np.array([rows]), np.ones((1, 2)), 1, 1)
        program.add_columns(np.array([[0, 0]]), np.array([[2.0, 0.0]]), 1, np.inf)
        assert program.solve(np.inf)[0] == 1.5


def test_a_program_with_no_optimum_is_an_error():
    with Program(np.array([0.0]), np.array([np.inf])) as program:
        program.add_columns(np.array([[0]]), np.ones((1, 1)), 1, np.inf)
        with pytest.raises(NbnnError, match="no optimum"):
            program.solve(np.inf)
