"""The hinge loss of eq. 13, minimised as the linear program of eq. 14–16.

With energies E = base + terms · w, a cost per photo, and a convex piecewise-linear penalty φ per weight:

    minimise    Σ_i cost_i ξ_i + Σ_j φ_j(w_j)
    subject to  ξ_i ≥ 1 + E(i, own class) - E(i, c)   for every other class c   (eq. 14)
                ξ_i ≥ 0                                                          (eq. 15)
                w_j ≥ 0                               where asked                (eq. 16)

The paper has costs of 1 and no penalty. GLPK is given the dual, which has the same optimum: a row per photo
and per weight, and a column μ ≥ 0 per constraint of eq. 14, and ξ and w come back as the rows' dual values.
That form has three merits. Most constraints never bind, so columns are added only when violated. A penalty
costs a few one-entry columns. And a photo's cost is the bound of its row, so another fold or another amount
of shrinking starts from the last solution.
"""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from nbnn_cli.learning.glpk import Program

_VIOLATION = 1e-6

_KNOTS = 2.0 ** np.arange(-5, 4)
"""The penalty joins the values of w²/2 at 0 and at these, with both signs, by straight lines."""
_STEEPEST = 1e3
"""Its slope beyond the last."""


@dataclass(frozen=True)
class HingeProblem:
    terms: scipy.sparse.csr_array
    """(photos × classes, weights), photo by photo. Scale it so that entries are about 1."""
    base: NDArray[np.float64]
    """(photos, classes)."""
    truth: NDArray[Any]
    non_negative: NDArray[np.bool_]
    rivals: int = 1
    """How many of a photo's greatest shortfalls its loss adds up. Eq. 13 takes one."""
    penalised: bool = False
    """Whether every weight costs about w²/2. To shrink one less, scale its terms up."""

    def energies(self, weights: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.base + (self.terms @ weights).reshape(self.base.shape)


def shortfalls(energy: NDArray[np.float64], truth: NDArray[Any]) -> NDArray[np.float64]:
    """By how much each other class comes within the margin of a photo's own: the right side of eq. 14."""
    photos = np.arange(len(truth))
    gaps = 1 + energy[photos, truth, None] - energy
    gaps[photos, truth] = 0  # Eq. 15.
    return gaps


def hinge_loss(energy: NDArray[np.float64], truth: NDArray[Any]) -> float:
    """Eq. 13."""
    return float(shortfalls(energy, truth).max(axis=1).sum())


class HingeSolver:
    """Solves one problem for one set of costs after another."""

    def __init__(self, problem: HingeProblem, time_limit: float) -> None:
        self._problem, self._time_limit = problem, time_limit
        photos, classes = problem.base.shape
        self._added = np.eye(classes, dtype=bool)[problem.truth]
        self._owners = np.empty(0, int)
        """The photo of each constraint that has been added."""
        # Where all rivals count, the columns' own limits say all that a photo's row would.
        self._photo_rows = photos if problem.rivals < classes - 1 else 0
        lower = np.concatenate(
            [np.full(self._photo_rows, -np.inf), np.where(problem.non_negative, -np.inf, 0)]
        )
        self._program = Program(lower, np.zeros(len(lower)))
        self._first_constraint = self._add_penalty() if problem.penalised else 0

    def __enter__(self) -> "HingeSolver":
        return self

    def __exit__(self, *exception: object) -> None:
        self._program.__exit__()

    def solve(self, costs: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        """The least objective and its weights. A photo with a cost of 0 has no part in it."""
        problem, rows = self._problem, self._photo_rows
        deadline = time.monotonic() + self._time_limit
        self._program.bound_rows(np.full(rows, -np.inf), problem.rivals * costs[:rows])
        self._program.limit_columns(self._first_constraint, costs[self._owners])
        slacks = np.zeros(len(costs))
        if not len(self._owners):
            self._add_worst(problem.base, slacks - np.inf, costs)
        while True:
            objective, duals = self._program.solve(deadline)
            slacks[:rows], weights = duals[:rows], duals[rows:]
            if not self._add_worst(problem.energies(weights), slacks, costs):
                return objective, np.where(problem.non_negative, np.maximum(weights, 0), weights)

    def _add_worst(
        self, energy: NDArray[np.float64], slacks: NDArray[np.float64], costs: NDArray[Any]
    ) -> int:
        """Add each photo's most violated constraints, and return how many there were."""
        problem, classes = self._problem, energy.shape[1]
        gaps = np.where(self._added, -np.inf, shortfalls(energy, problem.truth))
        worst = np.argsort(-gaps, axis=1, kind="stable")[:, : problem.rivals]
        violated = np.take_along_axis(gaps, worst, 1) > slacks[:, None] + _VIOLATION
        photos, ranks = np.nonzero(violated & (costs[:, None] > 0))
        rivals, own = worst[photos, ranks], problem.truth[photos]
        self._added[photos, rivals] = True
        self._owners = np.concatenate([self._owners, photos])
        margins = problem.terms[photos * classes + rivals] - problem.terms[photos * classes + own]
        in_photo = scipy.sparse.eye_array(len(costs), self._photo_rows, format="csr")[photos]
        gains = 1 + problem.base[photos, own] - problem.base[photos, rivals]
        self._program.add_columns(scipy.sparse.hstack([in_photo, margins]).T, gains, costs[photos])
        return len(photos)

    def _add_penalty(self) -> int:
        """The conjugate of φ: each knot can absorb, at its own price, the step in slope that φ has there."""
        count = self._problem.terms.shape[1]
        knots = np.concatenate([[0], _KNOTS])
        slopes = np.concatenate([[0], (knots[:-1] + knots[1:]) / 2, [_STEEPEST]])
        rows = scipy.sparse.eye_array(self._photo_rows + count, count, k=-self._photo_rows)
        for knot, step in zip(knots, np.diff(slopes), strict=True):
            for sign in (1, -1):
                self._program.add_columns(-sign * rows, -knot, step)
        return 2 * len(knots) * count
