"""Whitening: a search in which the ways that good patches usually vary count less.

With the patches' covariance C, whose mean variance is v, every vector is multiplied by (C / v + I)^(-1/2).
Differences of lighting and of position then shrink, and those that no good patch shows keep their size. Full
whitening, without the I, magnifies noise, and did worse on the tuning tiles and solar cells.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.search.vectors import Vectors

WHITENING = "whitening"
"""The matrix's key in the state of a set's search."""

_STEPS = 4096
"""The matrix is stored in multiples of 1 / _STEPS. Float32 holds its products with descriptors exactly."""
_LARGEST_GAIN = 0.97
"""Leaves room for rounding, so that no vector grows past what the kernel takes."""
_MOST_PATCHES = 50_000

Matrix = NDArray[np.int16]


def whitening_of(patches: Vectors, earlier: Matrix | None = None, share_new: float = 1.0) -> Matrix:
    """The matrix for these patches.

    After an update, the older photos have only their least typical patches left, and are better summed up by
    the `earlier` matrix. The two are then mixed by the share of the photos that are new.
    """
    values = patches.values[:: len(patches) // _MOST_PATCHES + 1].astype(np.float64)
    values -= values.mean(axis=0)
    variances, directions = np.linalg.eigh(values.T @ values)
    gains = _STEPS * _LARGEST_GAIN / np.sqrt(variances.clip(0) / (variances.mean() or 1) + 1)
    matrix = (directions * gains) @ directions.T
    return np.rint(matrix if earlier is None else earlier + share_new * (matrix - earlier)).astype(np.int16)


def whitened(vectors: Vectors, matrix: Matrix | None) -> Vectors:
    if matrix is None:
        return vectors
    product = np.rint(vectors.values.astype(np.float32) @ matrix.astype(np.float32) / _STEPS)
    most = np.iinfo(vectors.values.dtype).max
    return replace(vectors, values=product.clip(-most, most).astype(vectors.values.dtype))
