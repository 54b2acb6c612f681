"""Learning the evidence per point that makes boxes the right size, for the default method.

The paper's weights are learned for classifying, so nothing in them says where an object ends. Here a
logistic model learns, from leave-one-out distances, whether points lie in a true box of the object. It learns
from the means over small tiles, since a window also adds up many points, and what is noise in one of them
averages out. Its threshold is then set to where the training photos' best windows fit their boxes best.

A threshold that fits boxes is not the best for saying whether the object is there, so windows at a few fixed
ones are searched as well. The learner decides what each is worth.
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

# The constants of this module were chosen on Graz-02, under other seeds than those of the published tables.
_TILES_PER_SIDE = 16
_WEIGHT_WITHOUT_OBJECT = 1 / 3
"""Photos without the object teach whether it is there, but at full weight they blur where it ends."""
# In standard deviations from the mean of the tiles' evidence.
_BOX_THRESHOLDS = -1, 2.5
_FURTHER_THRESHOLDS = (0.5, 1.0, 1.5)
_BOX_THRESHOLDS_TRIED = 12
"""The mean of the folds' choices falls between them, so few are enough."""
_NEAR_MISS = 0.08
"""CorLoc jumps at an overlap of one half. Softened over this much, its maximum owes less to luck."""
_POWER = 0.5
"""Evidence grows with a window's area, and a small object is no less present than a large one."""
_RIDGE = 1e-4
_FREEDOM = 3.0
"""Of the windows' terms in the linear program, as `Direction` defines it."""


def window_terms(axes: Axes, photos: Labelled, rows: Rows) -> FurtherTerms:
    """Learn the evidence from some rows, and search all photos. Every photo of an object class has boxes.

    The term of an object class and a threshold is minus the strength of the best window.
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
    usual = strengths[rows].mean(axis=0)

    def arrays(w: NDArray[np.float64]) -> Arrays:
        learned = vars(window) | {"gain": w[is_object]}
        return {f"window/{name}": array for name, array in learned.items()} | {
            "bias": np.sum(w * usual, axis=1)
        }

    def energies(arrays: Arrays) -> NDArray[np.float64]:
        return -np.sum(np.eye(len(is_object))[:, is_object] @ arrays["window/gain"] * strengths, axis=2)

    return FurtherTerms(
        Direction(usual - strengths[rows], arrays, _FREEDOM, shared=False, non_negative=True), energies
    )


def _object_weights(
    axes: Axes, photos: Labelled, name: str
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    alpha = np.zeros((len(axes.sets), len(axes.channels)))
    beta, spread = np.zeros((2, len(axes.channels)))
    for channels in _sharing_points(axes, photos):
        per_photo = [_tile_means(photo, found, channels, name) for photo, found in photos]
        tiles = np.concatenate(per_photo)
        if len(tiles):
            shares = [1 if photo.label == name else _WEIGHT_WITHOUT_OBJECT for photo, _ in photos]
            slopes = _logistic_slopes(
                tiles[:, :-1], tiles[:, -1], np.repeat(shares, list(map(len, per_photo)))
            )
            evidence = tiles[:, :-1] @ slopes
            alpha[:, channels] = slopes.reshape(len(channels), -1).T
            beta[channels[0]], spread[channels[0]] = -evidence.mean(), evidence.std()

    def fit(threshold: float) -> float:
        candidate = beta - threshold * spread
        weights = WindowWeights(alpha[None], candidate[None, None], np.ones((1, 1)), np.ones(1))
        fits = [
            best_overlap(box, [each.box for each in photo.objects_of(name)])
            for photo, found in photos
            if photo.label == name
            for _, box in best_boxes(weights.evidence(found, axes, 0, True), photo, DetectSettings())
        ]
        return chance((np.array(fits) - HIT) / _NEAR_MISS).sum()

    best = max(np.linspace(*_BOX_THRESHOLDS, _BOX_THRESHOLDS_TRIED), key=fit)
    return alpha, beta - np.outer([best, *_FURTHER_THRESHOLDS], spread)


def _sharing_points(axes: Axes, photos: Labelled) -> list[list[int]]:
    """Channels that describe the same points, and so can be weighed against each other in one model."""
    families: list[list[int]] = []
    for channel in axes.patch_channels:
        for family in families:
            if all(
                np.array_equal(found.points[channel].xy, found.points[family[0]].xy) for _, found in photos
            ):
                family.append(channel)
                break
        else:
            families.append([channel])
    return families


def _tile_means(
    photo: Photo, measurement: Measurement, channels: Sequence[int], name: str
) -> NDArray[np.float64]:
    """A row per tile with points: their mean distances, and last their share in the object's boxes."""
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
    """A tile counts as inside the boxes by its share of points there, and as outside by the rest."""
    if not 0 < inside.mean() < 1:
        return np.zeros(inputs.shape[1])
    spread = np.maximum(inputs.std(axis=0), 1e-6)
    standardised = (inputs - inputs.mean(axis=0)) / spread
    return fit_logistic(standardised, inside, weights / weights.sum(), _RIDGE)[:-1] / spread
