"""The hinge loss of eq. 13, minimised as the linear program of eq. 14–16.

With energies E = base + terms · w, a cost per photo, and a convex piecewise-linear penalty φ per weight:

    minimise    Σ_i cost_i ξ_i + Σ_j φ_j(w_j)
    subject to  ξ_i ≥ 1 + E(i, own class) - E(i, c)   for every other class c   (eq. 14)
                ξ_i ≥ 0                                                          (eq. 15)
                w_j ≥ 0                               where asked                (eq. 16)

The paper has costs of 1 and no penalty. GLPK is given the dual, which has the same optimum: a row per photo
and per weight, and a column μ ≥ 0 per constraint of eq. 14, and ξ and w come back as the rows' dual values.
That form has three merits. Most constraints never bind, so columns are added only when violated. A penalty
costs a few one-entry columns. And a photo's cost is the bound of its row, so a program with other costs
starts from the last solution.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.learning.glpk import Program

_VIOLATION = 1e-6

_KNOTS = 2.0 ** np.arange(-5, 4)
"""The penalty φ equals w²/2 where w is 0 or ± one of these, and is straight in between."""
_STEEPEST = 1e3
"""The slope of φ beyond the last knot."""


@dataclass(frozen=True)
class HingeProblem:
    terms: NDArray[np.float64]
    """(photos, classes, terms). Scale them to about 1."""
    numbers: NDArray[Any]
    """(classes, terms): which weight multiplies each term. Classes may share a term's weight."""
    base: NDArray[np.float64]
    """(photos, classes)."""
    truth: NDArray[Any]
    non_negative: NDArray[np.bool_]
    """(weights,)."""
    rivals: int = 1
    """How many of a photo's greatest shortfalls its loss adds up. Eq. 13 takes one."""
    penalised: bool = False
    """Whether every weight costs about w²/2. To shrink one less, scale its terms up."""

    def energies(self, weights: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.base + np.einsum("ict,ct->ic", self.terms, weights[self.numbers])


def shortfalls(energy: NDArray[np.float64], truth: NDArray[Any]) -> NDArray[np.float64]:
    """The margin violation of each photo against each other class: the right side of eq. 14."""
    photos = np.arange(len(truth))
    gaps = 1 + energy[photos, truth, None] - energy
    gaps[photos, truth] = 0  # Eq. 15.
    return gaps


def hinge_loss(energy: NDArray[np.float64], truth: NDArray[Any]) -> float:
    """Eq. 13."""
    return float(shortfalls(energy, truth).max(axis=1).sum())


class HingeSolver:
    """Solves a problem, with warm starts after changes. `time_limit` covers all the solves together."""

    def __init__(self, problem: HingeProblem, time_limit: float) -> None:
        self._problem, self._deadline = problem, time.monotonic() + time_limit
        photos, classes = problem.base.shape
        self._added = np.eye(classes, dtype=bool)[problem.truth]
        self._owners, self._rivals = np.empty((2, 0), int)
        """The photo and the rival class of each constraint that has been added."""
        # A photo's row limits the sum of its columns. If all rivals count, each column's own limit is enough.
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

    def start_with(self, likely: NDArray[np.bool_]) -> None:
        """Add the constraints (photos, classes) that are likely to bind. That only saves time."""
        photos, rivals = np.nonzero(likely & ~self._added)
        self._add(photos, rivals, np.ones(len(likely)))

    def change_base(self, base: NDArray[np.float64]) -> None:
        """The next `solve` starts from the last solution."""
        self._problem = replace(self._problem, base=base)
        gains = shortfalls(base, self._problem.truth)[self._owners, self._rivals]
        self._program.set_gains(self._first_constraint, gains)

    def solve(
        self, costs: NDArray[np.float64], report: Callable[[NDArray[np.float64]], object] = id
    ) -> tuple[float, NDArray[np.float64]]:
        """The least objective and its weights. A photo with a cost of 0 has no part in it.

        `report` gets the weights after each round of constraints.
        """
        problem, rows = self._problem, self._photo_rows
        self._program.bound_rows(np.full(rows, -np.inf), problem.rivals * costs[:rows])
        self._program.limit_columns(self._first_constraint, costs[self._owners])
        slacks = np.zeros(len(costs))
        if not len(self._owners):
            self._add_worst(problem.base, slacks - np.inf, costs)
        while True:
            objective, duals = self._program.solve(self._deadline)
            slacks[:rows], weights = duals[:rows], duals[rows:]
            report(weights)
            if not self._add_worst(problem.energies(weights), slacks, costs):
                return objective, np.where(problem.non_negative, np.maximum(weights, 0), weights)

    def _add_worst(
        self, energy: NDArray[np.float64], slacks: NDArray[np.float64], costs: NDArray[Any]
    ) -> int:
        """Add each photo's most violated constraints, and return how many there were."""
        problem = self._problem
        gaps = np.where(self._added, -np.inf, shortfalls(energy, problem.truth))
        worst = np.argsort(-gaps, axis=1, kind="stable")[:, : problem.rivals]
        violated = np.take_along_axis(gaps, worst, 1) > slacks[:, None] + _VIOLATION
        photos, ranks = np.nonzero(violated & (costs[:, None] > 0))
        self._add(photos, worst[photos, ranks], costs)
        return len(photos)

    def _add(self, photos: NDArray[Any], rivals: NDArray[Any], costs: NDArray[Any]) -> None:
        """Add the constraint of eq. 14 for each pair of a photo and a rival class."""
        problem, own = self._problem, self._problem.truth[photos]
        self._added[photos, rivals] = True
        self._owners, self._rivals = np.append(self._owners, photos), np.append(self._rivals, rivals)
        # A column holds the rival's terms less the own class's, and a 1 in its photo's row if there is one.
        theirs, ours = problem.terms[photos, rivals], problem.terms[photos, own]
        shared = problem.numbers[rivals] == problem.numbers[own]
        weight_rows = self._photo_rows + np.hstack([problem.numbers[rivals], problem.numbers[own]])
        self._program.add_columns(
            np.column_stack([photos, weight_rows]),
            np.column_stack([photos < self._photo_rows, theirs - shared * ours, ~shared * -ours]),
            shortfalls(problem.base, problem.truth)[photos, rivals],
            costs[photos],
        )

    def _add_penalty(self) -> int:
        """Add φ in its dual form, and return the number of columns.

        At each knot, φ's slope rises by a step. For each weight and sign, that is a column with one entry,
        which may be as large as the step, and costs the knot's position per unit.
        """
        count = len(self._problem.non_negative)
        knots = np.concatenate([[0], _KNOTS])
        steps = np.diff(np.concatenate([[0], (knots[:-1] + knots[1:]) / 2, [_STEEPEST]]))
        knot, side, weight = np.indices((len(knots), 2, count)).reshape(3, -1)
        rows, signs = self._photo_rows + weight, 2.0 * side - 1
        self._program.add_columns(rows[:, None], signs[:, None], -knots[knot], steps[knot])
        return len(weight)
