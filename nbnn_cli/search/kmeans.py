"""Lloyd's k-means on integer vectors, with the assignment step on the exact search."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.runtime.threads import threaded_map
from nbnn_cli.search.exact import ExactSearch
from nbnn_cli.search.vectors import Vectors

# More iterations or samples hardly improve the inverted lists.
_SAMPLES_PER_CENTRE = 48
_ROUNDS = 6

_SLICE = 4096


def kmeans(vectors: Vectors, count: int, seed: int, jobs: int) -> Vectors:
    """At most `count` distinct centres, rounded to the type of the vectors."""
    import scipy.sparse  # Slow to import, and searching needs only the rest of this module.

    sample = vectors[np.random.default_rng(seed).permutation(len(vectors))[: count * _SAMPLES_PER_CENTRE]]
    coordinates = sample.coordinates(np.int32)
    centres = centres_from(coordinates[:count], vectors)
    for _ in range(_ROUNDS):
        nearest = nearest_centres(sample, centres, jobs)
        members = scipy.sparse.csr_array((np.ones(len(sample), np.int32), (nearest, np.arange(len(sample)))))
        sizes = np.bincount(nearest)
        means = (members @ coordinates)[sizes > 0] / sizes[sizes > 0, None]
        centres = centres_from(np.rint(means), vectors)
    return centres


def nearest_centres(vectors: Vectors, centres: Vectors, jobs: int) -> NDArray[np.int32]:
    search, queries = ExactSearch(centres), vectors.ungrouped()
    parts = (queries[start : start + _SLICE] for start in range(0, len(queries), _SLICE))
    return np.concatenate(list(threaded_map(lambda part: search.nearest(part, 1).rows[:, 0], parts, jobs)))


def centres_from(coordinates: NDArray[Any], like: Vectors) -> Vectors:
    """Undo `Vectors.coordinates`."""
    values, places = np.hsplit(coordinates, [like.values.shape[1]])
    return Vectors(
        values.astype(like.values.dtype),
        np.zeros(len(values), np.int32),
        None if like.places is None else places.astype(np.int16),
    )
