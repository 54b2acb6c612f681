"""Pixel masks from what was found on a coarse grid: of objects, and of flaws.

An object's coverage is stretched over its part of the photo, and then passed a few times through a guided
filter (He, Sun and Tang), which fits it locally as a linear function of the colours. That snaps its outline
to the photo's edges.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.photos import Box, Photo, Picture, area_of
from nbnn_cli.core.predictions import UNKNOWN, FoundObject, Prediction

MASK_SIDE = 512
"""The longest side, in pixels, at which an object's region is refined."""
_PATCH_SIDE = 40
"""The most pixels per patch side at which it is refined."""

_STRONG_PEAK, _PEAK_SHARE = 20, 0.25
"""A flaw whose peak novelty exceeds the first also lifts its surroundings above the threshold. So its region
is cut off where novelty falls below the second, as a share of that peak."""

_RADIUS = 0.7
"""The radius of the guided filter, in patches."""
_EPSILON = 2e-4
"""The guided filter's regulariser ε: a colour variance below this is not treated as an edge."""
_PASSES = 3
_SHARPNESS = 6
"""Between passes, values are pushed to 0 or 1 by a logistic curve of this slope."""

Plane = NDArray[Any]


def picture_side(objects: Sequence[FoundObject]) -> int:
    """The longer side at which to decode a photo, so that these objects' masks get full resolution."""
    shares = [max(each.extent[2] - each.extent[0], each.extent[3] - each.extent[1]) for each in objects]
    return round(MASK_SIDE / min(shares, default=1))


def instance_mask(
    objects: Sequence[FoundObject], photo: Photo, picture: Picture | None
) -> NDArray[np.uint16]:
    """(height, width) of the full-size photo: 0 for the background, and 1, 2, … for the objects in order.

    Each object lies within its box. Without the picture, outlines are smooth but cannot follow its edges.
    A pixel goes to the likelier object of one class, and to the smaller of two classes: a spot lies on
    its leaf.
    """
    mask = np.zeros((photo.height, photo.width), np.uint16)
    best = np.full(mask.shape, 127, np.uint8)
    classes = np.unique(["", *(each.label for each in objects)], return_inverse=True)[1]
    areas = np.array([0, *(area_of(each.box) for each in objects)])
    for number, found in enumerate(objects, 1):
        x0, y0, x1, y1 = map(int, found.box)
        box = np.s_[y0:y1, x0:x1]
        if found.coverage is None:
            chances: Plane = np.full_like(best[box], 255)
        else:
            rows, columns = _pixels_in(found.extent, mask.shape)
            width, height = columns.stop - columns.start, rows.stop - rows.start
            zoom = min(1, min(MASK_SIDE, _PATCH_SIDE * max(found.coverage.shape)) / max(width, height))
            size, colours = (max(1, round(width * zoom)), max(1, round(height * zoom))), None
            if picture:
                part = picture.pixels[_pixels_in(found.extent, picture.pixels.shape)]
                colours = cv2.resize(part, size, interpolation=cv2.INTER_AREA)
            chances = cv2.resize(_refined(found.coverage, colours, size), (width, height))
            chances = chances[y0 - rows.start : y1 - rows.start, x0 - columns.start : x1 - columns.start]
        owners = mask[box]
        is_other = (classes != classes[number]) & (areas > 0)
        wins = np.where(
            is_other[owners], (chances > 127) & (areas > areas[number])[owners], chances > best[box]
        )
        mask[box][wins], best[box][wins] = number, chances[wins]
    return mask


def _pixels_in(extent: Box, shape: tuple[int, ...]) -> tuple[slice, slice]:
    """The rows and columns of an array that an extent touches."""
    x0, y0, x1, y1 = np.multiply(extent, shape[1::-1] * 2)
    return slice(int(y0), math.ceil(y1)), slice(int(x0), math.ceil(x1))


def flaw_mask(prediction: Prediction, width: int, height: int) -> NDArray[np.uint16]:
    """`flaw_regions`, stretched to (height, width)."""
    stretched = cv2.resize(flaw_regions(prediction), (width, height), interpolation=cv2.INTER_NEAREST)
    return np.asarray(stretched, np.uint16)


def flaw_regions(prediction: Prediction) -> NDArray[np.uint16]:
    """A map of the photo: 0 where it is usual, and 1, 2, … for its flaws, the strongest first.

    Only a rejected photo has any. A small flaw may put the photo above the threshold and, blurred, stay below
    it. So all that rises above half the peak counts too.
    """
    if prediction.status != UNKNOWN or prediction.novelty_map is None:
        return np.zeros((1, 1), np.uint16)
    size = [min(side or MASK_SIDE, MASK_SIDE) for side in (prediction.photo.width, prediction.photo.height)]
    field: Plane = cv2.resize(prediction.novelty_map.astype(np.float32), size)
    level = min(prediction.max_novelty, (np.median(field) + field.max()) / 2)
    count, found = cv2.connectedComponents((field >= level).astype(np.uint8))
    regions, peaks = np.asarray(found, np.int32), np.full(count, -np.inf, np.float32)
    np.maximum.at(peaks, regions, field)
    regions[(field < _PEAK_SHARE * peaks[regions]) & (peaks[regions] > _STRONG_PEAK)] = 0
    numbers = np.zeros(count, np.uint16)
    numbers[1 + np.argsort(-peaks[1:], kind="stable")] = np.arange(1, count)
    return numbers[regions]


def _refined(coverage: NDArray[np.uint8], colours: Plane | None, size: tuple[int, int]) -> Plane:
    """The chance, out of 255, that each pixel lies on the object."""
    stretched: Plane = cv2.resize(coverage, size)
    if colours is None or not stretched.any():
        return stretched
    radius = max(1, round(_RADIUS * size[0] / coverage.shape[1]))
    x, y, width, height = cv2.boundingRect(stretched)
    around = np.s_[max(y - radius, 0) : y + height + radius, max(x - radius, 0) : x + width + radius]
    smooth, chances = (
        _guided_filter(colours[around] / np.float32(255), radius),
        stretched[around] / np.float32(255),
    )
    for _ in range(_PASSES):
        chances = (1 + np.tanh(_SHARPNESS * (smooth(chances) - 0.5) / 2)) / 2
    # The filter erodes small objects that match their surroundings in colour. Keep the coarse mask for those.
    if (chances > 0.5).sum() >= (stretched > 127).sum() / 3:
        stretched[around] = np.rint(255 * chances)
    return stretched


def _guided_filter(colours: Plane, radius: int) -> Callable[[Plane], Plane]:
    def mean(plane: Plane) -> Plane:
        return cv2.blur(plane, (2 * radius + 1,) * 2)

    planes = np.ascontiguousarray(np.moveaxis(colours, 2, 0))
    means = np.array([mean(plane) for plane in planes])
    spread = np.array([[mean(one * other) for other in planes] for one in planes]) - means[:, None] * means
    spread[range(3), range(3)] += _EPSILON
    # Each pixel's 3 × 3 matrix is inverted by its cofactors, which is many times faster than by LAPACK.
    inverse = np.cross(np.roll(spread, -1, axis=0), np.roll(spread, -2, axis=0), axis=1)
    inverse /= (inverse[0] * spread[0]).sum(axis=0)

    def smooth(values: Plane) -> Plane:
        level = mean(values)
        slopes = (inverse * (np.array([mean(plane * values) for plane in planes]) - means * level)).sum(
            axis=1
        )
        offset = mean(level - (slopes * means).sum(axis=0))
        return offset + (np.array([mean(slope) for slope in slopes]) * planes).sum(axis=0)

    return smooth
