"""References sorted into cells. Exact search is one cell, and inverted lists are many."""

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.search import native
from nbnn_cli.search.blas import BlasCells
from nbnn_cli.search.vectors import Neighbours, Vectors


class Cells:
    """Scans chosen cells, with the kernel where it applies and with BLAS elsewhere."""

    def __init__(self, references: Vectors, cell_of: NDArray[np.int32], count: int) -> None:
        if cell_of.shape != (len(references),) or ((cell_of < 0) | (cell_of >= count)).any():
            raise ValueError("every reference needs a cell")
        self.count = count
        self._layout = _layout(references)
        dimensions, dtype, _ = self._layout
        fast = dimensions * dtype.itemsize <= native.MAX_BYTES and native.active_path() != native.BLAS
        scanner = native.NativeCells if fast else BlasCells
        self._scanner = scanner(
            references, np.argsort(cell_of, kind="stable"), np.bincount(cell_of, minlength=count)
        )

    def scan(self, queries: Vectors, cells: NDArray[np.int32], k: int) -> Neighbours:
        """The k nearest references within each query's cells, which have the shape (queries, probes)."""
        if _layout(queries) != self._layout:  # The kernel would read past the end.
            raise ValueError(f"queries are {_layout(queries)} and references are {self._layout}")
        return self._scanner.scan(queries, cells, k)

    def scan_all(self, queries: Vectors, k: int) -> Neighbours:
        return self.scan(queries, np.tile(np.arange(self.count, dtype=np.int32), (len(queries), 1)), k)


def _layout(vectors: Vectors) -> tuple[int, np.dtype, bool]:
    return vectors.values.shape[1], vectors.values.dtype, vectors.places is not None
