"""What each point says for one class against another, and the boxes that follow from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.descriptors import Patches
from nbnn_cli.core.distances import Measurement
from nbnn_cli.core.photos import Box, Photo
from nbnn_cli.core.settings import DetectSettings
from nbnn_cli.core.weights import Weights, WindowWeights
from nbnn_cli.locating.windows import Window, best_window
from nbnn_cli.search.peaks import peak_shares
from nbnn_cli.search.views import weighed_tokens

_WEAKEST_FURTHER_BOX = 0.15
"""A box after the first needs this share of the first one's evidence."""


@dataclass(frozen=True)
class Evidence:
    """The points of all channels of patches in a row, in the order of `patch_channels`."""

    xy: NDArray[np.float32]
    scale: NDArray[np.float32]
    values: NDArray[np.float64]


def patch_channels(axes: Axes) -> list[int]:
    """The channels whose points have a place in the photo."""
    return [number for number, channel in enumerate(axes.channels) if not axes.kind_of(channel).whole_image]


def object_evidence(
    measurement: Measurement, axes: Axes, window: WindowWeights, number: int, normalised: bool
) -> list[Evidence]:
    """Each point's evidence for lying on an object, at each threshold.

    With the paper's weights, that is its term of -E₁ in eq. 18.
    """
    return [
        _linear(measurement, axes, window.alpha[number], beta, normalised) for beta in window.beta[number]
    ]


def class_evidence(
    measurement: Measurement,
    patches: Sequence[Patches],
    axes: Axes,
    weights: Weights,
    winner: int,
    rival: int,
) -> Evidence:
    """Each point's share of the energy by which one class beats another. `patches` are those of each channel.

    The biases, and the descriptors of the whole photo, make up the rest of that energy.
    """
    alpha, beta = (each[rival] - each[winner] for each in (weights.alpha, weights.beta))
    evidence = _linear(measurement, axes, alpha, beta, weights.normalised)
    if weights.peaks is not None:
        gains = weights.peaks[rival] - weights.peaks[winner]
        peaks = (
            peak_shares(measurement.points[each].distances) @ gains[:, each] for each in patch_channels(axes)
        )
        evidence = replace(evidence, values=evidence.values + np.concatenate([np.empty(0), *peaks]))
    if weights.probe is None:
        return evidence
    # A view is a weighted sum of tokens, so a probe's score of it is the same sum of their scores.
    shares = {channel: np.zeros(len(patches[channel])) for channel in patch_channels(axes)}
    for view, slopes in zip(axes.views, weights.probe[rival] - weights.probe[winner], strict=True):
        if view.channel in shares:
            distances = measurement.points[view.channel].distances
            tokens, token_weights = weighed_tokens(axes, view, patches[view.channel], distances)
            shares[view.channel] += token_weights * (tokens @ slopes[: tokens.shape[1]])
    return replace(evidence, values=evidence.values + np.concatenate([np.empty(0), *shares.values()]))


def _linear(
    measurement: Measurement, axes: Axes, alpha: NDArray[Any], beta: NDArray[Any], normalised: bool
) -> Evidence:
    xy, scale, values = [np.empty((0, 2), np.float32)], [np.empty(0, np.float32)], [np.empty(0)]
    for channel in patch_channels(axes):
        points = measurement.points[channel]
        terms = np.einsum("ps,s->p", points.distances, alpha[:, channel]) + beta[channel]
        xy.append(points.xy)
        scale.append(points.scale)
        values.append(terms / max(len(terms), 1) if normalised else terms)
    return Evidence(np.concatenate(xy), np.concatenate(scale), np.concatenate(values))


def best_boxes(
    evidence: Sequence[Evidence], photo: Photo, settings: DetectSettings
) -> list[tuple[NDArray[np.float64], Box]]:
    """The best window's evidence at each threshold, with the box of the first threshold.

    Then the same again, among the windows that share no point with the boxes so far.
    """
    xy, values = evidence[0].xy, np.array([each.values for each in evidence])
    barred = -np.abs(values).sum()
    boxes: list[tuple[NDArray[np.float64], Box]] = []
    while len(xy) and len(boxes) < settings.max_objects:
        windows = [window for row in values if (window := best_window(xy, row, settings.search))]
        totals = np.array([window.evidence for window in windows])
        if boxes and totals[0] <= max(0, _WEAKEST_FURTHER_BOX * boxes[0][0][0]):
            break
        boxes.append((totals, _box_around(windows[0], evidence[0], photo)))
        values[:, windows[0].holds(xy)] = barred
    return boxes


def _box_around(window: Window, evidence: Evidence, photo: Photo) -> Box:
    """A window reaches halfway to the next points, and where there are none, a whole step or half a patch."""
    edges = []
    for axis, (low, high) in enumerate(((window.x0, window.x1), (window.y0, window.y1))):
        places = np.unique(evidence.xy[:, axis]).astype(float)
        reach = max(evidence.scale.min() / 2, np.median(np.diff(places)) if len(places) > 1 else 0)
        borders = np.concatenate([[places[0] - reach], (places[:-1] + places[1:]) / 2, [places[-1] + reach]])
        first, last = borders[np.searchsorted(places, [low, high]) + np.array([0, 1])]
        side = (photo.width, photo.height)[axis]
        edges.append((float(np.clip(np.floor(first), 0, side - 1)), float(np.clip(np.ceil(last), 1, side))))
    (x0, x1), (y0, y1) = edges
    return x0, y0, x1, y1
