"""Where a photo is unlike the photos of a model of one class."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.distances import Measurement
from nbnn_cli.core.novelty import Novelty
from nbnn_cli.core.photos import Photo
from nbnn_cli.core.predictions import MAP_SIDE, UNKNOWN, Prediction
from nbnn_cli.locating.evidence import Evidence, patch_channels

_BLUR = 0.7
"""In spacings of the patches."""
_TRACED_SIDE = 512


def patch_novelty(measurement: Measurement, axes: Axes, novelty: Novelty) -> Evidence:
    """Each patch's distance in the units of novelty, channel after channel."""
    xy, scale, values = [np.empty((0, 2), np.float32)], [np.empty(0, np.float32)], [np.empty(0)]
    for channel in patch_channels(axes):
        points = measurement.points[channel]
        xy.append(points.xy)
        scale.append(points.scale)
        values.append((points.distances[:, 0] - novelty.centres[channel]) * novelty.gains[channel])
    return Evidence(np.concatenate(xy), np.concatenate(scale), np.concatenate(values))


def novelty_map(patches: Evidence, photo: Photo) -> NDArray[np.float16]:
    """(MAP_SIDE, MAP_SIDE), stretched over the photo: the mean novelty of the patches around each cell."""
    if not len(patches.values):
        return np.zeros((MAP_SIDE, MAP_SIDE), np.float16)
    spacing = np.sqrt(photo.width * photo.height / len(np.unique(patches.xy, axis=0)))

    def bells(axis: int, side: int) -> NDArray[np.float64]:
        centres = (np.arange(MAP_SIDE) + 0.5) * side / MAP_SIDE
        return np.exp(-0.5 * ((centres - patches.xy[:, axis, None]) / (_BLUR * spacing)) ** 2)

    down, across = bells(1, photo.height), bells(0, photo.width)
    total, weight = down.T @ (patches.values[:, None] * across), down.T @ across
    # Where no patch reaches, as between keypoints, the map falls to the most usual patch's value.
    return ((total + 1e-6 * patches.values.min()) / (weight + 1e-6)).astype(np.float16)


def flaw_mask(prediction: Prediction, threshold: float, width: int, height: int) -> NDArray[np.uint16]:
    """(height, width): 0 where a photo is usual, and 1, 2, … for its odd regions, the oddest first.

    Only a rejected photo has any. A small flaw may put the photo above the threshold and, blurred, stay below
    it. So all that rises above half the peak counts too.
    """
    if prediction.status != UNKNOWN or prediction.novelty_map is None:
        return np.zeros((height, width), np.uint16)
    traced = min(width, _TRACED_SIDE), min(height, _TRACED_SIDE)
    field: NDArray[Any] = cv2.resize(prediction.novelty_map.astype(np.float32), traced)
    level = min(threshold, (np.median(field) + field.max()) / 2)
    count, found = cv2.connectedComponents((field >= level).astype(np.uint8))
    regions, peaks = np.asarray(found, np.int32), np.full(count, -np.inf, np.float32)
    np.maximum.at(peaks, regions, field)
    numbers = np.zeros(count, np.uint16)
    numbers[1 + np.argsort(-peaks[1:], kind="stable")] = np.arange(1, count)
    return np.asarray(
        cv2.resize(numbers[regions], (width, height), interpolation=cv2.INTER_NEAREST), np.uint16
    )
