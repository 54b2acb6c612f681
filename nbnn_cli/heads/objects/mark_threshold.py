"""The detection threshold for a class that has too few fully annotated photos to calibrate it on.

The threshold is estimated from the detector's strength at the user's own marks. Its prior is a fraction of
the strength at the marked objects. A logistic likelihood of the marks (objects should lie above the
threshold, and rejected places below it) then moves it to where a candidate is as likely right as wrong.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.heads.objects.centres import Centres
from nbnn_cli.heads.objects.foreground import foreground_odds
from nbnn_cli.heads.objects.grids import Grid, centre_of

# These constants were chosen on the tuning photos, with the simulated user of scripts/labelling/clicks.py.
_PRIOR_FRACTION, _FEW_MARKS = 0.67, 2.5
"""With n marked objects, the prior is _PRIOR_FRACTION × n / (n + _FEW_MARKS) of the upper quartile of their
strengths. It is lower for small n, because a regression overfits a few marks, and other objects are
weaker."""
_PRIOR_LOG_STD = 0.2
"""The standard deviation of the prior's logarithm. With a wider prior, inconsistent marks make it drift."""
_SLOPE = 4
"""The log-odds that a candidate is an object are _SLOPE × (strength / threshold − 1)."""
_STRENGTH_FACTOR = 1.08
"""Multiplies the strengths, which raises the threshold: new photos hold lookalikes that nobody has
rejected."""
_MOST_PHOTOS = 30
"""At most about this many photos are scanned, to bound the time."""


def threshold_from_marks(
    foreground: NDArray[np.float64], centres: Centres, grids: Sequence[Grid], name: str
) -> float:
    """The most probable threshold on a candidate's strength, found by a grid search around the prior.

    `foreground` and `centres` were fitted on `grids`, of which at least one must have a mark of class `name`.
    """
    marked = sorted(grids, key=lambda grid: not len(grid.boxes_of(name)))
    marked = marked[:: len(marked) // _MOST_PHOTOS + 1]
    strengths, is_object = np.concatenate(
        [_strengths_at_marks(foreground, centres, grid, name) for grid in marked], axis=1
    )
    count = sum(len(grid.boxes_of(name)) for grid in grids)
    upper_quartile = max(np.percentile(strengths[is_object > 0], 75), 1e-3)
    prior = upper_quartile * _PRIOR_FRACTION * count / (count + _FEW_MARKS)
    shifts = np.linspace(-1.5, 1.5, 121)
    odds = _SLOPE * (_STRENGTH_FACTOR * strengths / (prior * np.exp(shifts[:, None])) - 1)
    losses = (
        np.logaddexp(0, np.where(is_object, -odds, odds)).sum(axis=1) + (shifts / _PRIOR_LOG_STD) ** 2 / 2
    )
    return float(prior * np.exp(shifts[losses.argmin()]))


def _strengths_at_marks(
    foreground: NDArray[np.float64], centres: Centres, grid: Grid, name: str
) -> NDArray[np.float64]:
    """The strength of the best candidate at each mark of a photo, and whether the mark is of class `name`.

    Returns an array of shape (2, marks), whose second row is 1 or 0. A mark with no candidate has strength 0.
    """
    photo = grid.photo
    places = grid.in_patches([*map(centre_of, photo.boxes), *photo.empty_places])
    is_object = [each.label == name for each in photo.objects] + [False] * len(photo.empty_places)
    near = np.zeros(grid.shape, bool)  # Only the patches around the marks need scanning.
    corners = places[:, None] + np.array([[-1], [1]]) * (centres.size + 1.5)
    for (x0, y0), (x1, y1) in corners.clip(0).astype(int):
        near[y0 : y1 + 1, x0 : x1 + 1] = True
    odds = foreground_odds(foreground, grid) if centres.is_large else None
    boxes, strengths = centres.candidates(grid, odds, near.ravel())
    # A mark belongs to a candidate if it lies in the central 80% of its box.
    offsets = abs(places[:, None] - (boxes[:, :2] + boxes[:, 2:]) / 2) / (boxes[:, 2:] - boxes[:, :2])
    return np.array([np.where((offsets <= 0.4).all(axis=2), strengths, 0).max(axis=1), is_object])
