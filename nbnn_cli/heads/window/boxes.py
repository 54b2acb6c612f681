"""Each patch's evidence for lying on an object, and the boxes that follow from it (eq. 18 to 20)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.distances import Measurement
from nbnn_cli.core.photos import Box, Photo
from nbnn_cli.core.settings import DetectSettings
from nbnn_cli.heads.evidence import PatchScores, linear_scores
from nbnn_cli.heads.stored import ANY, Stored
from nbnn_cli.heads.window.search import Window, best_window

_WEAKEST_FURTHER_BOX = 0.15
"""A box after the first needs this share of the first one's evidence."""


@dataclass(frozen=True)
class WindowWeights:
    """A patch's evidence for an object is α·τ + β, and a window's is the sum over its patches.

    Each of several thresholds has its own β, and so its own best window. The first gives the box, and is the
    only one that the paper has.
    """

    alpha: NDArray[np.float64]
    """(objects, sets, channels)."""
    beta: NDArray[np.float64]
    """(objects, thresholds, channels)."""
    gain: NDArray[np.float64]
    """(objects, thresholds): each best window lowers its object's energy by gain × strength."""
    power: NDArray[np.float64]
    """(objects,): a window's strength is its evidence to this power, with the sign kept. The paper has 1."""

    def evidence(self, found: Measurement, axes: Axes, number: int, normalised: bool) -> list[PatchScores]:
        """For the object `number`, at each threshold. With the paper's weights, the terms of -E₁."""
        return [
            linear_scores(found, axes, self.alpha[number], beta, normalised) for beta in self.beta[number]
        ]

    def strength(self, number: int, evidence: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.sign(evidence) * abs(evidence) ** self.power[number]

    @classmethod
    def from_arrays(cls, axes: Axes, stored: Stored) -> Self:
        objects, channels = len(axes.objects), len(axes.channels)
        gain = stored.array("weights/window/gain", objects, ANY)
        alpha = stored.array("weights/window/alpha", objects, len(axes.sets), channels)
        beta = stored.array("weights/window/beta", *gain.shape, channels)
        return cls(alpha, beta, gain, stored.array("weights/window/power", objects))


def best_boxes(
    evidence: Sequence[PatchScores], photo: Photo, settings: DetectSettings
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


def _box_around(window: Window, evidence: PatchScores, photo: Photo) -> Box:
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
