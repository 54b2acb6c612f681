"""Converting a drawing's shapes to objects in the upright, full-size photo, repairing minor faults."""

import functools
from collections import defaultdict
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.masks import Mask
from nbnn_cli.core.photos import AnnotatedObject, Box, area_of, clean_name
from nbnn_cli.inputs.annotations.run_lengths import mask_of_polygons
from nbnn_cli.inputs.annotations.shapes import Bitmap, Drawing, Polygon, Shape, bounds, corners_of

_TOLERANCE = 0.02
"""Sizes and aspect ratios count as equal if they differ by at most this fraction."""

_UPRIGHTING = {
    # EXIF orientation: whether to swap x and y, and then whether to mirror x, and y.
    1: (False, False, False),
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}
_NO_OBJECTS = ("background", "_background_", "__background__", "__ignore__")


class Misfit(Exception):
    """Raised if a drawing's image size does not fit the photo. The message gives both sizes."""


@dataclass
class Placed:
    """The result of `place`: the objects, and what should be reported about them."""

    objects: list[AnnotatedObject] = field(default_factory=list)
    crowds: list[AnnotatedObject] = field(default_factory=list)
    empty_places: list[tuple[float, float]] = field(default_factory=list)
    mended: list[tuple[str, str]] = field(default_factory=list)
    """Pairs of a problem and how it was repaired."""
    skipped: list[str] = field(default_factory=list)
    stray_points: list[tuple[float, float]] = field(default_factory=list)
    """Points outside the photo. They suggest wrong units or swapped axes, which would affect all points."""
    turned: bool = False
    """Whether the drawing was made on the stored pixels, and has been rotated by the EXIF orientation."""
    frame_assumed: bool = False
    """Whether the photo has an EXIF rotation, and the drawing was only assumed to be on the upright photo."""


@dataclass(frozen=True)
class _Frame:
    """The transform from a drawing's coordinates to those of the upright, full-size photo."""

    drawn_size: tuple[float, float]
    orientation: int
    width: int
    height: int

    def points(self, drawn: Polygon) -> Polygon:
        """Transform points of shape (points, 2)."""
        swap, *mirror = _UPRIGHTING[self.orientation]
        size, order = np.array([self.width, self.height]), slice(None, None, -1 if swap else 1)
        scaled = drawn[:, order] * (size / self.drawn_size[order])
        return np.where(mirror, size - scaled, scaled)

    def mask(self, bitmap: Bitmap) -> Mask:
        """Transform a bitmap to a mask of the whole photo."""
        photo_size = (self.width, self.height)
        if self.orientation == 1 and self.drawn_size == photo_size == (bitmap.mask.width, bitmap.mask.height):
            return bitmap.mask
        swap, mirror_x, mirror_y = _UPRIGHTING[self.orientation]
        scale_x, scale_y = np.array(photo_size[:: -1 if swap else 1]) / self.drawn_size
        # In OpenCV, integer coordinates are pixel centres, not corners.
        shift_x, shift_y = (bitmap.left + 0.5) * scale_x - 0.5, (bitmap.top + 0.5) * scale_y - 0.5
        pixels: NDArray[np.generic] = cv2.warpAffine(
            bitmap.mask.pixels().astype(np.uint8),
            np.array([[scale_x, 0, shift_x], [0, scale_y, shift_y]]),
            photo_size[:: -1 if swap else 1],
            flags=cv2.INTER_NEAREST,
        )
        pixels = pixels.T if swap else pixels
        return Mask.from_pixels(pixels[:: -1 if mirror_y else 1, :: -1 if mirror_x else 1].astype(bool))


def place(drawing: Drawing, size: tuple[int, int], orientation: int, frame: str) -> Placed:
    """Convert a drawing to objects in a photo of upright `size` (width, height) and EXIF `orientation`.

    `frame` is the value of --annotation-frame: "auto", "upright" or "stored". Raises Misfit if the drawing is
    for an image of another shape.
    """
    placed = Placed(skipped=list(drawing.skipped))
    # A point in the same group as an outline is a keypoint of that object, not an object itself.
    outlined = {shape.group for shape in drawing.shapes if shape.group and not shape.point}
    shapes = [
        shape
        for shape in drawing.shapes
        if (shape.group not in outlined if shape.point else not is_background(shape.name))
    ]
    if not shapes:
        return placed
    mapping = _frame_of(drawing, size, orientation, frame, placed)
    parts: dict[object, list[AnnotatedObject]] = defaultdict(list)
    for shape in shapes:
        if found := (_placed_point if shape.point else _placed)(shape, mapping, placed):
            if is_background(shape.name):
                placed.empty_places.append(found.box[:2])
            elif shape.point:
                parts[shape].append(found)
            elif shape.crowd:
                placed.crowds.append(found)
            else:
                parts[(shape.name, shape.group) if shape.group else shape].append(found)
    placed.objects = [functools.reduce(_joined, each) for each in parts.values()]
    return placed


