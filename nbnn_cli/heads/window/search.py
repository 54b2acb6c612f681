"""Subwindow search: the rectangle whose points have the greatest total evidence (π̂ in eq. 19).

Only the points' distinct x and y matter, so both searches work on a table with one row per distinct y and
one column per distinct x. Both return the true optimum.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Span = tuple[int, int, int, int]
"""A window as its top, left, bottom and right in the table. Bottom and right are exclusive."""

_SPARSEST_GRID = 50
"""The subarray search is faster while the table has at most this many cells per filled cell. Keypoints leave
it emptier, and then branch and bound wins. scripts/bench/windows.py measures both."""
_LEAST_SPLITS = 512
"""Each round of branch and bound splits this many sets, or half the queue if that is more. With fewer splits,
copying the queue would take most of the time."""


class Window(NamedTuple):
    """A rectangle, and the total evidence of the points in it."""

    evidence: float
    x0: float
    y0: float
    x1: float
    y1: float
    """The corners are the outermost points' coordinates, so all four edges are included."""

    def holds(self, xy: NDArray[Any]) -> NDArray[np.bool_]:
        """A mask of the points, of shape (points, 2), that lie in the window."""
        x, y = xy.T
        return (x >= self.x0) & (x <= self.x1) & (y >= self.y0) & (y <= self.y1)


def best_window(xy: NDArray[Any], evidence: NDArray[Any], search: str = "auto") -> Window | None:
    """The non-empty window with the greatest total evidence, or None if there is no point.

    `xy` is (points, 2) and `evidence` is (points,). `search` is one of `WINDOW_SEARCHES`.
    """
    if not len(xy):
        return None
    (xs, column), (ys, row) = (np.unique(values, return_inverse=True) for values in xy.T)
    table = np.zeros((len(ys), len(xs)))
    np.add.at(table, (row, column), evidence)
    if table.max() <= 0:  # No cell is positive, so the best window is a single cell.
        best = table[row, column].argmax()
        top, left, bottom, right = row[best], column[best], row[best] + 1, column[best] + 1
    else:
        # Several channels may have a point at the same position, so count cells and not points.
        filled = np.count_nonzero(np.bincount(row * len(xs) + column))
        by_subarray = search == "subarray" or (search == "auto" and table.size / filled <= _SPARSEST_GRID)
        top, left, bottom, right = (maximum_subarray if by_subarray else branch_and_bound)(table)
    inside = (row >= top) & (row < bottom) & (column >= left) & (column < right)
    return Window(
        float(evidence[inside].sum()), *xy[inside].min(axis=0).tolist(), *xy[inside].max(axis=0).tolist()
    )


def maximum_subarray(table: NDArray[np.float64]) -> Span:
    """The span with the greatest sum, by Kadane's algorithm on every band of rows.

    It takes rows² × columns / 2 steps, whatever the values.
    """
    if table.shape[0] > table.shape[1]:
        left, top, right, bottom = maximum_subarray(table.T)
        return top, left, bottom, right
    integral = _integral(table)
    best, span = -np.inf, (0, 0, 1, 1)
    for top in range(len(table)):
        bands = integral[top + 1 :] - integral[top]
        totals = bands[:, 1:] - np.minimum.accumulate(bands[:, :-1], axis=1)
        band, last = divmod(int(totals.argmax()), totals.shape[1])
        if totals[band, last] > best:
            best = totals[band, last]
            span = (top, int(bands[band, : last + 1].argmin()), top + band + 1, last + 1)
    return span


def branch_and_bound(table: NDArray[np.float64]) -> Span:
    """The span with the greatest sum, by efficient subwindow search (Lampert, Blaschko and Hofmann).

    A set of windows is given by an interval for each of the four edges. An upper bound on their sums is the
    positive evidence in their union plus the negative evidence in their intersection. The sets with the
    highest bounds are split in two, many at once, until no bound exceeds the best window seen.
    """
    positive, negative = _integral(np.maximum(table, 0)), _integral(np.minimum(table, 0))
    rows, columns = table.shape
    # (sets, 2, 4): the least and the greatest top, left, bottom and right.
    sets, bounds = np.array([[[0, 0, 1, 1], [rows - 1, columns - 1, rows, columns]]]), np.array([np.inf])
    best, span = 0.0, (0, 0, 1, 1)
    while len(sets):
        count = max(_LEAST_SPLITS, len(sets) // 2)
        order = np.argpartition(-bounds, min(count, len(sets) - 1))
        halves, rest = _halved(sets[order[:count]]), order[count:]
        least, greatest = halves[:, 0].T, halves[:, 1].T
        middle = (least + greatest) // 2
        totals = _total(positive, *middle) + _total(negative, *middle)
        if totals.max() > best:
            best, span = totals.max(), tuple(middle[:, totals.argmax()].tolist())
        # The bound of a set with one window is that window's total, so such a set is dropped.
        new_bounds = _total(positive, *least[:2], *greatest[2:]) + _total(negative, *greatest[:2], *least[2:])
        rest, alive = rest[bounds[rest] > best], new_bounds > best
        sets = np.concatenate([sets[rest], halves[alive]])
        bounds = np.concatenate([bounds[rest], new_bounds[alive]])
    return span


def _halved(sets: NDArray[Any]) -> NDArray[Any]:
    """Split each set of windows in two, at the middle of its widest interval."""
    each, edge = np.arange(len(sets)), (sets[:, 1] - sets[:, 0]).argmax(axis=1)
    middle = sets[each, :, edge].sum(axis=1) // 2
    lower, upper = sets.copy(), sets.copy()
    lower[each, 1, edge] = middle
    upper[each, 0, edge] = np.minimum(middle + 1, sets[each, 1, edge])
    return np.concatenate([lower, upper])


def _integral(table: NDArray[np.float64]) -> NDArray[np.float64]:
    """The integral image (summed-area table), of shape (rows + 1, columns + 1)."""
    integral = np.zeros((table.shape[0] + 1, table.shape[1] + 1))
    np.cumsum(table.cumsum(axis=0), axis=1, out=integral[1:, 1:])
    return integral


def _total(integral: NDArray[np.float64], *edges: NDArray[Any]) -> NDArray[np.float64]:
    """The sums within windows, from an integral image. A window whose edges cross is empty."""
    top, left, bottom, right = edges
    bottom, right = np.maximum(bottom, top), np.maximum(right, left)
    return (integral[bottom, right] - integral[top, right]) - (integral[bottom, left] - integral[top, left])
