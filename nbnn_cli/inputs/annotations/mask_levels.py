"""Giving a mask back its few values, after a soft brush, resizing or JPEG has smeared them.

A true value, or level, fills an area. The values in between change from pixel to pixel.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

BLACK, WHITE = 0, 255

_COLOURED = 1 << 24
_NOISE = 32
"""In a smeared mask, values that differ by no more than this in each channel are one level."""
_SHIFT = 6
"""JPEG moves the colour of a flat area by less than this in each channel."""
_LEAST_SHARE = 0.01
"""Of the largest object's area. In a smeared mask, a smaller patch of one value is no level."""
_NEIGHBOURS = np.ones((3, 3), np.uint8)


class NotAMask(Exception):
    """The picture looks like a photo."""


def packed(rgb: NDArray[Any]) -> NDArray[np.int32]:
    """One number per colour: a grey's own value, or else a number above all greys."""
    red, green, blue = np.moveaxis(rgb.astype(np.int32), -1, 0)
    return np.where((red == green) & (green == blue), red, _COLOURED | red << 16 | green << 8 | blue)


def colour_of(value: int) -> str:
    return f"#{value - _COLOURED:06x}" if value >= _COLOURED else str(value)


def value_of(colour: str, present: list[int]) -> int:
    """The value that a colour such as #ff0000 or a level names. Compression may have shifted it a little."""
    wanted = [int(colour)] * 3 if colour.isdigit() else list(bytes.fromhex(colour[1:]))
    gaps = np.abs(_unpacked(np.array(present)) - wanted).max(axis=1)
    return present[gaps.argmin()] if gaps.min() <= _SHIFT else -1


class _Values:
    """A mask's distinct values, and where they lie. It works on runs, which are far fewer than pixels."""

    def __init__(self, values: NDArray[Any]) -> None:
        pixels, self._shape = values.ravel(), values.shape
        self._starts = np.flatnonzero(np.concatenate([[True], pixels[1:] != pixels[:-1]]))
        self._lengths = np.diff(self._starts, append=len(pixels))
        self.present, self._ranks = np.unique(pixels[self._starts], return_inverse=True)

    def per_pixel(self, by_value: NDArray[Any]) -> NDArray[Any]:
        return np.repeat(by_value[self._ranks], self._lengths).reshape(self._shape)

    def count(self, pixels: NDArray[np.bool_]) -> NDArray[Any]:
        """How many of the chosen pixels each value has."""
        return np.bincount(self._ranks, np.add.reduceat(pixels.ravel(), self._starts, dtype=np.int32))


def values_in(values: NDArray[Any]) -> list[int]:
    return _Values(values).present.tolist()


def sharpened(values: NDArray[Any], lossy: bool) -> NDArray[Any]:
    """The mask with each pixel at a level. `values` are as `packed` gives them, or instance numbers."""
    found = _Values(values)
    present = found.present
    if len(present) <= 2 and not lossy:
        return values
    ranks = found.per_pixel(np.arange(len(present), dtype=np.float32))
    flat = _is_flat(ranks)
    areas = found.count(flat)
    is_picture = not np.any((present > WHITE) & (present < _COLOURED)) and present[-1] > 2 * _NOISE
    if lossy or (is_picture and (areas == 0).sum() > (areas > 0).sum()):
        return _nearest_levels(found, areas, flat.mean())
    return _filled(values, _fringes(found, ranks, flat))


def _fringes(found: _Values, ranks: NDArray[np.float32], flat: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Where resizing has left the numbers that lie between an object's and the background's."""
    lowest, highest = cv2.erode(ranks, _NEIGHBOURS), cv2.dilate(ranks, _NEIGHBOURS)
    between = (lowest < ranks) & (ranks < highest) & (cv2.dilate(flat.view(np.uint8), _NEIGHBOURS) == 0)
    # A wider fringe is known by its number, which fills no area and always lies near a higher one.
    totals, near_higher = (
        found.count(np.ones_like(flat)),
        found.count(ranks < cv2.dilate(highest, _NEIGHBOURS)),
    )
    return between | found.per_pixel((found.count(flat) < 0.1 * totals) & (near_higher > 0.8 * totals))


def _nearest_levels(found: _Values, areas: NDArray[Any], flat_share: float) -> NDArray[Any]:
    colours = _unpacked(found.present)
    mid_tones = (colours.max(axis=1) > _NOISE) & (colours.max(axis=1) <= WHITE - _NOISE)
    if flat_share < 0.5 and found.per_pixel(mid_tones).mean() > 0.4:
        raise NotAMask
    levels = _levels(colours, areas)
    gaps = np.abs(colours[:, None] - levels).max(axis=2)
    nearest = found.per_pixel(packed(levels)[gaps.argmin(axis=1)])
    if len(levels) <= 2:
        return nearest
    # Half way between two levels may lie a third, so only pixels within an area keep their value.
    level = found.per_pixel(np.where(gaps.min(axis=1) <= _NOISE, gaps.argmin(axis=1), -1).astype(np.float32))
    return _filled(nearest, ~_is_flat(level) | (level < 0))


def _is_flat(image: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Which pixels equal all their eight neighbours."""
    return cv2.erode(image, _NEIGHBOURS) == cv2.dilate(image, _NEIGHBOURS)


def _levels(colours: NDArray[np.int32], areas: NDArray[Any]) -> NDArray[np.int32]:
    """The colours that fill the largest areas and differ by more than noise, of shape (levels, 3)."""
    if not areas.any():
        return np.array([[BLACK] * 3, [WHITE] * 3], np.int32)
    levels: list[NDArray[np.int32]] = []
    least = 1.0
    for rank in np.argsort(-areas, kind="stable"):
        if areas[rank] < least:
            break
        colour = _snapped(colours[rank])
        if all(np.abs(colour - level).max() > _NOISE for level in levels):
            levels.append(colour)
            if len(levels) == 2:
                least = max(least, _LEAST_SHARE * areas[rank])
    gaps = np.abs(colours - levels[0]).max(axis=1)
    if len(levels) == 1 and gaps.max() > 2 * _NOISE:  # An object that is too thin to fill an area.
        levels.append(_snapped(colours[gaps.argmax()]))
    return np.array(levels)


def _snapped(colour: NDArray[np.int32]) -> NDArray[np.int32]:
    if colour.max() <= _NOISE:
        return np.full(3, BLACK, np.int32)
    return np.full(3, WHITE, np.int32) if colour.min() >= WHITE - _NOISE else colour


def _unpacked(values: NDArray[Any]) -> NDArray[np.int32]:
    column = values.astype(np.int32)[:, None]
    return np.where(column >= _COLOURED, column >> np.array([16, 8, 0], np.int32) & 255, column)


def _filled(values: NDArray[Any], unsure: NDArray[np.bool_]) -> NDArray[Any]:
    """Each unsure pixel takes the value of the nearest sure one."""
    if not unsure.any() or unsure.all():
        return values
    _, nearest = cv2.distanceTransformWithLabels(
        unsure.astype(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return values[~unsure][nearest.astype(np.intp) - 1]  # Labels count the sure pixels from 1, in order.
