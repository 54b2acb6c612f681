"""From the heatmap and the distances to the sides (centres.py) to boxes, in time linear in the photo's area.

Each peak of the heatmap is a candidate, and each patch votes for a box. A small object's box is the weighted
mean of the votes of the patches around its peak. A large object covers many patches: each foreground patch
joins the candidate whose box best overlaps its vote, and those patches together set the candidate's sides.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.heads.objects.grids import (
    OUTWARDS,
    Candidates,
    Floats,
    Grid,
    gaussian,
    non_maximum_suppression,
    paired_overlaps,
)
from nbnn_cli.learning.logistic import chance

HEAT_POSITIONS = np.array([(0.25, 0.25), (0.75, 0.25), (0.25, 0.75), (0.75, 0.75)])
"""The x and y within a patch at which the heatmap is predicted."""

# These constants were chosen on the tuning photos of cars, cells, raccoons and kangaroos.
_MIN_HEAT = 0.02
"""Lower peaks are ignored, unless the photo has no higher one."""
_MAX_TOP_HEAT = 0.45
"""If the mean of a photo's three highest peaks exceeds this, all are scaled down to make it equal. Peaks are
higher in photos that resemble the training photos, and the count should not depend on that."""
_VOTE_STD = 0.6
"""In patches. The votes around a peak are weighted by a Gaussian with this standard deviation."""
_PEAK_WEIGHT = 0.3
"""The mean box's centre is then moved this share of the way to the peak."""
_NMS_SMALL, _NMS_LARGE = 0.4, 0.5
"""The IoU from which non-maximum suppression drops a box, for small and for large objects."""
_BLUR = 0.1
"""The standard deviation of the blur on large objects' heatmap, as a share of their width."""
_CHOICES = 6
"""A foreground patch chooses among this many candidates: those nearest to the centre of its vote."""
_DISTANCE_POWER = 3
"""A patch locates a near side best, so its vote for a side has the weight 1 / (1 + distance) to this
power."""
_PATCH_BOX_WEIGHT = 0.55
"""A large object's box is a weighted mean of the voted box and, with this weight, the box around its
patches."""


def small_objects(grid: Grid, heat: Floats, to_sides: Floats, blur: float) -> Candidates:
    """The candidates for a class of small objects. A candidate's strength is the height of its peak.

    `heat` and `to_sides` have the shape (patches, 4). `blur` is a standard deviation in patches.
    """
    import cv2  # Slow to import.

    surface: NDArray[Any] = heat.reshape(*grid.shape, 2, 2).swapaxes(1, 2).reshape(2 * grid.shape[0], -1)
    surface = cv2.GaussianBlur(surface, (0, 0), 2 * blur) if blur else surface
    boxes, strengths = _peaks(grid, surface, heat, to_sides)
    kept = non_maximum_suppression(boxes, _NMS_SMALL)
    strengths = strengths[kept]
    return Candidates(boxes[kept], strengths * _MAX_TOP_HEAT / max(strengths[:3].mean(), _MAX_TOP_HEAT))


def large_objects(grid: Grid, heat: Floats, to_sides: Floats, odds: Floats, size: float) -> Candidates:
    """The candidates for a class of large objects, whose typical width is `size` patches.

    `odds` holds each patch's log-odds of being foreground. A candidate's strength is the mean of its peak's
    height and of the share of its box that is filled by patches whose votes agree with it.
    """
    import cv2  # These are slow to import.
    from scipy.spatial import KDTree

    smooth = cv2.GaussianBlur(heat.mean(axis=1).reshape(grid.shape), (0, 0), _BLUR * size)
    boxes, heights = _peaks(grid, smooth, heat, to_sides)
    boxes, heights = boxes[kept := non_maximum_suppression(boxes, _NMS_LARGE)], heights[kept]

    chances = chance(odds.astype(float)) + 1e-9
    on = chances >= min(0.55, 0.6 * chances.max())  # The foreground patches. There is always at least one.
    places, chances, to_sides = np.tile(grid.centres()[on], 2), chances[on], to_sides[on]
    votes = (places + to_sides * OUTWARDS).clip(0, grid.shape[::-1] * 2)
    ranks = list(range(1, min(_CHOICES, len(boxes)) + 1))
    _, near = KDTree(boxes[:, :2] + boxes[:, 2:]).query(votes[:, :2] + votes[:, 2:], ranks)
    fits = paired_overlaps(votes[:, None], boxes[near])
    # A patch whose vote overlaps no candidate by more than 0.2 joins a dummy candidate, which is dropped.
    owners = np.where(fits.max(axis=1) > 0.2, near[np.arange(len(near)), fits.argmax(axis=1)], len(boxes))

    weights, (sums, totals) = (
        chances[:, None] / (1 + to_sides) ** _DISTANCE_POWER,
        np.zeros((2, len(boxes) + 1, 4)),
    )
    around = np.full_like(sums, -np.inf)
    np.add.at(sums, owners, weights * votes)
    np.add.at(totals, owners, weights)
    np.maximum.at(around, owners, places * OUTWARDS + 0.4)  # 0.4 patches beyond the outermost centres.
    joined = np.flatnonzero(totals[:-1, 0])
    means = sums[joined] / totals[joined]
    boxes[joined] = means + _PATCH_BOX_WEIGHT * (around[joined] * OUTWARDS - means)

    support = chances * paired_overlaps(votes, boxes[owners.clip(max=len(boxes) - 1)])
    fill = np.bincount(owners, support, len(sums))[:-1] / (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    order = np.argsort(-(strengths := (heights + fill.clip(max=1)) / 2), kind="stable")
    order = order[non_maximum_suppression(boxes[order], _NMS_LARGE)]
    return Candidates(boxes[order], strengths[order])


def _peaks(grid: Grid, surface: NDArray[Any], heat: Floats, to_sides: Floats) -> Candidates:
    """A candidate at each local maximum of `surface`, highest first.

    `surface` is the heatmap as an image that covers the grid, at one or two pixels per patch.
    """
    import cv2

    highest = cv2.dilate(surface, np.ones((3, 3), np.uint8))
    y, x = np.nonzero((surface >= highest) & (surface >= min(_MIN_HEAT, surface.max())))
    order = np.argsort(-surface[y, x], kind="stable")
    peaks = (np.column_stack([x, y])[order] + 0.5) * grid.shape[0] / len(surface)
    beside = peaks.astype(int)[:, None] + list(np.ndindex(3, 3)) - 1  # (peaks, 9, 2): the 3 × 3 patches.
    beside = beside.clip(0, np.subtract(grid.shape[::-1], 1))
    patches = beside[..., 1] * grid.shape[1] + beside[..., 0]
    weights = heat[patches].mean(axis=2).clip(1e-3) * gaussian((beside + 0.5 - peaks[:, None]) / _VOTE_STD)
    votes = np.tile(beside + 0.5, 2) + to_sides[patches] * OUTWARDS
    boxes = np.einsum("pb,pbs->ps", weights / weights.sum(axis=1, keepdims=True), votes)
    boxes += _PEAK_WEIGHT * np.tile(peaks - (boxes[:, :2] + boxes[:, 2:]) / 2, 2)
    return Candidates(boxes.clip(0, grid.shape[::-1] * 2), surface[y, x][order])
