"""Harris-Laplace points (Mikolajczyk and Schmid, 2004), as van de Sande's colorDescriptor finds them.

Corners are the local maxima of Harris's measure, at eight scales σ that are half an octave apart:

    det(M) - 0.06 · trace(M)²,   M = σ²/2 · blur_σ(∇L ∇Lᵀ),   L = the image blurred by σ/√2

Each corner then takes the nearby scale at which the Laplacian σ²·|∇²L| has its highest peak. With no peak, it
is dropped. The paper's C++ release samples with that tool, and the constants were matched to its output.
"""

import functools
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import map_coordinates

Image = NDArray[np.float32]

_SCALES = 0.75 * 2 ** (np.arange(21) / 4)
"""σ, in pixels. Corners are found at every second one of them, and may move to any."""
_CORNER_LEVELS = range(2, 17, 2)
_REACH = 3
"""How many levels a corner may move."""
_CORNER_RADIUS = 3
"""A corner is the strongest within this many pixels."""
_HARRIS_K = 0.06
_LEAST_CORNER = 1e-9
_LEAST_LAPLACIAN = 0.03
_FINEST_SIGMA = 2.0
"""A wide blur is done on a halved image, for speed, as long as it spans this many of its pixels."""


def harris_laplace(rgb: NDArray[np.uint8]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The points' pixel centres, of shape (points, 2), and their scales σ."""
    space = _ScaleSpace(cv2.cvtColor(rgb.astype(np.float32), cv2.COLOR_RGB2GRAY) / np.float32(255))
    found = [_corners(space, _SCALES[level]) for level in _CORNER_LEVELS]
    xy, start = np.concatenate(found), np.repeat(_CORNER_LEVELS, list(map(len, found)))

    # (levels, points). The first and the last level have one neighbour only, and so are never peaks.
    strength = np.abs([space.laplacian_at(xy, sigma) for sigma in _SCALES])
    inner, levels = strength[1:-1], np.arange(1, len(_SCALES) - 1)
    peaks = inner * (
        (inner > strength[:-2]) & (inner > strength[2:]) & (abs(levels[:, None] - start) <= _REACH)
    )
    points = np.column_stack([xy + 0.5, _SCALES[levels[peaks.argmax(axis=0)]]])
    points = np.unique(points[peaks.max(axis=0) > _LEAST_LAPLACIAN], axis=0)
    return points[:, :2], points[:, 2]


def _corners(space: "_ScaleSpace", sigma: float) -> NDArray[np.float64]:
    """The columns and rows of the maxima of Harris's measure."""
    inner = sigma / np.sqrt(2)
    spacing, dx = space.derivative(inner, 1, 0)
    _, dy = space.derivative(inner, 0, 1)
    window = _gaussian(sigma / spacing, 0)
    xx, yy, xy = (_filtered(each, window, window) for each in (dx * dx, dy * dy, dx * dy))
    measure = xx * yy - xy * xy - np.float32(_HARRIS_K) * (xx + yy) ** 2
    neighbours = np.ones((2 * max(1, _CORNER_RADIUS // spacing) + 1,) * 2, np.uint8)
    is_peak = (measure == cv2.dilate(measure, neighbours)) & (measure > _LEAST_CORNER)
    rows, columns = (each + 1 for each in np.nonzero(is_peak[1:-1, 1:-1]))

    def vertex(before: Image, after: Image) -> NDArray[Any]:
        """The sub-pixel offset of a peak, from the parabola through it and its neighbours."""
        return (after - before) / np.maximum(4 * measure[rows, columns] - 2 * (before + after), 1e-30)

    x = columns + vertex(measure[rows, columns - 1], measure[rows, columns + 1])
    y = rows + vertex(measure[rows - 1, columns], measure[rows + 1, columns])
    return np.rint(spacing * np.column_stack([x, y]))


class _ScaleSpace:
    """An image's Gaussian derivatives, each multiplied by σ once per order so that scales compare."""

    def __init__(self, grey: Image) -> None:
        self._octaves = [grey]
        while _SCALES[-1] >= _FINEST_SIGMA * 2 ** len(self._octaves):
            self._octaves.append(np.asarray(cv2.pyrDown(self._octaves[-1], borderType=cv2.BORDER_REPLICATE)))

    def derivative(self, sigma: float, x_order: int, y_order: int) -> tuple[int, Image]:
        """The spacing of the result's pixels, and the result."""
        octave = max(0, int(np.log2(sigma / _FINEST_SIGMA)))
        spacing = 2**octave
        # Each halving has blurred by one pixel of the image that it halved.
        rest = np.sqrt(sigma**2 - (spacing**2 - 1) / 3) / spacing
        across, down = (_gaussian(rest, order) * (sigma / spacing) ** order for order in (x_order, y_order))
        return spacing, _filtered(self._octaves[octave], across, down)

    def laplacian_at(self, xy: NDArray[np.float64], sigma: float) -> NDArray[Any]:
        spacing, xx = self.derivative(sigma, 2, 0)
        _, yy = self.derivative(sigma, 0, 2)
        return map_coordinates(xx + yy, xy.T[::-1] / spacing, order=1, mode="nearest")


@functools.cache
def _gaussian(sigma: float, order: int) -> NDArray[np.float64]:
    """A Gaussian's samples, or those of its first or second derivative."""
    x = np.arange(-np.ceil(3.5 * sigma), np.ceil(3.5 * sigma) + 1)
    bell = np.exp(-(x**2) / (2 * sigma**2))
    bell /= bell.sum()
    return bell * (1, x / sigma**2, (x**2 - bell @ x**2) / sigma**4)[order]


def _filtered(image: Image, across: NDArray[np.float64], down: NDArray[np.float64]) -> Image:
    return np.asarray(cv2.sepFilter2D(image, cv2.CV_32F, across, down, borderType=cv2.BORDER_REPLICATE))
