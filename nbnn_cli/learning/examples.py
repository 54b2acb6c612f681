"""Labelled distances, as the learners take them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.distances import Distances


@dataclass(frozen=True)
class Examples:
    axes: Axes
    distances: Distances
    truth: NDArray[Any]
    """Positions in `axes.classes`."""
    groups: NDArray[Any]
    windows: NDArray[np.float64] | None = None
    """For detection, (photos, classes, thresholds): each best window's strength. The background has 0."""

    @property
    def balance(self) -> NDArray[np.float64]:
        """A weight per photo, 1 on average, under which all classes count alike."""
        sizes = np.bincount(self.truth)
        return len(self.truth) / np.count_nonzero(sizes) / sizes[self.truth]

    def in_channels(self, channels: tuple[int, ...]) -> "Examples":
        axes = replace(self.axes, channels=tuple(self.axes.channels[number] for number in channels))
        return replace(self, axes=axes, distances=self.distances.in_channels(channels))


def as_if_new(
    axes: Axes, distances: Distances, truth: NDArray[Any], left_out: NDArray[Any], thinning: NDArray[Any]
) -> Distances:
    """The distances that new photos would have, from leave-one-out ones.

    Leaving a photo out thins its own class alone, by the share `left_out`, which makes that class look
    further than it is. With five photos per class this can outweigh all that the photo shows, and a learner
    would learn to prefer the furthest class. `thinning`, of shape (sets, channels), is measured by the index.
    """
    own = np.array([axes.classes.index(each.label) for each in axes.sets]) == truth[:, None]
    factors = (1 - own * left_out[:, None])[:, :, None] ** thinning
    return Distances(distances.sums * factors, distances.counts)
