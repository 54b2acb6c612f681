"""Evidence: how much each patch of a photo speaks for one answer against another."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.distances import Measurement
from nbnn_cli.core.predictions import Prediction


class PatchScores(NamedTuple):
    """A number for each patch of a photo."""

    xy: NDArray[np.float32]
    """(patches, 2): the centres."""
    scale: NDArray[np.float32]
    """(patches,): the widths."""
    values: NDArray[np.float64]

    @classmethod
    def of(cls, measurement: Measurement, channels: Sequence[int], values: Iterable[NDArray[Any]]) -> Self:
        """The patches of some channels, concatenated. `values` has an array for each of those channels."""
        points = [measurement.points[channel] for channel in channels]
        return cls(
            np.concatenate([np.empty((0, 2), np.float32), *(each.xy for each in points)]),
            np.concatenate([np.empty(0, np.float32), *(each.scale for each in points)]),
            np.concatenate([np.empty(0), *values]),
        )

    def plus(self, values: Iterable[NDArray[Any]]) -> Self:
        """With further values added, which are given as for `of`."""
        return self._replace(values=self.values + np.concatenate([np.empty(0), *values]))


@dataclass(frozen=True, eq=False)
class Evidence:
    """A head's explanation of a prediction. The model adds the strongest patches' nearest references."""

    label: str
    rival: str
    scores: PatchScores
    """Positive for `label`, and negative for `rival`."""
    channels: Sequence[int]
    """The channels whose patches `scores` lists."""
    label_sets: Sequence[int]
    rival_sets: Sequence[int]
    """The reference sets in which the patches for each side look for their match."""
    least_shown: float = 0.0
    """Only patches whose score for `label` exceeds this are shown with their matches."""
    lead: float | None = None
    """For a classifier, the energy by which `label` beats `rival`."""


def linear_scores(
    measurement: Measurement, axes: Axes, alpha: NDArray[Any], beta: NDArray[Any], normalised: bool
) -> PatchScores:
    """Each patch's α·τ + β, given α of shape (sets, channels) and β of shape (channels,)."""

    def terms(channel: int) -> NDArray[Any]:
        values = (
            np.einsum("ps,s->p", measurement.points[channel].distances, alpha[:, channel]) + beta[channel]
        )
        return values / max(len(values), 1) if normalised else values

    return PatchScores.of(measurement, axes.patch_channels, map(terms, axes.patch_channels))


def shown_object(prediction: Prediction, axes: Axes) -> int:
    """The number of the object class to explain: the predicted one, or the true one, or the nearest miss."""
    for name in (prediction.label, prediction.photo.label):
        if name in axes.objects:
            return axes.objects.index(name)
    return int(np.argmax([window.score for window in prediction.windows]))