def _frame_of(
    drawing: Drawing, size: tuple[int, int], orientation: int, frame: str, placed: Placed
) -> _Frame:
    """Work out the rotation and the scale of a drawing, and record the decisions in `placed`."""
    stored = size[::-1] if orientation >= 5 else size
    stated = (drawing.size[0], drawing.size[1]) if min(drawing.size) > 0 else None
    reach = np.max([corners_of(shape.box).max(axis=0) for shape in drawing.shapes], axis=0)

    def suits(picture: tuple[int, int]) -> bool:
        if stated:
            return _alike(stated[0] / stated[1], picture[0] / picture[1])
        return drawing.in_fractions or bool(np.all(reach <= np.multiply(picture, 1 + _TOLERANCE)))

    if orientation != 1:
        placed.turned = frame == "stored" or (frame == "auto" and suits(stored) and not suits(size))
        placed.frame_assumed = frame == "auto" and suits(stored) == suits(size)
    picture = stored if placed.turned else size
    drawn_size: tuple[float, float] = (1, 1) if drawing.in_fractions else picture
    if stated and stated != picture:
        misfit = (
            f"it is for a picture of {stated[0]:g}x{stated[1]:g} pixels, and the photo is {size[0]}x{size[1]}"
        )
        has_masks = any(shape.bitmap for shape in drawing.shapes)
        if all(map(_alike, stated, picture)) and not has_masks:
            placed.mended.append((misfit, "Its boxes are taken as they are."))
        elif suits(picture) or all(map(_alike, stated, picture)):
            placed.mended.append((misfit, "It is scaled to fit."))
            drawn_size = (1, 1) if drawing.in_fractions else stated
        else:
            raise Misfit(misfit)
    return _Frame(drawn_size, orientation if placed.turned else 1, *size)


def _alike(one: float, other: float) -> bool:
    return abs(one - other) <= _TOLERANCE * other


def is_background(name: str) -> bool:
    """Whether a class name means "no object"."""
    return name.strip().casefold() in _NO_OBJECTS


def _name_of(shape: Shape) -> str:
    return clean_name(shape.name.strip().replace("\0", ""))


def _placed_point(shape: Shape, frame: _Frame, placed: Placed) -> AnnotatedObject | None:
    [(x, y)] = frame.points(np.array([shape.box[:2]])).astype(np.float32).tolist()
    if 0 <= x <= frame.width and 0 <= y <= frame.height:
        return AnnotatedObject(_name_of(shape), (x, y, x, y), None, shape.difficult, point=True)
    placed.stray_points.append((shape.box[0], shape.box[1]))
    return None


def _placed(shape: Shape, frame: _Frame, placed: Placed) -> AnnotatedObject | None:
    """Convert one shape to an object, clipped to the photo. Faults are recorded in `placed`."""
    whole = bounds([frame.points(corners_of(shape.box))])
    x0, y0, x1, y1 = np.clip(whole, 0, (frame.width, frame.height) * 2).astype(np.float32).tolist()
    box: Box = (x0, y0, x1, y1)  # Rounded to float32 as in files, so that the stages agree with `train`.
    named = "the box from ({:g}, {:g}) to ({:g}, {:g})".format(*shape.box)
    if not area_of(box):
        fault = f"lies outside the photo, which is {frame.width}x{frame.height}"
        placed.skipped.append(f"{named} {fault if area_of(whole) else 'has no area'}")
        return None
    if shape.box[2] < shape.box[0] or shape.box[3] < shape.box[1]:
        placed.mended.append((f"{named} is inside out", "Its corners are swapped."))
    elif area_of(box) < area_of(whole) / 2:
        placed.mended.append((f"{named} lies mostly outside the photo", "It is cut to fit."))
    mask = None
    if shape.bitmap:
        mask = frame.mask(shape.bitmap)
    elif shape.polygons:
        mask = mask_of_polygons([frame.points(each) for each in shape.polygons], frame.width, frame.height)
    return AnnotatedObject(
        _name_of(shape), box, mask if mask and mask.area else None, shape.difficult, shape.class_number
    )


def _joined(one: AnnotatedObject, other: AnnotatedObject) -> AnnotatedObject:
    """Merge two parts of one object. If only one has a mask, the other just extends the box."""
    mask = one.mask or other.mask
    if one.mask and other.mask:
        mask = Mask.from_pixels(one.mask.pixels() | other.mask.pixels())
    box = bounds([corners_of(one.box), corners_of(other.box)])
    return AnnotatedObject(one.label, box, mask, one.difficult and other.difficult)
