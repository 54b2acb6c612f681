"""Where patches are taken, and the sums of per-pixel histograms over their cells.

A patch is 4 × 4 cells. Each pixel votes in the bins of a histogram, and its vote is shared between the
nearest cell centres with weights that fall off linearly. Those weights are a product of one for x and one
for y, so for a whole grid the sums are two matrix products: `down @ votes @ across`. Neighbouring patches
share most of their cells, and each distinct cell is computed once. Keypoints take the same route, after
each has been resampled to a small square.
"""

import functools
from collections.abc import Callable, Hashable
from typing import Any, Protocol

import cv2
import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from nbnn_cli.core.settings import ExtractSettings
from nbnn_cli.features.canvas import Canvas

CELLS = 4

Image = NDArray[np.float32]
Votes = Callable[[Image], Image]
"""Turns an image of shape (rows, columns, ...) into its votes, of shape (rows, bins, columns)."""

_BLUR_PER_CELL = 1 / 6
"""The blur before voting, as Gaussian σ per pixel of cell width. VLFeat's PHOW has the same."""
_CAMERA_BLUR = 0.5

_CELL_PER_KEYPOINT_SIZE = 1.5
"""OpenCV's descriptor spans six times the keypoint's size."""
_CELL_PER_SIGMA = 3
"""For Harris-Laplace, as in colorDescriptor."""
_PIXELS_AT_ONCE = 1 << 15
"""The pixels of resampled keypoints per batch, few enough for their votes to fit the CPU's cache."""


class Sampling(Hashable, Protocol):
    xy: NDArray[Any]
    """(patches, 2): centres on the canvas."""
    widths: NDArray[Any]

    def histograms(self, image: Image, votes: Votes) -> Image:
        """The votes summed per cell: (patches, cell row, cell column, bin)."""


def sampling_recipe(settings: ExtractSettings) -> dict[str, Any]:
    """The settings on which `sampling_of` depends."""
    grid = {"step": settings.step, "cell_sizes": sorted(set(settings.cell_sizes))}
    return {"max_side": settings.max_side, "sampling": settings.sampling} | (
        grid if settings.sampling == "dense" else {}
    )


def sampling_of(canvas: Canvas, settings: ExtractSettings) -> Sampling:
    if settings.sampling == "keypoints":
        return canvas.shared("keypoints", lambda: Keypoints.blobs(canvas.rgb))
    if settings.sampling == "harris-laplace":
        return canvas.shared("harris-laplace", lambda: Keypoints.corners(canvas.rgb))
    grid = canvas.width, canvas.height, settings.step, tuple(sorted(set(settings.cell_sizes)))
    return canvas.shared(grid, lambda: DenseGrid(*grid))


class DenseGrid:
    """Patches of each cell size at the points of one centred lattice, wherever they fit in the photo."""

    def __init__(self, width: int, height: int, step: int, cell_sizes: tuple[int, ...]) -> None:
        self._scales = [
            (cell, _axis(width, step, cell), _axis(height, step, cell))
            for cell in cell_sizes
            if CELLS * cell <= min(width, height)
        ]
        grids = [np.stack(np.meshgrid(x.centres, y.centres), -1).reshape(-1, 2) for _, x, y in self._scales]
        self.xy = np.concatenate([np.empty((0, 2)), *grids])
        self.widths = np.repeat([CELLS * cell for cell, _, _ in self._scales], [len(grid) for grid in grids])

    def histograms(self, image: Image, votes: Votes) -> Image:
        parts = []
        for cell, across, down in self._scales:
            planes = votes(_blurred(image, cell * _BLUR_PER_CELL))
            rows, bins, columns = planes.shape
            by_row = (down.sparse_weights @ planes.reshape(rows, -1)).reshape(-1, columns)
            cells = (by_row @ across.weights.T).reshape(-1, bins, len(across.weights))
            flat = np.ascontiguousarray(cells.transpose(0, 2, 1)).reshape(-1, bins)
            wanted = down.cells[:, None, :, None] * len(across.weights) + across.cells[None, :, None, :]
            parts.append(flat.take(wanted.reshape(-1, CELLS, CELLS), axis=0))
        return np.concatenate(parts)


