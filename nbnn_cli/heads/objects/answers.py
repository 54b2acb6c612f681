"""The threshold of a detector that has no held-out photo to count in, from the marks that it has learned.

A first guess is a share of the strength at the marked objects. The places that the user has rejected, and the
weak finds that were confirmed, then move it to where a find is as likely right as wrong.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.heads.objects.centres import Centres
from nbnn_cli.heads.objects.foreground import foreground_odds
from nbnn_cli.heads.objects.grids import Grid

# These constants were chosen on the tuning photos, with the simulated user of scripts/labelling/clicks.py.
_SHARE, _FEW_MARKS = 0.67, 2.5
"""The first guess is this share of the marks' upper quartile of strength. For so many marks it is half that,
since a regression follows each of a few marks closely, and other objects are weaker."""
_DOUBT = 0.2
"""The deviation of that guess's logarithm. With more, it drifts where the answers are mixed."""
_SLOPE = 4
"""Of the log-odds that a find is right, against its strength over the threshold."""
_LEAN = 1.08
"""The answers' strengths are multiplied by this, since new photos hold lookalikes that nobody has
rejected."""
_MOST_PHOTOS = 30


def answered_threshold(
    foreground: NDArray[np.float64], centres: Centres, grids: Sequence[Grid], name: str
) -> float:
    """A strength. The detector has been fitted on these photos, and one of them has a mark of the class."""
    marked = sorted(grids, key=lambda grid: not len(grid.boxes_of(name)))
    marked = marked[:: len(marked) // _MOST_PHOTOS + 1]
    strengths, right = np.concatenate([_at_marks(foreground, centres, grid, name) for grid in marked], axis=1)
    count = sum(len(grid.boxes_of(name)) for grid in grids)
    guess = max(np.percentile(strengths[right > 0], 75), 1e-3) * _SHARE * count / (count + _FEW_MARKS)
    shifts = np.linspace(-1.5, 1.5, 121)
    odds = _SLOPE * (_LEAN * strengths / (guess * np.exp(shifts[:, None])) - 1)
    losses = np.logaddexp(0, np.where(right, -odds, odds)).sum(axis=1) + (shifts / _DOUBT) ** 2 / 2
    return float(guess * np.exp(shifts[losses.argmin()]))


def _at_marks(
    foreground: NDArray[np.float64], centres: Centres, grid: Grid, name: str
) -> NDArray[np.float64]:
    """(2, marks): the strength of the best candidate at each mark, and 1 where that is of the class."""
    photo = grid.photo
    pixels: list[Any] = [
        *(np.add(each.box[:2], each.box[2:]) / 2 for each in photo.objects),
        *photo.empty_places,
    ]
    places = np.reshape(pixels, (-1, 2)) / grid.pixels_per_patch[:2]
    right = [each.label == name for each in photo.objects] + [False] * len(photo.empty_places)
    near = np.zeros(grid.shape, bool)
    for (x0, y0), (x1, y1) in (
        (places[:, None] + np.array([[-1], [1]]) * (centres.size + 1.5)).clip(0).astype(int)
    ):
        near[y0 : y1 + 1, x0 : x1 + 1] = True
    boxes, strengths = centres.candidates(
        grid, foreground_odds(foreground, grid) if centres.is_large else None, near.ravel()
    )
    offsets = abs(places[:, None] - (boxes[:, :2] + boxes[:, 2:]) / 2) / (boxes[:, 2:] - boxes[:, :2])
    return np.array([np.where((offsets <= 0.4).all(axis=2), strengths, 0).max(axis=1), right])
