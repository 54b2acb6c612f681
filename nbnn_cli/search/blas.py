"""The scan as blocked matrix products: for very long descriptors, and for machines without the kernel.

It gives the kernel's results bit for bit, ties included.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.search.vectors import NOT_FOUND, Neighbours, Vectors

_QUERY_BLOCK = 512
_REFERENCE_BLOCK = 2048
_LARGEST_EXACT_FLOAT32 = 1 << 24


class BlasCells:
    """References in cells, scanned by BLAS."""

    def __init__(self, references: Vectors, order: NDArray[Any], sizes: NDArray[Any]) -> None:
        self._rows = order.astype(np.int32)
        self._groups = references.groups[order]
        self._points = references.coordinates(np.int16)[order]
        self._norms = _squared_norms(self._points)
        self._starts = np.concatenate([[0], np.cumsum(sizes)])

    def scan(self, queries: Vectors, cells: NDArray[np.int32], k: int) -> Neighbours:
        points = queries.coordinates(np.int16)
        norms = _squared_norms(points)
        largest = 3 * max(norms.max(initial=0), self._norms.max(initial=0))  # Bounds |r|² - 2 q·r.
        dtype = np.float32 if largest < _LARGEST_EXACT_FLOAT32 else np.float64
        # With a column of ones against a column of norms, one product gives |r|² - 2 q·r.
        left = np.hstack([points, np.ones((len(points), 1), np.int16)], dtype=dtype)
        # A distance in the high half and a position in the low half: sorting these also settles ties.
        best = np.full((len(queries), k), NOT_FOUND << 32, np.int64)

        by_cell = np.argsort(cells.ravel(), kind="stable")
        ends = np.cumsum(np.bincount(cells.ravel(), minlength=len(self._starts) - 1))
        for cell, asking in enumerate(np.split(by_cell // cells.shape[1], ends[:-1])):
            stop = self._starts[cell + 1]
            for first in range(self._starts[cell], stop if len(asking) else 0, _REFERENCE_BLOCK):
                block = slice(first, min(first + _REFERENCE_BLOCK, stop))
                right = np.hstack([self._points[block] * dtype(-2), self._norms[block, None]], dtype=dtype)
                for start in range(0, len(asking), _QUERY_BLOCK):
                    some = asking[start : start + _QUERY_BLOCK]
                    keys = left[some] @ right.T
                    _skip_own_group(keys, queries.groups[some], self._groups[block])
                    best[some] = _smallest(best[some], keys, norms[some], first)

        found = Neighbours.none(len(queries), k)
        exists = best >> 32 < NOT_FOUND
        found.distances[exists] = best[exists] >> 32
        found.rows[exists] = self._rows[best[exists] & 0xFFFFFFFF]
        return found


def _squared_norms(points: NDArray[np.int16]) -> NDArray[np.int64]:
    return np.einsum("nd,nd->n", points, points, dtype=np.int64)


def _skip_own_group(keys: NDArray[Any], query_groups: NDArray[Any], reference_groups: NDArray[Any]) -> None:
    if query_groups.max() >= reference_groups.min() and query_groups.min() <= reference_groups.max():
        keys[query_groups[:, None] == reference_groups] = NOT_FOUND


def _smallest(
    best: NDArray[np.int64], keys: NDArray[Any], norms: NDArray[Any], first: int
) -> NDArray[np.int64]:
    """The k smallest of the results so far and of a block whose first position is `first`."""
    k = best.shape[1]
    if k == 1:
        columns = keys.argmin(axis=1)[:, None]
        keys = np.take_along_axis(keys, columns, 1)
    else:
        columns = np.arange(keys.shape[1])
    candidates = np.hstack([best, (keys.astype(np.int64) + norms[:, None]) << 32 | (columns + first)])
    return np.sort(np.partition(candidates, k - 1, axis=1)[:, :k], axis=1)
