"""What a search says about photos: X in eq. 11, and on request the distances behind it."""

from collections.abc import Sequence
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Distances:
    """The sums and counts of several photos."""

    sums: NDArray[np.float64]
    """(photos, sets, channels)."""
    counts: NDArray[np.int64]
    """(photos, channels)."""

    @classmethod
    def of(cls, measurements: Sequence[Measurement]) -> Self:
        return cls(*(np.stack([getattr(each, name) for each in measurements]) for name in ("sums", "counts")))

    def __len__(self) -> int:
        return len(self.sums)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Distances":
        return Distances(self.sums[rows], self.counts[rows])

    def in_channels(self, channels: Sequence[int]) -> "Distances":
        return Distances(self.sums[:, :, list(channels)], self.counts[:, list(channels)])

    def normalised(self) -> "Distances":
        """Divided by the counts: mean distances, and counts of 1. An empty channel keeps its zeros."""
        return Distances(self.sums / np.maximum(self.counts, 1)[:, None], np.minimum(self.counts, 1))
