"""The descriptors of one photo as read from another tool's file, and the checks common to all formats."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.errors import NbnnError

MAX_VALUES = 50_000_000
"""The most values in one array: ten times what the densest sampling of a large photo gives."""

LARGEST = 1e30
"""A larger magnitude is treated as corrupt data. It could overflow the float32 that holds positions."""

SIFT_WIDTH = 12
"""The width of a SIFT patch as a multiple of its keypoint's scale: 4 cells, each 3 times the scale."""


@dataclass(frozen=True)
class Imported:
    """One photo's descriptors as the file stores them, with positions converted to nbnn's convention."""

    vectors: NDArray[Any]
    """Shape (points, dimensions)."""
    xy: NDArray[Any] | None = None
    """Shape (points, 2), measured from the top-left corner: the first pixel's centre is (0.5, 0.5)."""
    scale: NDArray[Any] | None = None
    """Shape (points,): the width of each patch in pixels."""
    size: tuple[int, int] | None = None
    """The photo's width and height."""
    grid: tuple[int, int] | None = None
    """(rows, columns), if the descriptors form a grid over the whole photo, in row-major order."""
    unused: tuple[str, ...] = ()
    """The names of other data in the file, so that the user can be told that they were ignored."""


def check_claim(origin: str, shape: tuple[int, ...], dtype: np.dtype[Any], room: int) -> None:
    """Validate an array's header before allocating it. `room` is the number of bytes left in the file."""
    if dtype.kind not in "uifb":
        raise NbnnError(f"{origin} holds {dtype} values. Save it as an array of plain numbers.")
    if min(shape, default=0) < 0 or math.prod(shape) * dtype.itemsize > room:
        raise NbnnError(f"{origin} claims the shape {shape}, but the data are not there. Write it again.")
    if max([math.prod(shape), *shape]) > MAX_VALUES:
        raise NbnnError(f"{origin} has the shape {shape}: over {MAX_VALUES:,} values. Keep fewer per photo.")


def checked(
    origin: str,
    vectors: NDArray[Any],
    xy: NDArray[Any] | None = None,
    scale: NDArray[Any] | None = None,
    size: NDArray[Any] | None = None,
) -> Imported:
    """Check that the arrays have matching shapes and finite values. `origin` names them in errors."""
    if vectors.shape[:1] == (0,):
        return Imported(np.empty((0, 0)), size=_size(origin, size))
    vectors, grid = _as_rows(origin, vectors)
    count = len(vectors)
    for name, array, shape in (
        ("descriptors", vectors, vectors.shape),
        ("positions", xy, (count, 2)),
        ("scales", scale, (count,)),
    ):
        if array is not None and array.shape != shape:
            raise NbnnError(
                f"{origin}: the {name} have the shape {array.shape}, and descriptors of shape "
                f"{vectors.shape} need {shape}. Write it again."
            )
        if array is not None and not (np.abs(array) < np.float64(LARGEST)).all():
            raise NbnnError(f"{origin}: the {name} hold NaN or infinity. Leave out those points.")
    return Imported(vectors, xy, scale, _size(origin, size), grid if xy is None else None)


def _as_rows(origin: str, array: NDArray[Any]) -> tuple[NDArray[Any], tuple[int, int] | None]:
    """Reshape to (points, dimensions). Also returns (rows, columns) if the array was a grid, else None."""
    while array.ndim > 2 and len(array) == 1:  # A batch of one photo.
        array = array[0]
    if array.ndim not in (1, 2, 3) or not array.size:
        raise NbnnError(
            f"{origin}: the descriptors have the shape {array.shape}. Save a file per photo, with the shape "
            "(dimensions,), (points, dimensions) or (rows, columns, dimensions)."
        )
    if array.ndim == 1 or array.shape[1:] == (1,):
        return array.reshape(1, -1), None
    if array.ndim == 3 and len(array) > 2 * max(array.shape[1:]):  # PyTorch puts the dimensions first.
        array = np.moveaxis(array, 0, -1)
    return array.reshape(-1, array.shape[-1]), (array.shape[:2] if array.ndim == 3 else None)


def _size(origin: str, size: NDArray[Any] | None) -> tuple[int, int] | None:
    if size is None:
        return None
    if size.shape != (2,) or not all(1 <= side < 2**31 for side in size.tolist()):
        raise NbnnError(f"{origin}: the photo's size is not a width and a height. Write it again.")
    return int(size[0]), int(size[1])
