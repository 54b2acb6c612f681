"""Labelled distances, as the learners take them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.distances import Distances

_DENSITY_EXPONENT = 0.17
"""Squared distances to the nearest of n photos shrink about as n to the minus this."""


@dataclass(frozen=True)
class Examples:
    axes: Axes
    distances: Distances
    truth: NDArray[Any]
    """Positions in `axes.classes`."""
    groups: NDArray[Any]
    left_out: NDArray[np.float64]
    """For each photo, the share of its class's indexed photos that it could not match."""
    windows: NDArray[np.float64] | None = None
    """For detection, (photos, classes): the evidence in each best window, and 0 for the background."""

    @property
    def balance(self) -> NDArray[np.float64]:
        """A weight per photo, 1 on average, under which all classes count alike."""
        sizes = np.bincount(self.truth)
        return len(self.truth) / np.count_nonzero(sizes) / sizes[self.truth]

    def in_channels(self, channels: tuple[int, ...]) -> "Examples":
        axes = replace(self.axes, channels=tuple(self.axes.channels[number] for number in channels))
        return replace(self, axes=axes, distances=self.distances.in_channels(channels))

    def as_if_new(self) -> Distances:
        """The distances that new photos would have.

        Leaving a photo out thins its own class alone, which makes that class look further than it is. With
        five photos per class, this can outweigh all that the photo shows, and a learner would turn it around.
        """
        set_class = np.array([self.axes.classes.index(each.label) for each in self.axes.sets])
        factor = np.where(
            set_class == self.truth[:, None], (1 - self.left_out[:, None]) ** _DENSITY_EXPONENT, 1
        )
        return Distances(self.distances.sums * factor[:, :, None], self.distances.counts)
