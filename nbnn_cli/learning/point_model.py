"""Evidence per point that makes boxes the right size.

The paper's weights are learned for classifying, so nothing in them says where an object ends. Here a
logistic model learns, from a point's leave-one-out distances, whether it lies in a true box. Its threshold
is then set to where the training photos' best windows fit their boxes best.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.special
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.distances import Measurement
from nbnn_cli.core.photos import Photo
from nbnn_cli.core.settings import DetectSettings
from nbnn_cli.core.weights import WindowWeights
from nbnn_cli.learning.box_metrics import HIT, best_overlap
from nbnn_cli.learning.evidence import best_boxes, object_evidence, patch_channels

Annotated = Sequence[tuple[Photo, Measurement]]

_CENTRINGS = (0.0, 0.5, 1.0)
_OFFSETS = np.linspace(-1, 1.5, 11)
"""In standard deviations of the evidence."""
_NEAR_MISS = 0.08
"""CorLoc jumps at an overlap of one half. Softened over this much, its maximum owes less to luck."""
_RIDGE = 1e-3
_NEWTON_STEPS = 12


def window_weights(axes: Axes, photos_of: Sequence[Annotated]) -> WindowWeights:
    """Weights for normalised evidence, from the annotated photos of each object class. The gains are 1."""
    learned = [_thresholded(axes, photos, _logistic_weights(axes, photos)) for photos in photos_of]
    return WindowWeights(
        *(
            np.concatenate([getattr(each, name) for each in learned])
            for name in ("alpha", "beta", "centring", "gain")
        )
    )


def _logistic_weights(axes: Axes, photos: Annotated) -> WindowWeights:
    alpha, beta = np.zeros((len(axes.sets), len(axes.channels))), np.zeros(len(axes.channels))
    for channels in _sharing_points(axes, photos):
        distances = np.concatenate(
            [np.hstack([found.points[n].distances for n in channels]) for _, found in photos]
        )
        inside = np.concatenate([_in_boxes(found.points[channels[0]].xy, photo) for photo, found in photos])
        if len(inside):
            slopes, intercept = _logistic(distances.astype(np.float64), inside)
            alpha[:, channels], beta[channels[0]] = slopes.reshape(len(channels), -1).T, intercept
    return WindowWeights(alpha[None], beta[None], np.zeros(1), np.ones(1))


def _sharing_points(axes: Axes, photos: Annotated) -> list[list[int]]:
    """Channels that describe the same points, and so can be weighed against each other in one model."""
    families: list[list[int]] = []
    for channel in patch_channels(axes):
        for family in families:
            if all(
                np.array_equal(found.points[channel].xy, found.points[family[0]].xy) for _, found in photos
            ):
                family.append(channel)
                break
        else:
            families.append([channel])
    return families


def _in_boxes(xy: NDArray[Any], photo: Photo) -> NDArray[np.bool_]:
    boxes = np.array(photo.boxes)
    within = (xy[:, None] >= boxes[:, :2]) & (xy[:, None] < boxes[:, 2:])
    return np.any(within[:, :, 0] & within[:, :, 1], axis=1)


def _logistic(inputs: NDArray[np.float64], targets: NDArray[np.bool_]) -> tuple[NDArray[np.float64], float]:
    """Slopes and intercept by Newton's method. The slight ridge keeps them finite."""
    mean, spread = inputs.mean(axis=0), np.maximum(inputs.std(axis=0), 1e-6)
    design = np.column_stack([(inputs - mean) / spread, np.ones(len(inputs))])
    weights, ridge = np.zeros(design.shape[1]), _RIDGE * len(inputs) * np.eye(design.shape[1])
    for _ in range(_NEWTON_STEPS):
        chance = scipy.special.expit(design @ weights)
        curvature = (design.T * (chance * (1 - chance))) @ design + ridge
        weights -= np.linalg.solve(curvature, design.T @ (chance - targets) + ridge @ weights)
    slopes = weights[:-1] / spread
    return slopes, float(weights[-1] - slopes @ mean)


def _thresholded(axes: Axes, photos: Annotated, weights: WindowWeights) -> WindowWeights:
    channels = patch_channels(axes)
    evidence = [object_evidence(found, axes, weights, 0, normalised=False).values for _, found in photos]
    pooled = np.concatenate(evidence)

    def shifted(centring: float, offset: float) -> WindowWeights:
        beta = weights.beta.copy()
        beta[0, channels] -= pooled.mean() + offset * pooled.std() / (1 - centring)
        return replace(weights, beta=beta, centring=np.array([centring]))

    def fit(candidate: WindowWeights) -> float:
        total = 0.0
        for photo, found in photos:
            for _, box in best_boxes(
                object_evidence(found, axes, candidate, 0, True), photo, DetectSettings()
            ):
                total += scipy.special.expit((best_overlap(box, photo.boxes) - HIT) / _NEAR_MISS)
        return total

    return max(itertools.starmap(shifted, itertools.product((0.0,), _OFFSETS)), key=fit)
