"""The common types that every annotation format is parsed into, still in the file's own coordinates."""

import contextlib
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.masks import Mask
from nbnn_cli.core.photos import Box

Polygon = NDArray[np.float64]
"""Corner points, of shape (corners, 2)."""

MALFORMED = (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError)
"""The exceptions that parsing raises when a document does not have the expected structure."""

_ELLIPSE_CORNERS = 64
_LARGEST = 1e9
"""A larger coordinate is treated as corrupt data."""


class Bitmap(NamedTuple):
    """A mask that covers part of an image, with the position of its top-left corner."""

    mask: Mask
    left: int = 0
    top: int = 0


@dataclass(frozen=True, eq=False)
class Shape:
    """One object, or one part of an object, as an annotation file gives it."""

    name: str
    """The class name, or "" if the file gives none."""
    box: Box
    polygons: tuple[Polygon, ...] = ()
    bitmap: Bitmap | None = None
    difficult: bool = False
    crowd: bool = False
    group: str = ""
    """Shapes with the same name and the same non-empty group are parts of one object."""
    class_number: int = -1
    point: bool = False
    """Whether only the centre is marked. Both corners of `box` are then that point."""


@dataclass
class Drawing:
    """Everything that an annotation file says about one photo."""

    size: Sequence[float] = (0, 0)
    """The (width, height) of the image that was annotated, or zeros if the file does not say."""
    shapes: list[Shape] = field(default_factory=list)
    in_fractions: bool = False
    """Whether the coordinates are fractions of the width and height, rather than pixels."""
    numbered: bool = False
    """Whether the shapes' names are only class numbers."""
    skipped: list[str] = field(default_factory=list)
    """A message for each shape that could not be read."""
    arealess: int = 0
    """The number of lines and skeletons that were skipped because they have no area."""
    complete: bool = False
    """Whether the file says that every object in the photo is marked."""
    colours: Sequence[str] = ()
    """For a mask image, the colours that occur in it, as --mask-class spells them."""

    @contextlib.contextmanager
    def recording_errors(self, where: str) -> Iterator[None]:
        """Record a parsing error in the block in `skipped`, so that one bad shape does not lose the
        others."""
        try:
            yield
        except MALFORMED as error:
            self.skipped.append(f"{where}: {cause_of(error)}")


def cause_of(error: Exception) -> str:
    return f"{error} is missing" if isinstance(error, KeyError) else str(error)


def finite_numbers(values: Iterable[Any]) -> list[float]:
    """Convert values to floats. Raises ValueError unless each is a finite number of a sensible size."""
    numbers = []
    for value in values:
        try:
            numbers.append(float(str(value)))
        except ValueError:
            raise ValueError(
                "a number is missing" if value in (None, "") else f"{str(value)[:40]!r} is not a number"
            ) from None
    if not all(abs(number) < _LARGEST for number in numbers):
        raise ValueError("a number is not finite, or far too large")
    return numbers


def is_set(flag: object) -> bool:
    return str(flag).strip().lower() in ("1", "1.0", "true", "yes")


def polygon_of(numbers: Iterable[Any]) -> Polygon:
    """Build a polygon from the flat sequence x0, y0, x1, y1, …."""
    values = finite_numbers(numbers)
    if len(values) < 6 or len(values) % 2:
        raise ValueError("a polygon needs an x and a y for three corners or more")
    return np.reshape(values, (-1, 2))


def bounds(polygons: Sequence[Polygon]) -> Box:
    """The bounding box of the polygons."""
    corners = np.concatenate(polygons)
    (x0, y0), (x1, y1) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
    return x0, y0, x1, y1


def outlined(name: str, polygon: Polygon) -> Shape:
    return Shape(name, bounds([polygon]), (polygon,))


def from_bitmap(name: str, bitmap: Bitmap) -> Shape:
    if not bitmap.mask.area:
        raise ValueError("its mask is empty")
    x0, y0, x1, y1 = bitmap.mask.box
    return Shape(name, (x0 + bitmap.left, y0 + bitmap.top, x1 + bitmap.left, y1 + bitmap.top), bitmap=bitmap)


def pointed(name: str, x: float, y: float) -> Shape:
    return Shape(name, (x, y, x, y), point=True)


def boxed(name: str, box: Box, degrees: float = 0) -> Shape:
    """A shape for a box that is rotated clockwise about its centre by `degrees`."""
    return outlined(name, turned(corners_of(box), degrees)) if degrees % 180 else Shape(name, box)


def corners_of(box: Box) -> Polygon:
    x0, y0, x1, y1 = box
    return np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], float)


def ellipse(x: float, y: float, x_radius: float, y_radius: float) -> Polygon:
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_CORNERS, endpoint=False)
    return np.column_stack([x + x_radius * np.cos(angles), y + y_radius * np.sin(angles)])


def turned(polygon: Polygon, degrees: float) -> Polygon:
    """Rotate a polygon clockwise about its centre, in image coordinates (y points down)."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    centre = polygon.mean(axis=0)
    return centre + (polygon - centre) @ np.array([[cos, sin], [-sin, cos]])
