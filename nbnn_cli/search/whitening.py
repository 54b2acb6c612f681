"""Whitened search: directions in which good patches usually vary count less in the distance.

With the patches' covariance C, whose mean variance is v, every vector is multiplied by (C / v + I)^(-1/2).
Differences of lighting and of position then shrink, and those that no good patch shows keep their size. Full
whitening, without the I, magnifies noise, and did worse on the tuning tiles and solar cells.

A photo that the matrix was fitted on gets too low a score: a threshold from four such tiles rejected 84% of
new good ones. So the photos are divided into folds, and each is searched under a matrix fitted on the others.
"""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.photos import Photo
from nbnn_cli.search.exact import ExactSearch
from nbnn_cli.search.vectors import Neighbours, Searcher, State, Vectors

WHITENING = "whitening"
"""The matrices' key in the state of a set's search."""

_STEPS = 4096
"""The matrix is stored in multiples of 1 / _STEPS. Float32 holds its products with descriptors exactly."""
_LARGEST_GAIN = 0.97
"""Leaves room for rounding, so that no vector grows past what the kernel takes."""
_MOST_PATCHES = 50_000
_FOLDS = 5

Matrices = NDArray[np.int16]
"""(1 + folds, dimensions, dimensions): the matrix for new photos, and then one for each fold."""


def folds_of(photos: Sequence[Photo], groups: NDArray[Any]) -> NDArray[np.intp]:
    """Each group's fold, from 1 up and stable across updates. Groups with no photo, and NO_GROUP, get 0."""
    folds = np.zeros(groups.max() + 2, np.intp)
    for photo, group in zip(reversed(photos), groups[::-1], strict=True):
        folds[group] = 1 + zlib.crc32(photo.digest.encode()) % _FOLDS
    return folds


def whitening_of(
    patches: Vectors, folds: NDArray[np.intp], earlier: Matrices | None = None, share_new: float = 1.0
) -> Matrices:
    """The matrices for these patches.

    After an update, the older photos have only their least typical patches left, so the `earlier` matrices
    describe them better. Those are then mixed in, by the share of the photos that are new.
    """
    sample = patches[:: len(patches) // _MOST_PATCHES + 1]
    matrices = np.array([_matrix(sample.values[folds[sample.groups] != fold]) for fold in range(1 + _FOLDS)])
    return np.rint(matrices if earlier is None else earlier + share_new * (matrices - earlier)).astype(
        np.int16
    )


def whitened(vectors: Vectors, matrix: NDArray[np.int16]) -> Vectors:
    product = np.rint(vectors.values.astype(np.float32) @ matrix.astype(np.float32) / _STEPS)
    most = np.iinfo(vectors.values.dtype).max
    return replace(vectors, values=product.clip(-most, most).astype(vectors.values.dtype))


class WhitenedSearch:
    """A backend's search of whitened references. Held-out photos are searched exactly."""

    def __init__(
        self, backend: type[Searcher], references: Vectors, state: State, folds: NDArray[np.intp]
    ) -> None:
        self._references, self._matrices, self._folds = references, state[WHITENING], folds
        self._searchers: dict[int, Searcher] = {0: backend(whitened(references, self._matrices[0]), state)}

    def nearest(self, queries: Vectors, k: int, effort: int) -> Neighbours:
        found, folds = (
            Neighbours.none(len(queries), k),
            self._folds[queries.groups.clip(max=len(self._folds) - 1)],
        )
        for fold in np.unique(folds).tolist():
            if fold not in self._searchers:
                self._searchers[fold] = ExactSearch(whitened(self._references, self._matrices[fold]))
            rows = np.flatnonzero(folds == fold)
            found.assign(
                rows, self._searchers[fold].nearest(whitened(queries[rows], self._matrices[fold]), k, effort)
            )
        return found


def _matrix(values: NDArray[Any]) -> NDArray[np.float64]:
    centred = values - values.sum(axis=0) / max(len(values), 1)
    variances, directions = np.linalg.eigh(centred.T @ centred)
    gains = _STEPS * _LARGEST_GAIN / np.sqrt(variances.clip(0) / (variances.mean() or 1) + 1)
    return (directions * gains) @ directions.T
