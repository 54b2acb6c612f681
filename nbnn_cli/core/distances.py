"""What a search says about photos: X in eq. 11, and on request the distances behind it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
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


@dataclass(frozen=True)
class Distances:
    """The sums, counts and views of several photos."""

    sums: NDArray[np.float64]
    """(photos, sets, channels)."""
    counts: NDArray[np.int64]
    """(photos, channels)."""
    pooled: NDArray[np.float32] | None = None
    """(photos, views, dimensions)."""

    @classmethod
    def of(cls, measurements: Sequence[Measurement]) -> Self:
        sums, counts = (
            np.stack([getattr(each, name) for each in measurements]) for name in ("sums", "counts")
        )
        pooled = [each.pooled for each in measurements if each.pooled is not None]
        return cls(sums, counts, np.stack(pooled) if pooled else None)

    def __len__(self) -> int:
        return len(self.sums)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Distances":
        return Distances(
            self.sums[rows], self.counts[rows], None if self.pooled is None else self.pooled[rows]
        )

    def measurement(self, row: int, points: Sequence[Points] = ()) -> Measurement:
        pooled = None if self.pooled is None else self.pooled[row]
        return Measurement(self.sums[row], self.counts[row], points, pooled=pooled)

    def in_channels(self, channels: Sequence[int], views: Sequence[int] = ()) -> "Distances":
        pooled = self.pooled[:, list(views)] if views and self.pooled is not None else None
        return Distances(self.sums[:, :, list(channels)], self.counts[:, list(channels)], pooled)

    def normalised(self) -> "Distances":
        """Divided by the counts: mean distances, and counts of 1. An empty channel keeps its zeros."""
        return replace(
            self, sums=self.sums / np.maximum(self.counts, 1)[:, None], counts=np.minimum(self.counts, 1)
        )
