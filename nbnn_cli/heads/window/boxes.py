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
"""A box after the first is kept only if it has more than this share of the first one's evidence."""


@dataclass(frozen=True)
class WindowWeights:
    """The weights that score windows.

    A patch's evidence for an object is α·τ + β, where τ holds its distances to the reference sets. A window's
    evidence is the sum over its patches. There may be several thresholds on the evidence, each with its own β
    and so its own best window. The first threshold gives the box, and is the only one that the paper has.
    """

    alpha: NDArray[np.float64]
    """(objects, sets, channels): the weights of the distances."""
    beta: NDArray[np.float64]
    """(objects, thresholds, channels): the offset per patch."""
    gain: NDArray[np.float64]
    """(objects, thresholds): each best window lowers its object's energy by gain × strength."""
    power: NDArray[np.float64]
    """(objects,): a window's strength is its evidence to this power, with the sign kept. The paper has 1."""

    def evidence(self, found: Measurement, axes: Axes, number: int, normalised: bool) -> list[PatchScores]:
        """Each patch's evidence for the object class `number`, as a list with an entry per threshold.

        With the paper's weights, these are the terms of -E₁.
        """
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
    """Up to `settings.max_objects` boxes, best first. `evidence` has an entry per threshold.

    Each result pairs the best window's evidence at every threshold, of shape (thresholds,), with the box of
    the first threshold's window. Further windows may not contain any point of an earlier box.
    """
    xy, values = evidence[0].xy, np.array([each.values for each in evidence])
    barred = -np.abs(values).sum()  # So low that no best window contains a point with this value.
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
    """The box of a window, in whole pixels.

    It extends halfway to the nearest points outside the window. Where there are none, it extends by the
    points' median spacing or by half a patch, whichever is more.
    """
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
