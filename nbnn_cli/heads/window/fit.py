"""Learning each patch's evidence for an object, so that the best window has the object's size.

This is the default method. The paper's weights are learned for classification, so they say nothing about
where an object ends. Here a logistic regression learns from leave-one-out distances whether points lie in an
annotated box. It is fitted on means over small tiles, because a window also adds up many points, and the
noise of single points averages out. The threshold on the evidence is then chosen so that the training photos'
best windows overlap their boxes most.

The threshold that gives the best boxes is not the best for deciding whether the object is present. So windows
are also searched at a few fixed thresholds, and the linear program learns a weight for each.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.distances import Measurement
from nbnn_cli.core.photos import Photo
from nbnn_cli.core.settings import DetectSettings
from nbnn_cli.heads.classes.shrunk import FurtherTerms, Rows
from nbnn_cli.heads.window.boxes import WindowWeights, best_boxes
from nbnn_cli.learning.logistic import chance, fit_logistic
from nbnn_cli.learning.mix import Arrays, Direction
from nbnn_cli.scoring.box_metrics import HIT, best_overlap

Labelled = Sequence[tuple[Photo, Measurement]]
"""Training photos, each with its leave-one-out distances."""

# The constants of this module were chosen on Graz-02, under other seeds than those of the published tables.
_TILES_PER_SIDE = 16
"""The number of tiles along a photo's longer side."""
_WEIGHT_WITHOUT_OBJECT = 1 / 3
"""The sample weight of photos without the object. They help to detect it, but at full weight blur its
edges."""
_BOX_THRESHOLDS = -1, 2.5
"""The range in which the box's threshold is sought, in standard deviations above the tiles' mean evidence."""
_FURTHER_THRESHOLDS = (0.5, 1.0, 1.5)
"""The fixed thresholds, in the same unit."""
_BOX_THRESHOLDS_TRIED = 12
"""A coarse search is enough, because the final threshold is the mean of the folds' choices."""
_CORLOC_SOFTNESS = 0.08
"""The threshold maximises CorLoc, the share of photos whose box has an IoU of at least 0.5. That step is
replaced by a sigmoid of this width, which makes the maximum less noisy."""
_POWER = 0.5
"""`WindowWeights.power`. Evidence grows with a window's area, and its root favours large objects less."""
_RIDGE = 1e-4
"""The penalty of the logistic regression."""
_FREEDOM = 3.0
"""`Direction.freedom` of the windows' terms in the linear program."""


def window_terms(axes: Axes, photos: Labelled, rows: Rows) -> FurtherTerms:
    """Learn the evidence from the photos in `rows`, and give the windows' terms of the energy for all photos.

    The term of an object class and a threshold is minus the strength of the best window. Every photo of an
    object class must have boxes.
    """
    learned = (_object_weights(axes, [photos[row] for row in rows], name) for name in axes.objects)
    alpha, beta = map(np.array, zip(*learned, strict=True))
    window = WindowWeights(alpha, beta, np.ones(beta.shape[:2]), np.full(len(beta), _POWER))
    is_object = np.isin(axes.classes, axes.objects)
    strengths = np.zeros((len(photos), len(is_object), beta.shape[1]))  # The background's stay 0.
    for row, (photo, found) in enumerate(photos):
        for number, column in enumerate(np.flatnonzero(is_object)):
            for totals, _ in best_boxes(window.evidence(found, axes, number, True), photo, DetectSettings()):
                strengths[row, column] = window.strength(number, totals)
    mean_strengths = strengths[rows].mean(axis=0)

    def arrays(w: NDArray[np.float64]) -> Arrays:
        learned = vars(window) | {"gain": w[is_object]}
        bias = np.sum(w * mean_strengths, axis=1)
        return {f"window/{name}": array for name, array in learned.items()} | {"bias": bias}

    def energies(arrays: Arrays) -> NDArray[np.float64]:
        return -np.sum(np.eye(len(is_object))[:, is_object] @ arrays["window/gain"] * strengths, axis=2)

    direction = Direction(mean_strengths - strengths[rows], arrays, _FREEDOM, shared=False, non_negative=True)
    return FurtherTerms(direction, energies)


