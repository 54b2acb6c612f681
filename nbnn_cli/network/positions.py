"""Position embeddings for any grid of patches, resized as PyTorch's bicubic `interpolate` does it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

GRIDS_KEPT = 16
"""For how many shapes of grid a runner keeps the resized embeddings."""


def resized_positions(
    positions: NDArray[Any], rows: int, columns: int, antialias: bool
) -> NDArray[np.float32]:
    """From (side, side, width) to (rows × columns, width)."""
    resizing = _smoothing if antialias else _sampling
    down, across = (resizing(len(positions), size).astype(np.float32) for size in (rows, columns))
    # Not BLAS, whose sums can depend on its number of threads.
    lower = np.einsum("ry,yxw->rxw", down, positions)
    return np.einsum("cx,rxw->rcw", across, lower).reshape(rows * columns, -1)


def _sampling(old: int, new: int) -> NDArray[np.float64]:
    """The (new, old) matrix that reads four neighbours, and repeats the edge."""
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    taps = np.floor(centres).astype(int)[:, None] + np.arange(-1, 3)
    matrix = np.zeros((new, old))
    np.add.at(
        matrix, (np.arange(new)[:, None], taps.clip(0, old - 1)), _cubic(taps - centres[:, None], -0.75)
    )
    return matrix


def _smoothing(old: int, new: int) -> NDArray[np.float64]:
    """The (new, old) matrix whose kernel widens as the grid shrinks, and stops at the edge."""
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    matrix = _cubic((np.arange(old) - centres[:, None]) / max(1, old / new), -0.5)
    return matrix / matrix.sum(axis=1, keepdims=True)


def _cubic(offsets: NDArray[Any], a: float) -> NDArray[np.float64]:
    """The bicubic convolution kernel of Keys (1981), with its parameter `a`."""
    x = np.abs(offsets)
    return np.select([x < 1, x < 2], [((a + 2) * x - (a + 3)) * x * x + 1, a * (((x - 5) * x + 8) * x - 4)])
