"""Exact search: the ground truth for the other backends."""

from collections.abc import Sequence

import numpy as np

from nbnn_cli.search.cells import Cells
from nbnn_cli.search.vectors import Neighbours, State, Vectors


class ExactSearch:
    efforts: Sequence[int] = ()

    @staticmethod
    def build(references: Vectors, seed: int, jobs: int) -> State:
        return {}

    def __init__(self, references: Vectors, state: State | None = None) -> None:
        self._cell = Cells(references, np.zeros(len(references), np.int32), 1)

    def nearest(self, queries: Vectors, k: int, effort: int = 0) -> Neighbours:
        return self._cell.scan_all(queries, k)
