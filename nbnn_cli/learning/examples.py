"""Labelled distances, as the learners take them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.distances import Distances
from nbnn_cli.core.weights import Weights, WindowWeights
from nbnn_cli.learning.energy import energies

_TYPICAL_THINNING = 0.8
"""A few varied photos leave a large gap in their class, so the typical photo leaves less than the mean. With
this share of the mean, photos with random labels go to their own class as often as to any other."""


class Windows(NamedTuple):
    """A window model, and what it finds in each photo."""

    model: WindowWeights
    strengths: NDArray[np.float64]
    """(photos, objects, thresholds): of the best windows."""


class Thinned(NamedTuple):
    """How much leaving each photo out has thinned its class: see `as_if_new`."""

    left_out: NDArray[np.float64]
    """(photos,)."""
    thinning: NDArray[np.float64]
    """(sets, channels)."""


@dataclass(frozen=True)
class Examples:
    axes: Axes
    distances: Distances
    truth: NDArray[Any]
    """Positions in `axes.classes`."""
    groups: NDArray[Any]
    windows: Windows | None = None
    released: bool = False
    """Whether the distances come from a file of format version 1, which keeps the learner of its time."""
    thinned: Thinned | None = None
    """What the distances were corrected for, if they were."""

    def __getitem__(self, rows: NDArray[Any]) -> "Examples":
        windows = self.windows and self.windows._replace(strengths=self.windows.strengths[rows])
        chosen = {name: getattr(self, name)[rows] for name in ("distances", "truth", "groups")}
        thinned = self.thinned and self.thinned._replace(left_out=self.thinned.left_out[rows])
        return replace(self, **chosen, windows=windows, thinned=thinned)

    @property
    def balance(self) -> NDArray[np.float64]:
        """A weight per photo, 1 on average, under which all classes count alike."""
        sizes = np.bincount(self.truth)
        return len(self.truth) / np.count_nonzero(sizes) / sizes[self.truth]

    @property
    def scorable(self) -> NDArray[np.bool_]:
        """Whether each photo's class has examples outside the photo's group."""
        classes_of_groups = np.unique([self.truth, self.groups], axis=1)[0]
        return np.bincount(classes_of_groups)[self.truth] > 1

    def energies(self, weights: Weights) -> NDArray[np.float64]:
        """(photos, classes), with each object's best windows counted in."""
        energy = energies(self.distances, weights)
        if self.windows and weights.window:
            is_object = np.isin(self.axes.classes, self.axes.objects)
            energy[:, is_object] -= np.sum(weights.window.gain * self.windows.strengths, axis=2)
        return energy

    def in_channels(self, channels: tuple[int, ...]) -> "Examples":
        axes = replace(self.axes, channels=tuple(self.axes.channels[number] for number in channels))
        views = [number for number, view in enumerate(self.axes.views) if view.channel in channels]
        thinned = self.thinned and self.thinned._replace(thinning=self.thinned.thinning[:, list(channels)])
        return replace(
            self, axes=axes, distances=self.distances.in_channels(channels, views), thinned=thinned
        )

    def trusting_labels(self) -> "Examples":
        """With the stronger correction that suits true labels, to learn from.

        A class loses more with one of its own photos than γ says, because those are alike. But this would
        flatter random labels, so the estimate does without it.
        """
        if self.thinned is None:
            return self
        distances = _own_sets_scaled(
            self.axes, self.distances, self.truth, self.thinned, lambda *each: _strong(*each) / _fair(*each)
        )
        return replace(self, distances=distances)


def as_if_new(
    axes: Axes,
    distances: Distances,
    truth: NDArray[Any],
    left_out: NDArray[Any],
    thinning: NDArray[Any],
    released: bool = False,
) -> Distances:
    """The distances that new photos would have, from leave-one-out ones.

    Leaving a photo out thins its own class alone, by the share `left_out`, which makes that class look
    further than it is. With five photos per class this can outweigh all that the photo shows, and a learner
    would learn to prefer the furthest class. The index measures γ, `thinning`, of shape (sets, channels):
    on average, distances grow by the factor 1 + γ · left_out.
    """
    return _own_sets_scaled(
        axes, distances, truth, Thinned(left_out, thinning), _strong if released else _fair
    )


def _fair(left_out: NDArray[Any], thinning: NDArray[Any]) -> NDArray[np.float64]:
    return 1 / (1 + _TYPICAL_THINNING * thinning * left_out)


def _strong(left_out: NDArray[Any], thinning: NDArray[Any]) -> NDArray[np.float64]:
    return (1 - left_out) ** thinning


def _own_sets_scaled(
    axes: Axes, distances: Distances, truth: NDArray[Any], thinned: Thinned, factor: Callable[..., Any]
) -> Distances:
    owners = np.array([axes.classes.index(each.label) for each in axes.sets])
    photos, sets = np.nonzero(owners == truth[:, None])
    sums = distances.sums.copy()
    sums[photos, sets] *= factor(thinned.left_out[photos, None], thinned.thinning[sets])
    return replace(distances, sums=sums)
