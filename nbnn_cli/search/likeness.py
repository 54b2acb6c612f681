"""The similarity of photos to a query, by NBNN's own distance from a few patches to one photo.

    likeness = the mean, over the query's patches, of each one's largest cosine with a patch of the photo

Descriptors have norm 1, so this is 1 - d / 2, where d is the mean squared distance to the nearest neighbours.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.descriptors import Described, DescriptorKind, Patches
from nbnn_cli.core.photos import Box

_MOST_PATCHES = 49
"""The most patches to use of a query or a view, to bound the time. The preset `deep` gives this many."""
_BOX_LEVEL = 0.65
"""The threshold of a box's patches, on a scale from the photo's lower quartile (0) to its best (1).
Chosen by the overlap with true boxes, on Graz-02's tuning half and on details pasted into those photos."""
_STEPS_PER_PATCH = 4


def likeness(
    query: Described, photos: Sequence[Described], kinds: Sequence[DescriptorKind]
) -> NDArray[np.float64]:
    """Each photo's likeness to a whole photo, from -1 to 1. Every kind that the query has counts equally."""
    by_kind = [
        detail_likeness([_spread(query[kind.name].vectors)], [each.get(kind.name) for each in photos], kind)
        for kind in kinds
        if not kind.is_summary and len(query[kind.name])
    ]
    return np.mean(by_kind, axis=0)


def vectors_within(patches: Patches, box: Box) -> NDArray[Any]:
    """The descriptors of a detail. A box that is narrower than a patch gets the patch that it lies on."""
    corners = np.reshape(box, (2, 2))
    offsets = np.abs(patches.xy - corners.mean(axis=0))
    inside = np.all(offsets <= np.maximum(corners[1] - corners[0], patches.scale[:, None]) / 2, axis=1)
    inside[np.square(offsets).sum(axis=1).argmin()] = True
    return _spread(patches.vectors[inside])


def detail_likeness(
    views: Sequence[NDArray[Any]], photos: Sequence[Patches | None], kind: DescriptorKind
) -> NDArray[np.float64]:
    """Each photo's mean likeness to some views of a detail, each given as its descriptors.

    The mean ranked Graz-02's tuning photos better than the best view did. A photo with no patches gets -1.
    """
    queries = np.concatenate(views).astype(np.float32).T
    weights = np.concatenate([np.full(len(view), 1 / (len(view) * len(views))) for view in views])
    best = np.zeros((len(photos), len(weights)))
    for row, patches in enumerate(photos):
        if patches:  # The products of stored descriptors are exact, so every CPU ranks alike.
            best[row] = (patches.vectors.astype(np.float32) @ queries).max(axis=0)
    cosines = (best * weights).sum(axis=1) * float(kind.unit_vectors(np.ones(1))[0]) ** 2
    return np.where(list(map(bool, photos)), cosines.clip(-1, 1), -1)


def located(views: Sequence[NDArray[Any]], patches: Patches, size: tuple[int, int]) -> Box:
    """The box around the region most like a detail, in a photo of that width and height.

    The patches must form one grid, row by row, as the network's do.
    """
    import cv2

    vectors = patches.vectors.astype(np.float32).T
    heat = np.mean([(view.astype(np.float32) @ vectors).max(axis=0) for view in views], axis=0)
    grid = heat.reshape(-1, len(np.unique(patches.xy[:, 0])))
    fine = cv2.resize(grid, None, fx=_STEPS_PER_PATCH, fy=_STEPS_PER_PATCH)
    floor = np.percentile(fine, 25)
    high = fine - floor >= _BOX_LEVEL * (fine.max() - floor)
    _, regions, boxes, _ = cv2.connectedComponentsWithStats(high.astype(np.uint8))
    x, y, width, height, _ = boxes[regions.flat[fine.argmax()]]
    x0, y0, x1, y1 = np.array([x, y, x + width, y + height]) * np.tile(np.divide(size, fine.shape[::-1]), 2)
    return x0, y0, x1, y1


def _spread(vectors: NDArray[Any]) -> NDArray[Any]:
    """At most `_MOST_PATCHES` of them, evenly spaced."""
    return vectors[np.linspace(0, len(vectors) - 1, min(len(vectors), _MOST_PATCHES)).round().astype(int)]
