"""One photo's descriptors as another tool stated them, and the checks that all formats share."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.errors import NbnnError

MAX_VALUES = 50_000_000
"""In one array of one photo: ten times what the densest sampling of a large photo gives."""

LARGEST = 1e30
"""Beyond this a number is damage, and would overflow the float32 that holds positions."""

SIFT_WIDTH = 12
"""A SIFT patch's width in units of its keypoint's scale: four cells of three."""


@dataclass(frozen=True)
class Imported:
    """Descriptors as the file has them, with positions in our conventions."""

    vectors: NDArray[Any]
    """(points, dimensions)."""
    xy: NDArray[Any] | None = None
    """(points, 2), from the photo's top-left corner, so that the first pixel's centre is (0.5, 0.5)."""
    scale: NDArray[Any] | None = None
    """(points,): the patch's width in pixels."""
    size: tuple[int, int] | None = None
    """The photo's width and height."""
    grid: tuple[int, int] | None = None
    """The rows and columns of descriptors that cover the photo, and come row by row."""
    unused: tuple[str, ...] = ()
    """What else the file holds, for the message that says so."""


def check_claim(origin: str, shape: tuple[int, ...], dtype: np.dtype[Any], room: int) -> None:
    """Refuse an array by its header, before memory is spent on it. `room` is the most bytes it can have."""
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
    """Arrays from a binary file, if their shapes agree and their numbers are finite."""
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
    """One row per descriptor, and if the array is a grid, its rows and columns."""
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
