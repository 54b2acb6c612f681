"""The results of a search: the distance sums X of eq. 11, and optionally each patch's distances."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.photos import Photo


@dataclass(frozen=True)
class Points:
    """One photo's patches in one channel."""

    xy: NDArray[np.float32]
    scale: NDArray[np.float32]
    on_object: NDArray[np.bool_]
    distances: NDArray[np.float32]
    """(points, sets): τ, the distance to the nearest reference of each set."""


@dataclass(frozen=True)
class Measurement:
    """The distances from one photo to an index."""

    sums: NDArray[np.float64]
    """(sets, channels)."""
    counts: NDArray[np.int64]
    """(channels,)."""
    points: Sequence[Points] = ()
    """Per channel, if they were asked for."""
    matches: Sequence[NDArray[np.int32]] = ()
    """Per channel, if they were asked for: (points, sets), the row of the nearest reference or -1."""
    pooled: NDArray[np.float32] | None = None
    """(poolings, dimensions): a network's tokens, pooled as `Axes.poolings` lists."""
    peaks: NDArray[np.float64] | None = None
    """(sets, channels), if the axes ask for them: see search/peaks.py."""
    summaries: NDArray[np.float16] | None = None
    """(views, dimensions): its descriptors of the kind `Axes.summary`, which pass the search unchanged."""

    def in_channels(self, axes: Axes, channels: Sequence[int]) -> "Measurement":
        points = [self.points[channel] for channel in channels if self.points]
        return Distances.of([self]).in_channels(axes, channels).measurement(0, points)


@dataclass(frozen=True)
class Distances:
    """The sums, counts, pooled vectors and peaks of several photos."""

    sums: NDArray[np.float64]
    """(photos, sets, channels)."""
    counts: NDArray[np.int64]
    """(photos, channels)."""
    pooled: NDArray[np.float32] | None = None
    """(photos, poolings, dimensions)."""
    peaks: NDArray[np.float64] | None = None
    """(photos, sets, channels)."""

    @classmethod
    def of(cls, measurements: Sequence[Measurement]) -> Self:
        names = [each.name for each in fields(cls) if getattr(measurements[0], each.name) is not None]
        return cls(**{name: np.stack([getattr(each, name) for each in measurements]) for name in names})

    def __len__(self) -> int:
        return len(self.sums)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Distances":
        return Distances(**self._arrays_at(rows))

    def measurement(self, row: int, points: Sequence[Points] = ()) -> Measurement:
        return Measurement(**self._arrays_at(row), points=points)

    def _arrays_at(self, rows: int | slice | NDArray[Any]) -> dict[str, Any]:
        return {name: array[rows] for name, array in vars(self).items() if array is not None}

    def in_channels(self, axes: Axes, channels: Sequence[int]) -> "Distances":
        """What a search of only these channels would have given. They must be in rising order."""
        kept, width = list(channels), axes.in_channels(channels).pooled_shape[1]
        rows = [number for number, pooling in enumerate(axes.poolings) if pooling.channel in kept]
        pooled = self.pooled[:, rows, :width] if rows and self.pooled is not None else None
        peaks = None if self.peaks is None else self.peaks[:, :, kept]
        return Distances(self.sums[:, :, kept], self.counts[:, kept], pooled, peaks)

    def normalised(self) -> "Distances":
        """Divided by the counts: mean distances, and counts of 1. An empty channel keeps its zeros."""
        return replace(
            self, sums=self.sums / np.maximum(self.counts, 1)[:, None], counts=np.minimum(self.counts, 1)
        )


class MeasuredPhoto(NamedTuple):
    photo: Photo
    measurement: Measurement
    indexed: bool
    """Whether the index holds a photo with the same pixels."""
    left_out: float
    """The share of its class's indexed photos that are in its own group. 1 if the index lacks its class."""


@dataclass(frozen=True)
class Measured:
    """The distances from several photos to one index, as in a distances file. See also MeasuredPhoto."""

    axes: Axes
    thinning: NDArray[np.float64]
    """The index's γ, of shape (sets, channels)."""
    photos: Sequence[Photo]
    measurements: Sequence[Measurement]
    """May read each one on demand."""
    indexed: NDArray[np.bool_]
    left_out: NDArray[np.float64]
    distances: Distances
    """The measurements without their points, as arrays."""

    @classmethod
    def of(cls, axes: Axes, thinning: NDArray[np.float64], rows: Sequence[MeasuredPhoto]) -> Self:
        photos, measurements, indexed, left_out = zip(*rows, strict=True)
        flags = np.array(indexed), np.array(left_out)
        return cls(axes, thinning, photos, measurements, *flags, Distances.of(measurements))

    def rows(self) -> list[MeasuredPhoto]:
        return list(map(MeasuredPhoto, self.photos, self.measurements, self.indexed, self.left_out))

    def in_channels(self, channels: Sequence[int]) -> "Measured":
        rows = [
            each._replace(measurement=each.measurement.in_channels(self.axes, channels))
            for each in self.rows()
        ]
        return Measured.of(self.axes.in_channels(channels), self.thinning[:, list(channels)], rows)
