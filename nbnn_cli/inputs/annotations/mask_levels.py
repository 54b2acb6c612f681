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


def values_in(values: NDArray[Any]) -> list[int]:
    return np.unique(_runs(values)[0]).tolist()


def sharpened(values: NDArray[Any], lossy: bool) -> NDArray[Any]:
    """The mask with each pixel at a level. `values` are as `packed` gives them, or instance numbers."""
    run_values, lengths = _runs(values)
    present, run_ranks = np.unique(run_values, return_inverse=True)
    if len(present) <= 2 and not lossy:
        return values

    def per_pixel(by_value: NDArray[Any]) -> NDArray[Any]:
        return np.repeat(by_value[run_ranks], lengths).reshape(values.shape)

    ranks = per_pixel(np.arange(len(present), dtype=np.float32))
    lowest, highest = cv2.erode(ranks, _NEIGHBOURS), cv2.dilate(ranks, _NEIGHBOURS)
    flat = lowest == highest
    flat_in_runs = np.add.reduceat(flat.ravel(), np.cumsum(lengths) - lengths, dtype=np.int32)
    areas = np.bincount(run_ranks, flat_in_runs, len(present))
    is_picture = not np.any((present > WHITE) & (present < _COLOURED)) and present[-1] > 2 * _NOISE
    if not lossy and not (is_picture and (areas == 0).sum() > (areas > 0).sum()):
        # Resizing leaves a fringe of the numbers that lie between an object's and the background's.
        fringe = (lowest < ranks) & (ranks < highest) & (cv2.dilate(flat.view(np.uint8), _NEIGHBOURS) == 0)
        return _filled(values, fringe)

    colours = _unpacked(present)
    brightness = colours.max(axis=1)
    if flat.mean() < 0.5 and per_pixel((brightness > _NOISE) & (brightness < 256 - _NOISE)).mean() > 0.4:
        raise NotAMask
    levels = _levels(colours, areas)
    gaps = np.abs(colours[:, None] - levels).max(axis=2)
    nearest = per_pixel(packed(levels)[gaps.argmin(axis=1)])
    if len(levels) <= 2:
        return nearest
    # Half way between two levels may lie a third, so only pixels within an area keep their value.
    level = per_pixel(np.where(gaps.min(axis=1) <= _NOISE, gaps.argmin(axis=1), -1).astype(np.float32))
    inner = (cv2.erode(level, _NEIGHBOURS) == cv2.dilate(level, _NEIGHBOURS)) & (level >= 0)
    return _filled(nearest, ~inner)


def _runs(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The value and length of each run, row by row. A mask has far fewer runs than pixels."""
    pixels = values.ravel()
    starts = np.flatnonzero(np.concatenate([[True], pixels[1:] != pixels[:-1]]))
    return pixels[starts], np.diff(starts, append=len(pixels))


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