def _object_weights(
    axes: Axes, photos: Labelled, name: str
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Learn one object class's α, of shape (sets, channels), and β, of shape (thresholds, channels)."""
    alpha = np.zeros((len(axes.sets), len(axes.channels)))
    beta, spread = np.zeros((2, len(axes.channels)))
    for channels in _channels_by_points(axes, photos):
        per_photo = [_tile_means(photo, found, channels, name) for photo, found in photos]
        tiles = np.concatenate(per_photo)
        if len(tiles):
            shares = [1 if photo.label == name else _WEIGHT_WITHOUT_OBJECT for photo, _ in photos]
            weights = np.repeat(shares, list(map(len, per_photo)))
            slopes = _logistic_slopes(tiles[:, :-1], tiles[:, -1], weights)
            evidence = tiles[:, :-1] @ slopes
            alpha[:, channels] = slopes.reshape(len(channels), -1).T
            beta[channels[0]], spread[channels[0]] = -evidence.mean(), evidence.std()

    def soft_corloc(threshold: float) -> float:
        candidate = beta - threshold * spread
        weights = WindowWeights(alpha[None], candidate[None, None], np.ones((1, 1)), np.ones(1))
        fits = [
            best_overlap(box, [each.box for each in photo.objects_of(name)])
            for photo, found in photos
            if photo.label == name
            for _, box in best_boxes(weights.evidence(found, axes, 0, True), photo, DetectSettings())
        ]
        return chance((np.array(fits) - HIT) / _CORLOC_SOFTNESS).sum()

    best = max(np.linspace(*_BOX_THRESHOLDS, _BOX_THRESHOLDS_TRIED), key=soft_corloc)
    return alpha, beta - np.outer([best, *_FURTHER_THRESHOLDS], spread)


def _channels_by_points(axes: Axes, photos: Labelled) -> list[list[int]]:
    """Group the channels that describe the same points, so that one regression can combine them."""
    groups: list[list[int]] = []
    for channel in axes.patch_channels:
        for group in groups:
            if all(np.array_equal(each.points[channel].xy, each.points[group[0]].xy) for _, each in photos):
                group.append(channel)
                break
        else:
            groups.append([channel])
    return groups


def _tile_means(
    photo: Photo, measurement: Measurement, channels: Sequence[int], name: str
) -> NDArray[np.float64]:
    """The training samples from one photo, of shape (tiles, channels × sets + 1).

    A row holds the mean distances of a tile's points, and last the share of them that lies in a box of class
    `name`. Tiles without points have no row.
    """
    xy = measurement.points[channels[0]].xy
    boxes = np.array([each.box for each in photo.objects_of(name)]).reshape(-1, 4)
    within = (xy[:, None] >= boxes[:, :2]) & (xy[:, None] < boxes[:, 2:])
    inside = np.any(within[:, :, 0] & within[:, :, 1], axis=1)
    rows = np.column_stack([*(measurement.points[channel].distances for channel in channels), inside])
    places = np.floor(xy * _TILES_PER_SIDE / max(photo.width, photo.height)) @ (1, _TILES_PER_SIDE + 1)
    _, tile, sizes = np.unique(places, return_inverse=True, return_counts=True)
    sums = np.zeros((len(sizes), rows.shape[1]))
    np.add.at(sums, tile, rows)
    return sums / sizes[:, None]


def _logistic_slopes(
    inputs: NDArray[np.float64], inside: NDArray[np.float64], weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The slopes of a logistic regression on standardised inputs, converted back to the inputs' units.

    The target `inside` is each tile's share of points in the boxes, from 0 to 1.
    """
    if not 0 < inside.mean() < 1:
        return np.zeros(inputs.shape[1])
    spread = np.maximum(inputs.std(axis=0), 1e-6)
    standardised = (inputs - inputs.mean(axis=0)) / spread
    return fit_logistic(standardised, inside, weights / weights.sum(), _RIDGE)[:-1] / spread
