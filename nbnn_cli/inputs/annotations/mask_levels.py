"""Restoring the few true values of a mask that a soft brush, resizing or JPEG compression has blurred.

A true value, called a *level*, fills whole areas. The blurred values in between vary from pixel to pixel.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

BLACK, WHITE = 0, 255

_COLOURED = 1 << 24
"""The bit that `packed` sets in colours, so that they differ from all grey values."""
_NOISE = 32
"""In a blurred mask, values that differ by at most this in each channel belong to the same level."""
_SHIFT = 6
"""JPEG compression shifts the colour of a flat area by at most this in each channel."""
_LEAST_SHARE = 0.01
"""In a blurred mask, a level must fill at least this fraction of the largest object's area."""
_NEIGHBOURS = np.ones((3, 3), np.uint8)


class NotAMask(Exception):
    """Raised for an image that looks like a photo rather than a mask."""


def packed(rgb: NDArray[Any]) -> NDArray[np.int32]:
    """Pack RGB of shape (..., 3) into one integer each: a grey's own value, or a colour code above all
    greys."""
    red, green, blue = np.moveaxis(rgb.astype(np.int32), -1, 0)
    return np.where((red == green) & (green == blue), red, _COLOURED | red << 16 | green << 8 | blue)


def colour_of(value: int) -> str:
    """Spell a packed value as --mask-class takes it: `#ff0000` for a colour, or a number."""
    return f"#{value - _COLOURED:06x}" if value >= _COLOURED else str(value)


def value_of(colour: str, present: list[int]) -> int:
    """The packed value in `present` that matches `#ff0000` or a grey level within JPEG noise, or -1."""
    wanted = [int(colour)] * 3 if colour.isdigit() else list(bytes.fromhex(colour[1:]))
    gaps = np.abs(_unpacked(np.array(present)) - wanted).max(axis=1)
    return present[gaps.argmin()] if gaps.min() <= _SHIFT else -1


class _Values:
    """A mask's distinct values, `present`, with conversions between per-value and per-pixel arrays.

    The mask is run-length encoded, because there are far fewer runs than pixels.
    """

    def __init__(self, values: NDArray[Any]) -> None:
        pixels, self._shape = values.ravel(), values.shape
        self._starts = np.flatnonzero(np.concatenate([[True], pixels[1:] != pixels[:-1]]))
        self._lengths = np.diff(self._starts, append=len(pixels))
        self.present, self._ranks = np.unique(pixels[self._starts], return_inverse=True)

    def per_pixel(self, by_value: NDArray[Any]) -> NDArray[Any]:
        """Expand an array with one item per distinct value to the mask's shape."""
        return np.repeat(by_value[self._ranks], self._lengths).reshape(self._shape)

    def count(self, pixels: NDArray[np.bool_]) -> NDArray[Any]:
        """For each distinct value, the number of its pixels that are true in `pixels`."""
        return np.bincount(self._ranks, np.add.reduceat(pixels.ravel(), self._starts, dtype=np.int32))


def values_in(values: NDArray[Any]) -> list[int]:
    """The distinct values in a mask, sorted."""
    return _Values(values).present.tolist()


def sharpened(values: NDArray[Any], lossy: bool) -> NDArray[Any]:
    """Snap every pixel of a mask to a level. `lossy` says that its file format has lossy compression.

    `values` has shape (rows, columns), and holds `packed` colours or instance numbers.
    """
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
    return _fill_from_nearest(values, _fringes(found, ranks, flat))


def _fringes(found: _Values, ranks: NDArray[np.float32], flat: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Mark the edge pixels where resizing has interpolated between an object's value and the background's."""
    lowest, highest = cv2.erode(ranks, _NEIGHBOURS), cv2.dilate(ranks, _NEIGHBOURS)
    between = (lowest < ranks) & (ranks < highest) & (cv2.dilate(flat.view(np.uint8), _NEIGHBOURS) == 0)
    # A wider fringe has a value that fills no area (under 10% of its pixels are flat), and that nearly always
    # (over 80%) lies close to a higher value.
    totals = found.count(np.ones_like(flat))
    near_higher = found.count(ranks < cv2.dilate(highest, _NEIGHBOURS))
    return between | found.per_pixel((found.count(flat) < 0.1 * totals) & (near_higher > 0.8 * totals))


def _nearest_levels(found: _Values, areas: NDArray[Any], flat_share: float) -> NDArray[Any]:
    """Give each pixel its nearest level. Raises NotAMask if few pixels are flat and many are mid-tones."""
    colours = _unpacked(found.present)
    mid_tones = (colours.max(axis=1) > _NOISE) & (colours.max(axis=1) <= WHITE - _NOISE)
    if flat_share < 0.5 and found.per_pixel(mid_tones).mean() > 0.4:
        raise NotAMask
    levels = _levels(colours, areas)
    gaps = np.abs(colours[:, None] - levels).max(axis=2)
    nearest = found.per_pixel(packed(levels)[gaps.argmin(axis=1)])
    if len(levels) <= 2:
        return nearest
    # The blur between two levels may look like a third, so only pixels inside an area keep their value.
    level = found.per_pixel(np.where(gaps.min(axis=1) <= _NOISE, gaps.argmin(axis=1), -1).astype(np.float32))
    return _fill_from_nearest(nearest, ~_is_flat(level) | (level < 0))


def _is_flat(image: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Mark the pixels that equal all eight of their neighbours."""
    return cv2.erode(image, _NEIGHBOURS) == cv2.dilate(image, _NEIGHBOURS)


def _levels(colours: NDArray[np.int32], areas: NDArray[Any]) -> NDArray[np.int32]:
    """The colours that fill the largest flat areas and differ by more than noise, of shape (levels, 3)."""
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
    if len(levels) == 1 and gaps.max() > 2 * _NOISE:  # An object too thin to have a flat area.
        levels.append(_snapped(colours[gaps.argmax()]))
    return np.array(levels)


def _snapped(colour: NDArray[np.int32]) -> NDArray[np.int32]:
    """Round a nearly black or nearly white colour to exactly black or white."""
    if colour.max() <= _NOISE:
        return np.full(3, BLACK, np.int32)
    return np.full(3, WHITE, np.int32) if colour.min() >= WHITE - _NOISE else colour


def _unpacked(values: NDArray[Any]) -> NDArray[np.int32]:
    column = values.astype(np.int32)[:, None]
    return np.where(column >= _COLOURED, column >> np.array([16, 8, 0], np.int32) & 255, column)


def _fill_from_nearest(values: NDArray[Any], unsure: NDArray[np.bool_]) -> NDArray[Any]:
    """Replace each `unsure` pixel with the value of the nearest other pixel."""
    if not unsure.any() or unsure.all():
        return values
    _, nearest = cv2.distanceTransformWithLabels(
        unsure.astype(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return values[~unsure][nearest.astype(np.intp) - 1]  # OpenCV numbers the sure pixels from 1, in order.
