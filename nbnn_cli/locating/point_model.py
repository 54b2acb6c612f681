"""Evidence per point that makes boxes the right size.

The paper's weights are learned for classifying, so nothing in them says where an object ends. Here a
logistic model learns, from leave-one-out distances, whether points lie in a true box of the object. It learns
from the means over small tiles, since a window also adds up many points, and what is noise in one of them
averages out. Its threshold is then set to where the training photos' best windows fit their boxes best.

A threshold that fits boxes is not the best for saying whether the object is there, so windows at a few fixed
ones are searched as well. The learner decides what each is worth.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.distances import Measurement
from nbnn_cli.core.photos import Photo
from nbnn_cli.core.settings import DetectSettings
from nbnn_cli.core.weights import WindowWeights
from nbnn_cli.learning.examples import Windows
from nbnn_cli.learning.logistic import fit_logistic
from nbnn_cli.locating.evidence import best_boxes, object_evidence, patch_channels
from nbnn_cli.scoring.box_metrics import HIT, best_overlap

Labelled = Sequence[tuple[Photo, Measurement]]

_TILES_PER_SIDE = 16
_WEIGHT_WITHOUT_OBJECT = 1 / 3
"""Photos without the object teach whether it is there, but at full weight they blur where it ends."""
# In standard deviations from the mean of the tiles' evidence.
_BOX_THRESHOLDS = -1, 2.5
_FURTHER_THRESHOLDS = (0.5, 1.0, 1.5)
_NEAR_MISS = 0.08
"""CorLoc jumps at an overlap of one half. Softened over this much, its maximum owes less to luck."""
_POWER = 0.5
"""Evidence grows with a window's area, and a small object is no less present than a large one."""
_RIDGE = 1e-4


def learned_windows(axes: Axes, photos: Labelled, taught: Iterable[int], thresholds: int) -> Windows:
    """Learn from the rows `taught`, and search all photos. Every photo of an object class has boxes.

    The weights are for normalised evidence, with gains of 1. So many `thresholds` are tried for the box.
    """
    teaching = [photos[row] for row in taught]
    learned = (_object_weights(axes, teaching, name, thresholds) for name in axes.objects)
    alpha, beta = map(np.array, zip(*learned, strict=True))
    model = WindowWeights(alpha, beta, np.ones(beta.shape[:2]), np.full(len(beta), _POWER))
    strengths = np.zeros((len(photos), *model.gain.shape))
    for row, number in np.ndindex(strengths.shape[:2]):
        photo, found = photos[row]
        evidence = object_evidence(found, axes, model, number, normalised=True)
        for totals, _ in best_boxes(evidence, photo, DetectSettings()):
            strengths[row, number] = model.strength(number, totals)
    return Windows(model, strengths)


def _object_weights(
    axes: Axes, photos: Labelled, name: str, thresholds: int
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
            for _, box in best_boxes(object_evidence(found, axes, weights, 0, True), photo, DetectSettings())
        ]
        return (1 / (1 + np.exp((HIT - np.array(fits)) / _NEAR_MISS))).sum()

    best = max(np.linspace(*_BOX_THRESHOLDS, thresholds), key=fit)
    return alpha, beta - np.outer([best, *_FURTHER_THRESHOLDS], spread)


def _sharing_points(axes: Axes, photos: Labelled) -> list[list[int]]:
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
