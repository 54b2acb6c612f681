"""From each patch's heat and reaches (centres.py) to boxes, in time that follows the photo's area.

Each peak of the heat is a candidate. For a small object, its box is the mean of those that the patches
beside it reach to. A large object has many patches: each one of the foreground joins the candidate whose
box is most like its own, and together they set its sides.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.heads.objects.grids import OUTWARDS, Candidates, Floats, Grid, bell, paired_overlaps, unrivalled
from nbnn_cli.learning.logistic import chance

PLACES = np.array([(0.25, 0.25), (0.75, 0.25), (0.25, 0.75), (0.75, 0.75)])
"""Where in a patch the heat is given, as x and y."""

# These constants were chosen on the tuning photos of cars, cells, raccoons and kangaroos.
_LEAST_HEAT = 0.02
_USUAL_TOP = 0.45
"""A photo whose three highest peaks are higher is scaled down to this. All peaks rise and fall together
with how like the training photos it is, and the count should not."""
_BESIDE = 0.6
"""In patches: the deviation of the weights by which a peak's box is averaged."""
_TRUST_IN_PEAK = 0.3
"""That box is then moved this share of the way to the peak."""
_SAME_SMALL, _SAME_LARGE = 0.4, 0.5
"""A box is dropped if a better one overlaps it by this much."""
_BLUR = 0.1
"""The heat of large objects is smoothed by this share of their width."""
_CHOICES = 6
"""A patch chooses among so many of the candidates nearest to the centre of its box."""
_NEARNESS = 3
"""A patch sees a near side best, so its weight for a side is 1 / (1 + distance) to this power."""
_TRUST_IN_PATCHES = 0.55
"""A large box lies this far from the mean of its patches' boxes to the box around those patches."""


def small_objects(grid: Grid, heat: Floats, reaches: Floats, blur: float) -> Candidates:
    """`heat` and `reaches` are (patches, 4), and `blur` is in patches. A strength is a peak's height."""
    import cv2  # Slow to import.

    surface = heat.reshape(*grid.shape, 2, 2).swapaxes(1, 2).reshape(2 * grid.shape[0], -1)
    boxes, strengths = _peaks(
        grid, cv2.GaussianBlur(surface, (0, 0), 2 * blur) if blur else surface, heat, reaches
    )
    kept = unrivalled(boxes, _SAME_SMALL)
    strengths = strengths[kept]
    return Candidates(boxes[kept], strengths * _USUAL_TOP / max(strengths[:3].mean(), _USUAL_TOP))


def large_objects(grid: Grid, heat: Floats, reaches: Floats, odds: Floats, size: float) -> Candidates:
    """A strength is the mean of the peak's height and of how well its patches fill and agree on its box."""
    import cv2  # These are slow to import.
    from scipy.spatial import KDTree

    smooth = cv2.GaussianBlur(heat.mean(axis=1).reshape(grid.shape), (0, 0), _BLUR * size)
    boxes, heights = _peaks(grid, smooth, heat, reaches)
    boxes, heights = boxes[kept := unrivalled(boxes, _SAME_LARGE)], heights[kept]

    chances = chance(odds.astype(float)) + 1e-9
    on = chances >= min(0.55, 0.6 * chances.max())
    places, chances, reaches = np.tile(grid.centres()[on], 2), chances[on], reaches[on]
    votes = (places + reaches * OUTWARDS).clip(0, grid.shape[::-1] * 2)
    ranks = list(range(1, min(_CHOICES, len(boxes)) + 1))
    _, near = KDTree(boxes[:, :2] + boxes[:, 2:]).query(votes[:, :2] + votes[:, 2:], ranks)
    fits = paired_overlaps(votes[:, None], boxes[near])
    # A patch whose box is like no candidate's goes to an extra one, which is dropped.
    owners = np.where(fits.max(axis=1) > 0.2, near[np.arange(len(near)), fits.argmax(axis=1)], len(boxes))

    weights, (sums, totals) = chances[:, None] / (1 + reaches) ** _NEARNESS, np.zeros((2, len(boxes) + 1, 4))
    around = np.full_like(sums, -np.inf)
    np.add.at(sums, owners, weights * votes)
    np.add.at(totals, owners, weights)
    np.maximum.at(around, owners, places * OUTWARDS + 0.4)
    joined = np.flatnonzero(totals[:-1, 0])
    means = sums[joined] / totals[joined]
    boxes[joined] = means + _TRUST_IN_PATCHES * (around[joined] * OUTWARDS - means)

    support = chances * paired_overlaps(votes, boxes[owners.clip(max=len(boxes) - 1)])
    fill = np.bincount(owners, support, len(sums))[:-1] / (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    order = np.argsort(-(strengths := (heights + fill.clip(max=1)) / 2), kind="stable")
    order = order[unrivalled(boxes[order], _SAME_LARGE)]
    return Candidates(boxes[order], strengths[order])


def _peaks(grid: Grid, surface: NDArray[Any], heat: Floats, reaches: Floats) -> Candidates:
    """The local maxima of a surface that is stretched over the grid, highest first."""
    import cv2

    highest = cv2.dilate(surface, np.ones((3, 3), np.uint8))
    y, x = np.nonzero((surface >= highest) & (surface >= min(_LEAST_HEAT, surface.max())))
    order = np.argsort(-surface[y, x], kind="stable")
    peaks = (np.column_stack([x, y])[order] + 0.5) * grid.shape[0] / len(surface)
    beside = (peaks.astype(int)[:, None] + list(np.ndindex(3, 3)) - 1).clip(
        0, np.subtract(grid.shape[::-1], 1)
    )
    patches = beside[..., 1] * grid.shape[1] + beside[..., 0]
    weights = heat[patches].mean(axis=2).clip(1e-3) * bell((beside + 0.5 - peaks[:, None]) / _BESIDE)
    votes = np.tile(beside + 0.5, 2) + reaches[patches] * OUTWARDS
    boxes = np.einsum("pb,pbs->ps", weights / weights.sum(axis=1, keepdims=True), votes)
    boxes += _TRUST_IN_PEAK * np.tile(peaks - (boxes[:, :2] + boxes[:, 2:]) / 2, 2)
    return Candidates(boxes.clip(0, grid.shape[::-1] * 2), surface[y, x][order])
