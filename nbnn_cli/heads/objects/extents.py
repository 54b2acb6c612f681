"""The boxes of large objects on which the user has only clicked.

A square of the usual size suits a small object, but large ones differ too much. So Fisher's discriminant
tells the patches at the marks from all others, and a point gets the box of the region around it that
scores high.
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
_SEED, _CORE = 0.125, 0.4
"""The radius of the patches that are surely on an object: of the usual width at a point, and of a box's
sides."""
_RIDGE = 0.2
"""As a share of the tokens' variance."""
_CUT, _BACKGROUND_PERCENTILE = 0.45, 15
"""A region begins this far from a photo's low scores to those at its marks."""
_REACH = 1.2
"""In usual widths: no region reaches further from its point, nor past halfway to another object."""
_PATCHES = 3000


def with_grown_points(grids: Sequence[Grid], name: str) -> Sequence[Grid]:
    """The photos, with a box for each point of this class if its objects are large."""
    objects = [
        (each.point, np.reshape(each.box / grid.pixels_per_patch, (2, 2)))
        for grid in grids
        for each in grid.photo.objects_of(name)
    ]
    drawn = [corners for is_point, corners in objects if not is_point]
    if (
        len(drawn) == len(objects)
        or (
            size := np.sqrt(
                np.median(
                    [np.ptp(each, axis=0).prod() for each in drawn or [corners for _, corners in objects]]
                )
            )
        )
        < LARGE
    ):
        return grids
    step = sum(grid.size for grid in grids) // _PATCHES + 1
    sample = np.concatenate([grid.tokens(slice(None, None, step)) for grid in grids])
    spread = np.cov(sample.T)
    cores = [_distances(grid, name, size).min(axis=0, initial=np.inf) <= 1 for grid in grids]
    towards = np.mean(
        [grid.tokens(core).mean(axis=0) for grid, core in zip(grids, cores, strict=True) if core.any()],
        axis=0,
    )
    direction = np.linalg.solve(
        spread + (_RIDGE * spread.trace() + 1e-6) * np.eye(len(spread)), towards - sample.mean(axis=0)
    )
    return [_grown(grid, name, size, core, direction) for grid, core in zip(grids, cores, strict=True)]


def _distances(grid: Grid, name: str, size: float) -> Floats:
    """(objects, patches): from each object's centre, in radii of its core."""
    distances = np.zeros((len(own := grid.photo.objects_of(name)), grid.size), np.float32)
    for row, each in zip(distances, own, strict=True):
        corners = np.reshape(each.box / grid.pixels_per_patch, (2, 2))
        radii = np.maximum(_SEED * size if each.point else _CORE * np.ptp(corners, axis=0), 1)
        row[:] = np.linalg.norm((grid.centres() - corners.mean(axis=0)) / radii, axis=1)
    return distances


def _grown(
    grid: Grid, name: str, size: float, core: NDArray[np.bool_], direction: NDArray[np.float64]
) -> Grid:
    if not (own := grid.photo.objects_of(name)) or not any(each.point for each in own):
        return grid
    scores = foreground_odds(np.append(direction, 0), grid)
    scores -= _CUT * np.median(scores[core]) + (1 - _CUT) * np.percentile(scores, _BACKGROUND_PERCENTILE)
    centres = np.array([np.reshape(each.box / grid.pixels_per_patch, (2, 2)).mean(axis=0) for each in own])
    distances, boxes = np.linalg.norm(grid.centres() - centres[:, None], axis=2), {}
    for number, (each, centre) in enumerate(zip(own, centres, strict=True)):
        near = (distances.argmin(axis=0) == number) & (distances[number] < _REACH * size)
        found = regions(np.where(near, scores, -abs(scores)).reshape(grid.shape)).boxes
        around = grid.in_pixels(found[((found[:, :2] <= centre) & (centre <= found[:, 2:])).all(axis=1)])
        boxes[each] = replace(each, box=around[0]) if around and each.point else each
    return grid._replace(
        photo=replace(grid.photo, objects=tuple(boxes.get(each, each) for each in grid.photo.objects))
    )
