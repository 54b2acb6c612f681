"""Coreset selection: a subset of one class's patches, such that every other patch is near one of them.

It keeps a model of defects small and fast.

Greedy k-centres, as in PatchCore (Roth et al., 2022): the next patch is the one furthest from those chosen.
It works in rounds, so that most of the work is one exact search per round.
"""

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.novelty import ODD_PATCHES
from nbnn_cli.search.exact import ExactSearch
from nbnn_cli.search.vectors import NOT_FOUND, Vectors

_WHOLE_PHOTOS = 6
"""Up to this many photos keep all their patches. With more, the subset grows as photos^(1/4)."""
_MOST_PER_PHOTO = 2048
"""Caps the patches per photo in the budget, since tiles and turned views are largely redundant."""
_LEAST = 2048
"""Fewer patches than this are not worth thinning."""
_SPARE = 4
"""Extra outlying patches to keep per photo, since an update may change which are the most distant."""
_ROUND, _CANDIDATES = 256, 1024


def covering_rows(patches: Vectors, owners: NDArray[np.int32], held: int = 0) -> NDArray[np.intp]:
    """The rows to keep, in rising order. `owners` has each patch's photo, in rising order.

    They include each photo's few patches that are furthest from the other groups. Those decide its novelty,
    so an update can hold the photo out again without the patches that were dropped. `held` is the size of the
    subset before an update. The result is never smaller, or every update would thin the old photos again.
    """
    counts = np.unique(owners, return_counts=True)[1]
    per_photo = min(counts.max(initial=0), _MOST_PER_PHOTO)
    budget = max(_LEAST, held, round(per_photo * _WHOLE_PHOTOS**0.75 * len(counts) ** 0.25))
    if len(patches) <= budget:
        return np.arange(len(patches))
    odd = min(ODD_PATCHES + _SPARE, budget // 2 // len(counts))
    centres = _centres(patches.ungrouped(), budget - odd * len(counts))
    distances = ExactSearch(patches[centres]).nearest(patches, 1).distances[:, 0]
    by_photo = np.lexsort((-distances, owners))
    ranks = np.arange(len(patches)) - np.searchsorted(owners, owners)
    return np.union1d(centres, by_photo[ranks < odd])


def _centres(patches: Vectors, count: int) -> NDArray[np.intp]:
    """At most `count` rows: fewer if those already match every patch exactly."""
    distances = np.full(len(patches), NOT_FOUND, np.int64)
    chosen: list[int] = []
    new = [0]
    while new:
        chosen += new
        references = Vectors(patches.values[new], np.zeros(len(new), np.int32), patches[np.array(new)].places)
        np.minimum(distances, ExactSearch(references).nearest(patches, 1).distances[:, 0], out=distances)
        candidates = np.argsort(-distances, kind="stable")[:_CANDIDATES]
        most = min(_ROUND, len(chosen), count - len(chosen))
        new = candidates[_furthest(patches[candidates], distances[candidates], most)].tolist()
    return np.sort(chosen)


def _furthest(candidates: Vectors, distances: NDArray[np.int64], most: int) -> list[int]:
    """The greedy choice among a few patches, given their distances to those that were chosen before."""
    points = candidates.coordinates(np.float64)  # Which holds these integers, and their products, exactly.
    lengths = np.einsum("ij,ij->i", points, points)
    between = lengths[:, None] + lengths - 2 * points @ points.T
    chosen: list[int] = []
    while len(chosen) < most and distances.max() > 0:
        chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, between[chosen[-1]])
    return chosen
