"""What a search says about photos: X in eq. 11, and on request the distances behind it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Points:
    """One photo's patches in one channel."""

    xy: NDArray[np.float32]
    scale: NDArray[np.float32]
    on_object: NDArray[np.bool_]
    distances: NDArray[np.float32]
    """(points, sets): τ, the distance to the nearest reference of each set."""
    vectors: NDArray[Any] | None = None
    """(points, dimensions): the descriptors, in `Axes.token_channel` only. Format version 1 has none."""


@dataclass(frozen=True)
class Measurement:
    """One photo against an index."""

    sums: NDArray[np.float64]
    """(sets, channels)."""
    counts: NDArray[np.int64]
    """(channels,)."""
    points: Sequence[Points] = ()
    """Per channel, if they were asked for."""
    matches: Sequence[NDArray[np.int32]] = ()
    """Per channel, if they were asked for: (points, sets), the row of the nearest reference or -1."""
    pooled: NDArray[np.float32] | None = None
    """(views, dimensions): a network's tokens, pooled as `Axes.views` lists. Format version 1 has none."""
    peaks: NDArray[np.float64] | None = None
    """(sets, channels), if the axes ask for them: see search/peaks.py."""


@dataclass(frozen=True)
class Distances:
    """The sums, counts, views and peaks of several photos."""

    sums: NDArray[np.float64]
    """(photos, sets, channels)."""
    counts: NDArray[np.int64]
    """(photos, channels)."""
    pooled: NDArray[np.float32] | None = None
    """(photos, views, dimensions)."""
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

    def in_channels(self, channels: Sequence[int], views: Sequence[int] = ()) -> "Distances":
        kept = list(channels)
        pooled = self.pooled[:, list(views)] if views and self.pooled is not None else None
        peaks = None if self.peaks is None else self.peaks[:, :, kept]
        return Distances(self.sums[:, :, kept], self.counts[:, kept], pooled, peaks)

    def normalised(self) -> "Distances":
        """Divided by the counts: mean distances, and counts of 1. An empty channel keeps its zeros."""
        return replace(
            self, sums=self.sums / np.maximum(self.counts, 1)[:, None], counts=np.minimum(self.counts, 1)
        )
