"""An interior-point method that comes close to the optimum of the paper's program, for GLPK to start from.

With many classes, the simplex method spends nearly all its time on finding out which constraints bind. This
is Mehrotra's predictor-corrector method (Nocedal and Wright, Numerical Optimization, §14.2), which finds that
out in some tens of steps. With u_i = ξ_i - E(i, own class), eq. 14–16 become

    minimise    Σ_i u_i + E(i, own class)
    subject to  u_i + E(i, c) ≥ 1, or ≥ 0 where c is the own class
                α ≥ 0

Each constraint then holds one u and one class's weights. So the u can be eliminated from Newton's equations,
which leaves a system with one row per weight, however many constraints there are.
"""

from collections.abc import Callable, Iterator

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from nbnn_cli.learning.hinge import HingeProblem

Array = NDArray[np.float64]

_MOST_STEPS = 200
_GAP = 1e-7
"""The duality gap per photo at which to stop."""
_BINDING = 1e-2
"""A constraint is likely to bind if its multiplier is at least this share of its slack."""
_STEP_SHARE = 0.99
"""The share of the way to the boundary that a step may go."""
_RIDGE = 1e-12
"""Relative damping of the diagonal. The system is singular, since a β common to all classes has no effect."""


def interior_path(problem: HingeProblem) -> Iterator[tuple[Array, NDArray[np.bool_]]]:
    """Yields ever better weights, with the constraints (photos, classes) that are likely to bind.

    Each class must have weights of its own, numbered class by class, with no penalty.
    """
    terms, truth, non_negative = problem.terms, problem.truth, problem.non_negative[problem.numbers]
    photos, classes, _ = terms.shape
    own, by_class = np.eye(classes)[truth], np.ascontiguousarray(terms.transpose(1, 0, 2))

    def sides(u: Array, weights: Array) -> Array:
        """The left side of every constraint."""
        energy = (by_class @ weights[:, :, None])[:, :, 0].T
        return np.concatenate([(u[:, None] + energy).ravel(), weights[non_negative]])

    def transposed(values: Array) -> tuple[Array, Array]:
        """The transpose of the linear map `sides`."""
        table = values[: own.size].reshape(own.shape)
        weights = (np.ascontiguousarray(table.T)[:, None] @ by_class)[:, 0]
        weights[non_negative] += values[own.size :]
        return table.sum(axis=1), weights

    bounds = np.zeros(non_negative.sum())
    margins, costs = (np.concatenate([each.ravel(), bounds]) for each in (1 - own - problem.base, own))
    u, weights = np.full(photos, 2.0), non_negative * 0.0
    slack, multipliers = np.maximum(sides(u, weights) - margins, 1), np.full(len(margins), 1 / classes)
    for _ in range(_MOST_STEPS):
        ratios = multipliers / slack
        try:
            solve = _newton_solver(terms, by_class, ratios, non_negative)
        except np.linalg.LinAlgError:  # Rounding errors dominate, but only near the optimum.
            return
        residual, products, target = sides(u, weights) - margins - slack, slack * multipliers, 0.0
        for is_corrector in (False, True):
            u_step, weight_step = solve(*transposed(target / slack - ratios * residual - costs))
            slack_step = sides(u_step, weight_step) + residual
            multiplier_step = target / slack - multipliers - ratios * slack_step
            primal, dual = _reach(slack, slack_step), _reach(multipliers, multiplier_step)
            if not is_corrector:
                predicted = (slack + primal * slack_step) @ (multipliers + dual * multiplier_step)
                target = (predicted / products.sum()) ** 3 * products.mean() - slack_step * multiplier_step
        u, weights, slack = u + primal * u_step, weights + primal * weight_step, slack + primal * slack_step
        multipliers = multipliers + dual * multiplier_step
        yield weights.ravel(), (multipliers > _BINDING * slack)[: own.size].reshape(own.shape)
        if not slack @ multipliers > _GAP * photos:
            return


def _newton_solver(
    terms: Array, by_class: Array, ratios: Array, non_negative: NDArray[np.bool_]
) -> Callable[[Array, Array], tuple[Array, Array]]:
    """Factorise Gᵀ diag(ratios) G, where G has a row per constraint. Returns a solver of that system."""
    photos, classes, _ = terms.shape
    table = ratios[: photos * classes].reshape(photos, classes)
    totals, coupling = table.sum(axis=1), (table[:, :, None] * terms).reshape(photos, -1)
    blocks = (by_class * table.T[:, :, None]).transpose(0, 2, 1) @ by_class
    matrix = scipy.linalg.block_diag(*blocks)
    diagonal = matrix.diagonal() * (1 + _RIDGE) + _RIDGE
    diagonal[non_negative.ravel()] += ratios[photos * classes :]
    np.fill_diagonal(matrix, diagonal)
    scaled = coupling / np.sqrt(totals)[:, None]
    factor = scipy.linalg.cho_factor(matrix - scaled.T @ scaled, check_finite=False)

    def solve(for_u: Array, for_weights: Array) -> tuple[Array, Array]:
        step = scipy.linalg.cho_solve(
            factor, for_weights.ravel() - (for_u / totals) @ coupling, check_finite=False
        )
        return (for_u - coupling @ step) / totals, step.reshape(for_weights.shape)

    return solve


def _reach(values: Array, step: Array) -> float:
    """The share of `step`, up to all of it, that keeps the values above 0."""
    return _STEP_SHARE / max(float((-step / values).max()), _STEP_SHARE)
