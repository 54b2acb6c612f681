"""The distance to the mean of a set's references, in place of that to the nearest one.

With one descriptor per photo and a few photos per class, the nearest reference is noisy. The mean is the same
naive Bayes classifier with one wide kernel per class instead of a narrow one per photo.
"""

from collections.abc import Sequence

import numpy as np

from nbnn_cli.search.vectors import Neighbours, State, Vectors


class ClassMean:
    """A search that gives the distance to the class mean. No single reference matches, so every row is -1."""

    efforts: Sequence[int] = ()

    @staticmethod
    def build(references: Vectors, seed: int, jobs: int) -> State:
        return {}

    def __init__(self, references: Vectors, state: State) -> None:
        self._references = references
        self._total = references.values.sum(axis=0, dtype=np.int64)

    def nearest(self, queries: Vectors, k: int, effort: int) -> Neighbours:
        found = Neighbours.none(len(queries), k)
        for row, (query, group) in enumerate(
            zip(queries.values.astype(np.int64), queries.groups, strict=True)
        ):
            total = self._total - self._references.values[self._references.groups == group].sum(
                axis=0, dtype=np.int64
            )
            if total.any():
                # Scale the mean to the query's norm. A varied class has a short mean, near to every query.
                length, along = np.sqrt(query @ query), query @ total / np.sqrt(total @ total)
                found.distances[row, 0] = round(2 * length * (length - along))
        return found
