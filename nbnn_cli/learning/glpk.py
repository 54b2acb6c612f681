"""A linear program in GLPK that can grow and be solved again from its last basis.

GLPK aborts the process on misuse, counts from 1, and calls NaN optimal. This module is its only importer,
and checks what it passes on.
"""

import ctypes
import threading
import time
from typing import Any

import numpy as np
import swiglpk as glpk
from numpy.typing import ArrayLike, NDArray

from nbnn_cli.core.errors import NbnnError

LOCK = threading.RLock()
"""GLPK is not thread-safe, so a program is made, solved and closed under this lock."""

_PIVOTS_PER_CALL = 5000
"""Ctrl-C and the time limit are checked after this many pivots. A count keeps results repeatable."""


class Program:
    """Maximises gains · x, where x lies between 0 and its limits, and each row between its bounds."""

    def __init__(self, lower: NDArray[Any], upper: NDArray[Any]) -> None:
        LOCK.acquire()
        glpk.glp_term_out(glpk.GLP_OFF)
        self._problem = glpk.glp_create_prob()
        self._rows = len(lower)
        glpk.glp_set_obj_dir(self._problem, glpk.GLP_MAX)
        if self._rows:
            glpk.glp_add_rows(self._problem, self._rows)
        self.bound_rows(lower, upper)

    def __enter__(self) -> "Program":
        return self

    def __exit__(self, *exception: object) -> None:
        glpk.glp_delete_prob(self._problem)
        LOCK.release()

    def bound_rows(self, lower: NDArray[Any], upper: NDArray[Any]) -> None:
        """Set the bounds of the first rows. They may be infinite."""
        _require(len(lower) <= self._rows and bool((lower <= upper).all()), "bounds")
        for row, (low, high) in enumerate(zip(lower.tolist(), upper.tolist(), strict=True), 1):
            glpk.glp_set_row_bnds(self._problem, row, _bound_type(low, high), low, high)

    def add_columns(
        self, rows: NDArray[Any], values: NDArray[Any], gains: ArrayLike, limits: ArrayLike
    ) -> None:
        """`values` has the shape (new columns, entries), and `rows` the row of each. Zeros are skipped."""
        count = len(values)
        gains, limits = np.broadcast_to(gains, count), np.broadcast_to(limits, count)
        _require(bool(np.isfinite(values).all() and np.isfinite(gains).all()), "numbers")
        columns, rows, values = np.nonzero(values)[0], rows[values != 0], values[values != 0]
        cells, order = np.unique(columns * self._rows + rows, return_index=True)
        _require(len(cells) == len(rows) and bool(((rows >= 0) & (rows < self._rows)).all()), "rows")
        if not count:
            return
        rows, values = rows[order] + 1, values[order]
        starts = np.searchsorted(columns, np.arange(count + 1)).tolist()
        first = glpk.glp_add_cols(self._problem, count)
        row_array, value_array = glpk.intArray(self._rows + 1), glpk.doubleArray(self._rows + 1)
        row_view = _view(row_array, ctypes.c_int, self._rows)
        value_view = _view(value_array, ctypes.c_double, self._rows)
        for offset in range(count):
            start, stop = starts[offset : offset + 2]
            row_view[: stop - start], value_view[: stop - start] = rows[start:stop], values[start:stop]
            glpk.glp_set_mat_col(self._problem, first + offset, stop - start, row_array, value_array)
        self.set_gains(first - 1, gains)
        self.limit_columns(first - 1, limits)

    def set_gains(self, first: int, gains: NDArray[Any]) -> None:
        """Set the gains of consecutive columns, counted from 0."""
        _require(first + len(gains) <= glpk.glp_get_num_cols(self._problem), "gains")
        for column, gain in enumerate(gains.astype(float).tolist(), first + 1):
            glpk.glp_set_obj_coef(self._problem, column, gain)

    def limit_columns(self, first: int, limits: NDArray[Any]) -> None:
        """Set the limits of consecutive columns, counted from 0."""
        _require(
            first + len(limits) <= glpk.glp_get_num_cols(self._problem) and bool((limits >= 0).all()),
            "limits",
        )
        for column, limit in enumerate(limits.astype(float).tolist(), first + 1):
            glpk.glp_set_col_bnds(self._problem, column, _bound_type(0, limit), 0.0, limit)

    def solve(self, deadline: float) -> tuple[float, NDArray[np.float64]]:
        """The optimum and each row's dual value. `deadline` is on the clock of `time.monotonic`."""
        settings = glpk.glp_smcp()
        glpk.glp_init_smcp(settings)
        settings.it_lim = _PIVOTS_PER_CALL
        # The long-step dual simplex moves many columns from one limit to the other in a single pivot.
        settings.meth, settings.r_test = glpk.GLP_DUALP, glpk.GLP_RT_FLIP
        restarted = False
        while (remaining := deadline - time.monotonic()) > 0:
            settings.tm_lim = int(min(remaining, 1e6) * 1000) + 1
            code = glpk.glp_simplex(self._problem, settings)
            if code == 0 and glpk.glp_get_status(self._problem) == glpk.GLP_OPT:
                duals = [glpk.glp_get_row_dual(self._problem, row + 1) for row in range(self._rows)]
                return glpk.glp_get_obj_val(self._problem), np.array(duals)
            if code not in (glpk.GLP_EITLIM, glpk.GLP_ETMLIM):
                if restarted:
                    raise NbnnError(
                        f"GLPK found no optimum (code {code}, status {glpk.glp_get_status(self._problem)}). "
                        "Try fewer channels, or another --method."
                    )
                # Rounding can leave a basis that is singular. The program itself always has an optimum.
                glpk.glp_std_basis(self._problem)
                settings.meth, settings.r_test, restarted = glpk.GLP_PRIMAL, glpk.GLP_RT_HAR, True
        raise NbnnError(
            "GLPK reached the time limit before the optimum. Raise --time-limit, or use fewer channels."
        )


def _bound_type(low: float, high: float) -> int:
    if low == high:
        return glpk.GLP_FX
    if high == np.inf:
        return glpk.GLP_FR if low == -np.inf else glpk.GLP_LO
    return glpk.GLP_UP if low == -np.inf else glpk.GLP_DB


def _view(array: Any, item: Any, length: int) -> NDArray[Any]:
    """The items of one of swiglpk's arrays from index 1 on, since setting them one by one is slow."""
    return np.ctypeslib.as_array((item * (length + 1)).from_address(int(array.this)))[1:]


def _require(condition: bool, what: str) -> None:
    if not condition:
        raise ValueError(f"a linear program got invalid {what}")
