"""What every annotation format comes down to: boxes, and the area that the objects cover."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import Box, Photo, clean_name

Polygon = NDArray[np.float64]
"""Corners, of shape (corners, 2)."""


@dataclass(frozen=True, eq=False)
class Annotation:
    """The objects in one photo. They cover the mask if there is one, and else the polygons."""

    boxes: tuple[Box, ...]
    polygons: tuple[Polygon, ...] = ()
    mask: NDArray[np.bool_] | None = None

    def covers(self, xy: NDArray[Any]) -> NDArray[np.bool_]:
        """Which of the points, of shape (points, 2) in full-size pixels, lie on an object."""
        if self.mask is not None:
            column, row = np.clip(np.floor(xy), 0, np.array(self.mask.shape[::-1]) - 1).astype(np.intp).T
            return self.mask[row, column]
        covered = np.zeros(len(xy), bool)
        for polygon in self.polygons:
            covered |= _inside(xy, polygon)
        return covered


@dataclass(frozen=True, eq=False)
class Shape:
    """One object as a file states it. Without polygons, it fills its box."""

    name: str
    box: Box
    polygons: tuple[Polygon, ...] = ()


def from_shapes(shapes: Sequence[Shape], photo: Photo, origin: object) -> Annotation | None:
    """The shapes of the photo's own class, or all if none is, cut to the photo. `origin` names the file."""
    label = _comparable(photo.label)
    own = [shape for shape in shapes if label and _comparable(shape.name) == label]
    boxes: list[Box] = []
    polygons: list[Polygon] = []
    for shape in own or shapes:
        x0, y0, x1, y1 = shape.box
        if x1 < x0 or y1 < y0 or x0 > photo.width or y0 > photo.height or x1 < 0 or y1 < 0:
            raise NbnnError(
                f"{origin}: the box from ({x0:g}, {y0:g}) to ({x1:g}, {y1:g}) is inside out, or outside "
                f"{photo.path}, which is {photo.width}x{photo.height}. Correct or delete it."
            )
        x0, y0, x1, y1 = max(x0, 0), max(y0, 0), min(x1, photo.width), min(y1, photo.height)
        if x0 < x1 and y0 < y1:  # A stray click leaves a box with no area.
            boxes.append((x0, y0, x1, y1))
            polygons += shape.polygons or [np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], float)]
    return Annotation(tuple(boxes), tuple(polygons)) if boxes else None


def check_size(origin: object, width: float, height: float, photo: Photo) -> None:
    """Refuse an annotation that was made on a picture of another size."""
    if (width, height) != (photo.width, photo.height):
        turned = (height, width) == (photo.width, photo.height)
        advice = "Turn it as the photo's EXIF orientation says" if turned else "Make it again at that size"
        raise NbnnError(
            f"{origin} is for a picture of {width:g}x{height:g} pixels, but {photo.path} is "
            f"{photo.width}x{photo.height}. {advice}."
        )


def finite_numbers(values: Iterable[Any]) -> list[float]:
    """Raises ValueError or TypeError for anything else."""
    numbers = [float(str(value)) for value in values]
    if not all(map(math.isfinite, numbers)):
        raise ValueError("a number is not finite")
    return numbers


def bounds(polygons: Sequence[Polygon]) -> Box:
    corners = np.concatenate(polygons)
    (x0, y0), (x1, y1) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
    return x0, y0, x1, y1


def _comparable(name: str) -> str:
    """So that the folder `Sports_cars` finds the class `sports car`."""
    return "".join(filter(str.isalnum, clean_name(name).casefold())).removesuffix("s")


def _inside(xy: NDArray[Any], polygon: Polygon) -> NDArray[np.bool_]:
    """The even-odd rule, with a ray to the right. As for boxes, the far edges are excluded."""
    x, y = xy.T
    inside = np.zeros(len(xy), bool)
    for (xa, ya), (xb, yb) in zip(polygon, np.roll(polygon, 1, axis=0), strict=True):
        if ya != yb:
            inside ^= ((ya <= y) != (yb <= y)) & (x < xa + (y - ya) * (xb - xa) / (yb - ya))
    return inside
