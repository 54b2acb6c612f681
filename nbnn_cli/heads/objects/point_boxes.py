"""Estimated boxes for large objects that were annotated only with a point.

A point normally gets a square of its class's typical size. That suits small objects, but large ones vary too
much. So Fisher's linear discriminant is fitted to separate the patches at the annotations (the seeds) from
all patches, and each point gets the box of the high-scoring region around it.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.heads.objects.centres import LARGE
from nbnn_cli.heads.objects.detector import regions
from nbnn_cli.heads.objects.foreground import foreground_odds
from nbnn_cli.heads.objects.grids import Floats, Grid

# These constants were chosen on the tuning photos of raccoons and kangaroos.
_POINT_SEED, _BOX_SEED = 0.125, 0.4
"""The radius of an object's seed, which is surely on the object. For a point it is a share of the class's
typical width, and for a box a share of its sides."""
_RIDGE = 0.2
"""The discriminant's regularisation, as a share of the tokens' total variance."""
_CUT, _BACKGROUND_PERCENTILE = 0.45, 15
"""A region's threshold lies the share _CUT of the way from this percentile of the photo's scores to the
median score of its seeds."""
_MAX_RADIUS = 1.2
"""In typical widths. A region extends no further from its point, nor past halfway to another object."""
_SAMPLE_SIZE = 3000
"""About how many tokens the covariance is estimated from."""


def with_boxes_for_points(grids: Sequence[Grid], name: str) -> Sequence[Grid]:
    """The photos, with an estimated box for each point of class `name`.

    Unchanged if its objects are small.
    """
    objects = [
        (each.point, grid.in_patches(each.box)) for grid in grids for each in grid.photo.objects_of(name)
    ]
    drawn = [corners for is_point, corners in objects if not is_point]
    if len(drawn) == len(objects):
        return grids
    areas = [np.ptp(each, axis=0).prod() for each in drawn or [corners for _, corners in objects]]
    if (size := np.sqrt(np.median(areas))) < LARGE:
        return grids
    step = sum(grid.size for grid in grids) // _SAMPLE_SIZE + 1
    sample = np.concatenate([grid.tokens(slice(None, None, step)) for grid in grids])
    covariance = np.cov(sample.T)
    seeds = [_seed_distances(grid, name, size).min(axis=0, initial=np.inf) <= 1 for grid in grids]
    means = [grid.tokens(seed).mean(axis=0) for grid, seed in zip(grids, seeds, strict=True) if seed.any()]
    ridge = (_RIDGE * covariance.trace() + 1e-6) * np.eye(len(covariance))
    direction = np.linalg.solve(covariance + ridge, np.mean(means, axis=0) - sample.mean(axis=0))
    return [_with_boxes(grid, name, size, seed, direction) for grid, seed in zip(grids, seeds, strict=True)]


def _seed_distances(grid: Grid, name: str, size: float) -> Floats:
    """Each patch's distance from each object's centre, in radii of its seed.

    The shape is (objects, patches).
    """
    distances = np.zeros((len(own := grid.photo.objects_of(name)), grid.size), np.float32)
    for row, each in zip(distances, own, strict=True):
        corners = grid.in_patches(each.box)
        radii = np.maximum(_POINT_SEED * size if each.point else _BOX_SEED * np.ptp(corners, axis=0), 1)
        row[:] = np.linalg.norm((grid.centres() - corners.mean(axis=0)) / radii, axis=1)
    return distances


def _with_boxes(
    grid: Grid, name: str, size: float, seed: NDArray[np.bool_], direction: NDArray[np.float64]
) -> Grid:
    """One photo, with each point's square replaced by the box of the region around it, if there is one."""
    own = grid.photo.objects_of(name)
    if not any(each.point for each in own):
        return grid
    scores = foreground_odds(np.append(direction, 0), grid)
    scores -= _CUT * np.median(scores[seed]) + (1 - _CUT) * np.percentile(scores, _BACKGROUND_PERCENTILE)
    centres = np.array([grid.in_patches(each.box).mean(axis=0) for each in own])
    distances, boxes = np.linalg.norm(grid.centres() - centres[:, None], axis=2), {}
    for number, (each, centre) in enumerate(zip(own, centres, strict=True)):
        near = (distances.argmin(axis=0) == number) & (distances[number] < _MAX_RADIUS * size)
        found = regions(np.where(near, scores, -abs(scores)).reshape(grid.shape)).boxes
        around = grid.in_pixels(found[((found[:, :2] <= centre) & (centre <= found[:, 2:])).all(axis=1)])
        boxes[each] = replace(each, box=around[0]) if around and each.point else each
    return grid.with_photo(objects=tuple(boxes.get(each, each) for each in grid.photo.objects))
