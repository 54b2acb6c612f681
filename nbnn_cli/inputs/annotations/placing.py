"""From a drawing to the objects in the upright, full-size photo, mending what can be mended."""

import functools
from collections import defaultdict
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.masks import Mask
from nbnn_cli.core.photos import AnnotatedObject, Box, area_of, clean_name
from nbnn_cli.inputs.annotations.run_lengths import mask_of_polygons
from nbnn_cli.inputs.annotations.shapes import Drawing, Polygon, Shape, Stamp, bounds, corners_of

_SLIP = 0.02
"""Sizes, or ratios of width to height, that differ by no more than this share count as the same."""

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
    """The drawing was made on another picture. The text says how that shows."""


@dataclass
class Placed:
    objects: list[AnnotatedObject] = field(default_factory=list)
    crowds: list[AnnotatedObject] = field(default_factory=list)
    empty_places: list[tuple[float, float]] = field(default_factory=list)
    mended: list[tuple[str, str]] = field(default_factory=list)
    """What was wrong, and what was done about it."""
    skipped: list[str] = field(default_factory=list)
    stray_points: list[tuple[float, float]] = field(default_factory=list)
    """Those outside the photo. They suggest another scale or order of axes, and so that all are wrong."""
    turned: bool = False
    """Whether the drawing was of the stored pixels, and has been turned upright."""
    frame_assumed: bool = False
    """Whether the photo has an EXIF orientation, and nothing says if the drawing follows it."""


@dataclass(frozen=True)
class _Frame:
    """The picture that was drawn on, and how it lies in the upright photo."""

    drawn_size: tuple[float, float]
    orientation: int
    width: int
    height: int

    def points(self, drawn: Polygon) -> Polygon:
        swap, *mirror = _UPRIGHTING[self.orientation]
        size, order = np.array([self.width, self.height]), slice(None, None, -1 if swap else 1)
        scaled = drawn[:, order] * (size / self.drawn_size[order])
        return np.where(mirror, size - scaled, scaled)

    def mask(self, stamp: Stamp) -> Mask:
        photo_size = (self.width, self.height)
        if self.orientation == 1 and self.drawn_size == photo_size == (stamp.mask.width, stamp.mask.height):
            return stamp.mask
        swap, mirror_x, mirror_y = _UPRIGHTING[self.orientation]
        scale_x, scale_y = np.array(photo_size[:: -1 if swap else 1]) / self.drawn_size
        # Pixel centres, not corners, have whole coordinates in OpenCV.
        shift_x, shift_y = (stamp.left + 0.5) * scale_x - 0.5, (stamp.top + 0.5) * scale_y - 0.5
        pixels: NDArray[np.generic] = cv2.warpAffine(
            stamp.mask.pixels().astype(np.uint8),
            np.array([[scale_x, 0, shift_x], [0, scale_y, shift_y]]),
            photo_size[:: -1 if swap else 1],
            flags=cv2.INTER_NEAREST,
        )
        pixels = pixels.T if swap else pixels
        return Mask.from_pixels(pixels[:: -1 if mirror_y else 1, :: -1 if mirror_x else 1].astype(bool))


def place(drawing: Drawing, size: tuple[int, int], orientation: int, frame: str) -> Placed:
    """`size` is the photo's upright one, and `frame` is "auto", "upright" or "stored". May raise Misfit."""
    placed = Placed(skipped=list(drawing.skipped))
    # A point that is grouped with an outline is a keypoint of that object, and no object itself.
    outlined = {shape.group for shape in drawing.shapes if shape.group and not shape.point}
    shapes = [
        shape
        for shape in drawing.shapes
        if (shape.group not in outlined if shape.point else not is_background(shape.name))
    ]
    if not shapes:
        return placed
    lies = _frame_of(drawing, size, orientation, frame, placed)
    parts: dict[object, list[AnnotatedObject]] = defaultdict(list)
    for shape in shapes:
        if found := (_placed_point if shape.point else _placed)(shape, lies, placed):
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
    stored = size[::-1] if orientation >= 5 else size
    stated = (drawing.size[0], drawing.size[1]) if min(drawing.size) > 0 else None
    reach = np.max([corners_of(shape.box).max(axis=0) for shape in drawing.shapes], axis=0)

    def suits(picture: tuple[int, int]) -> bool:
        if stated:
            return _alike(stated[0] / stated[1], picture[0] / picture[1])
        return drawing.in_fractions or bool(np.all(reach <= np.multiply(picture, 1 + _SLIP)))

    if orientation != 1:
        placed.turned = frame == "stored" or (frame == "auto" and suits(stored) and not suits(size))
        placed.frame_assumed = frame == "auto" and suits(stored) == suits(size)
    picture = stored if placed.turned else size
    drawn_size: tuple[float, float] = (1, 1) if drawing.in_fractions else picture
    if stated and stated != picture:
        misfit = (
            f"it is for a picture of {stated[0]:g}x{stated[1]:g} pixels, and the photo is {size[0]}x{size[1]}"
        )
        has_masks = any(shape.stamp for shape in drawing.shapes)
        if all(map(_alike, stated, picture)) and not has_masks:
            placed.mended.append((misfit, "Its boxes are taken as they are."))
        elif suits(picture) or all(map(_alike, stated, picture)):
            placed.mended.append((misfit, "It is scaled to fit."))
            drawn_size = (1, 1) if drawing.in_fractions else stated
        else:
            raise Misfit(misfit)
    return _Frame(drawn_size, orientation if placed.turned else 1, *size)


def _alike(one: float, other: float) -> bool:
    return abs(one - other) <= _SLIP * other


def is_background(name: str) -> bool:
    """Whether a class's name says that there is no object."""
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
    whole = bounds([frame.points(corners_of(shape.box))])
    x0, y0, x1, y1 = np.clip(whole, 0, (frame.width, frame.height) * 2).astype(np.float32).tolist()
    box: Box = (x0, y0, x1, y1)  # Rounded as files store it, so that the stages give `train`'s numbers.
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
    if shape.stamp:
        mask = frame.mask(shape.stamp)
    elif shape.polygons:
        mask = mask_of_polygons([frame.points(each) for each in shape.polygons], frame.width, frame.height)
    return AnnotatedObject(
        _name_of(shape), box, mask if mask and mask.area else None, shape.difficult, shape.class_number
    )


def _joined(one: AnnotatedObject, other: AnnotatedObject) -> AnnotatedObject:
    """A box that is grouped with an outline only frames it."""
    mask = one.mask or other.mask
    if one.mask and other.mask:
        mask = Mask.from_pixels(one.mask.pixels() | other.mask.pixels())
    box = bounds([corners_of(one.box), corners_of(other.box)])
    return AnnotatedObject(one.label, box, mask, one.difficult and other.difficult)
