"""What every annotation format is read into: shapes, in the coordinates of the picture they were drawn on."""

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
"""Corners, of shape (corners, 2)."""

MALFORMED = (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError)
"""What taking a document apart raises if it is not built as its format says."""

_ELLIPSE_CORNERS = 64
_LARGEST = 1e9


class Stamp(NamedTuple):
    """A mask that may be smaller than its picture, and the place of its top-left corner."""

    mask: Mask
    left: int = 0
    top: int = 0


@dataclass(frozen=True, eq=False)
class Shape:
    """One object, or a part of one, as a file states it."""

    name: str
    """Of its class. Empty if the file names none."""
    box: Box
    polygons: tuple[Polygon, ...] = ()
    stamp: Stamp | None = None
    difficult: bool = False
    crowd: bool = False
    group: str = ""
    """Shapes that share a name and a group are the parts of one object."""
    class_number: int = -1
    point: bool = False
    """Whether it marks only a centre, which is then both corners of `box`."""


@dataclass
class Drawing:
    """All that a file says about one photo."""

    size: Sequence[float] = (0, 0)
    """The width and height of the picture that was drawn on. Zeros if the file does not say."""
    shapes: list[Shape] = field(default_factory=list)
    in_fractions: bool = False
    """Whether coordinates are fractions of the width and height, and not pixels."""
    numbered: bool = False
    """Whether the shapes' names are only class numbers."""
    skipped: list[str] = field(default_factory=list)
    """Why each shape that is missing from `shapes` could not be read."""
    arealess: int = 0
    """How many lines and skeletons were passed over."""
    complete: bool = False
    """Whether the file says that every object in the photo is marked."""
    colours: Sequence[str] = ()
    """Of a mask whose colours were not all named: those that occur in it."""

    @contextlib.contextmanager
    def reading(self, where: str) -> Iterator[None]:
        """Within the block, one malformed shape is noted, and does not spoil the others."""
        try:
            yield
        except MALFORMED as error:
            self.skipped.append(f"{where}: {cause_of(error)}")


def cause_of(error: Exception) -> str:
    return f"{error} is missing" if isinstance(error, KeyError) else str(error)


def finite_numbers(values: Iterable[Any]) -> list[float]:
    """Raises ValueError for anything else."""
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
    """From x, y, x, y and so on."""
    values = finite_numbers(numbers)
    if len(values) < 6 or len(values) % 2:
        raise ValueError("a polygon needs an x and a y for three corners or more")
    return np.reshape(values, (-1, 2))


def bounds(polygons: Sequence[Polygon]) -> Box:
    corners = np.concatenate(polygons)
    (x0, y0), (x1, y1) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
    return x0, y0, x1, y1


def outlined(name: str, polygon: Polygon) -> Shape:
    return Shape(name, bounds([polygon]), (polygon,))


def stamped(name: str, stamp: Stamp) -> Shape:
    if not stamp.mask.area:
        raise ValueError("its mask is empty")
    x0, y0, x1, y1 = stamp.mask.box
    return Shape(name, (x0 + stamp.left, y0 + stamp.top, x1 + stamp.left, y1 + stamp.top), stamp=stamp)


def pointed(name: str, x: float, y: float) -> Shape:
    return Shape(name, (x, y, x, y), point=True)


def boxed(name: str, box: Box, degrees: float = 0) -> Shape:
    """A box, perhaps turned clockwise about its centre."""
    return outlined(name, turned(corners_of(box), degrees)) if degrees % 180 else Shape(name, box)


def corners_of(box: Box) -> Polygon:
    x0, y0, x1, y1 = box
    return np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], float)


def ellipse(x: float, y: float, x_radius: float, y_radius: float) -> Polygon:
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_CORNERS, endpoint=False)
    return np.column_stack([x + x_radius * np.cos(angles), y + y_radius * np.sin(angles)])


def turned(polygon: Polygon, degrees: float) -> Polygon:
    """Clockwise about its centre, as seen with y pointing down."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    centre = polygon.mean(axis=0)
    return centre + (polygon - centre) @ np.array([[cos, sin], [-sin, cos]])