class _Axis:
    """One direction of a grid: the patch centres, their distinct cells, and each cell's weight per pixel."""

    def __init__(self, length: int, centres: NDArray[Any], cell: int) -> None:
        self.centres = centres
        all_cells = centres[:, None] + (np.arange(CELLS) - (CELLS - 1) / 2) * cell
        distinct, numbers = np.unique(all_cells, return_inverse=True)
        self.cells = numbers.reshape(-1, CELLS)
        gaps = np.abs(np.arange(length) + 0.5 - distinct[:, None])
        self.weights = (np.maximum(0, 1 - gaps / cell) / cell).astype(np.float32)
        self.sparse_weights = scipy.sparse.csr_array(self.weights)


@functools.lru_cache(maxsize=64)
def _axis(length: int, step: int, cell: int) -> _Axis:
    reach = (length - CELLS * cell) // 2 // step
    return _Axis(length, length // 2 + step * np.arange(-reach, reach + 1), cell)


class Keypoints:
    """Upright patches of any size at any place. Each is resampled so that a cell is `cell` pixels wide."""

    def __init__(self, xy: NDArray[Any], widths: NDArray[Any], cell: int = 6) -> None:
        self.xy = xy
        self.widths = widths
        self._cell = cell
        # The cells, the half cell by which their weights reach out, and a pixel of border.
        self._side = (CELLS + 1) * cell + 2

    @classmethod
    def blobs(cls, rgb: NDArray[np.uint8], contrast: float = 0.04) -> "Keypoints":
        """Lowe's difference-of-Gaussian blobs, once each: OpenCV repeats a blob for every orientation."""
        found = cv2.SIFT.create(contrastThreshold=contrast).detect(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))
        blobs = np.unique(np.array([(*point.pt, point.size) for point in found]).reshape(-1, 3), axis=0)
        return cls(blobs[:, :2] + 0.5, blobs[:, 2] * _CELL_PER_KEYPOINT_SIZE * CELLS)

    @classmethod
    def corners(cls, rgb: NDArray[np.uint8]) -> "Keypoints":
        from nbnn_cli.features.harris_laplace import harris_laplace  # SciPy's images are slow to import.

        xy, sigmas = harris_laplace(rgb)
        return cls(xy, sigmas * _CELL_PER_SIGMA * CELLS, cell=3)  # Quick, and the closest to colorDescriptor.

    def histograms(self, image: Image, votes: Votes) -> Image:
        side, at_once = self._side, _PIXELS_AT_ONCE // self._side**2
        weights = _Axis(side, np.array([side / 2]), self._cell).weights
        # Levels are half an octave apart, each with the blur that suits its cell size.
        levels = np.rint(2 * np.log2(self.widths / CELLS))
        parts, order = [], []
        for level in np.unique(levels):
            source = _blurred(image, 2 ** (level / 2) * _BLUR_PER_CELL)
            at_level = np.flatnonzero(levels == level)
            for some in np.split(at_level, range(at_once, len(at_level), at_once)):
                planes = votes(self._squares(source, some))
                by_row = weights @ planes.reshape(len(some), side, -1)
                parts.append((by_row.reshape(len(some), CELLS, -1, side) @ weights.T).swapaxes(2, 3))
                order.append(some)
        return np.concatenate(parts)[np.argsort(np.concatenate(order))]

    def _squares(self, image: Image, some: NDArray[Any]) -> Image:
        """The patches resampled, one below the other. Votes across their seams have no weight."""
        side = self._side
        offsets = (np.arange(side) + 0.5 - side / 2) * self.widths[some, None] / (CELLS * self._cell)
        x, y = (self.xy[some].T[:, :, None] - 0.5 + offsets).astype(np.float32)
        map_x, map_y = np.repeat(x, side, axis=0), np.repeat(y.reshape(-1, 1), side, axis=1)
        return np.asarray(cv2.remap(image, map_x, map_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE))


def _blurred(image: Image, sigma: float) -> Image:
    """The image with a total blur of `sigma`, counting what a camera has put there."""
    if sigma <= _CAMERA_BLUR:
        return image
    extra = (sigma**2 - _CAMERA_BLUR**2) ** 0.5
    size = 2 * int(np.ceil(3 * extra)) + 1
    return np.asarray(cv2.GaussianBlur(image, (size, size), extra, borderType=cv2.BORDER_REPLICATE))
