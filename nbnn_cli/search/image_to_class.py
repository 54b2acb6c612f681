"""Image-to-class distances (eq. 11): each descriptor's least distance to each reference set, summed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.descriptors import Channel, Described, Patches
from nbnn_cli.core.distances import Measurement, Points
from nbnn_cli.core.photos import Photo
from nbnn_cli.search.embedding import embedded_photos, in_region
from nbnn_cli.search.peaks import peak_shares
from nbnn_cli.search.pooling import pooled_vectors
from nbnn_cli.search.vectors import Neighbours, Searcher, Vectors
from nbnn_cli.search.whitening import WhitenedSearch


@dataclass(frozen=True)
class TunedSearch:
    searcher: Searcher | WhitenedSearch
    effort: int
    sets: NDArray[np.int32] | None = None
    """For Local NBNN, the set to which each reference belongs."""

    def nearest(self, queries: Vectors, k: int = 1) -> Neighbours:
        return self.searcher.nearest(queries, k, self.effort)


SearchOf = Callable[[int, int], TunedSearch]
"""Gives the search of a set in a channel, by their numbers. Local NBNN has all references in set 0."""

Nearest = Callable[[Vectors, int], Neighbours]
"""Gives queries' nearest reference in each set of a channel, as arrays of shape (queries, sets)."""


def by_channel(axes: Axes, photo: Photo, described: Described) -> list[Patches]:
    """A photo's patches in each channel."""
    return [
        in_region(described.get(channel.descriptor) or Patches.none(axes.kind_of(channel)), photo, channel)
        for channel in axes.channels
    ]


def summaries_of(axes: Axes, described: Described) -> NDArray[np.float16] | None:
    """A photo's summaries, if the axes have that kind and the photo could be read."""
    return own.vectors if axes.summary and (own := described.get(axes.summary.name)) else None


def measure(
    axes: Axes,
    nearest: Nearest,
    photos: Sequence[Photo],
    patches: Sequence[Sequence[Patches]],
    groups: NDArray[Any],
    keep_points: bool,
) -> list[Measurement]:
    """Measure photos, given their patches in each channel. No photo matches a reference of its own group.

    A photo's results do not depend on the others in the call.
    """
    found: list[list[Neighbours]] = [[] for _ in photos]
    for number, channel in enumerate(axes.channels):
        parts = [each[number] for each in patches]
        distances, rows = nearest(embedded_photos(axes, channel, parts, photos, groups), number)
        start = 0
        for neighbours, part in zip(found, parts, strict=True):
            own = slice(start, start := start + len(part))
            neighbours.append(Neighbours(distances[own], rows[own]))
    return [measurement_of(axes, *each, keep_points) for each in zip(patches, found, strict=True)]


def measurement_of(
    axes: Axes, patches: Sequence[Patches], found: Sequence[Neighbours], keep_points: bool
) -> Measurement:
    """One photo's measurement, from its patches and their nearest references in each channel."""
    sums, scaled = [], []
    for channel, nearest in zip(axes.channels, found, strict=True):
        kind, distances = axes.kind_of(channel), capped(axes, channel, nearest.distances)
        sums.append(distances.sum(axis=0, dtype=np.int64) / kind.unit**2)
        if keep_points or axes.poolings or axes.peaks:
            scaled.append((distances / kind.unit**2).astype(np.float32))
    counts = np.array([len(part) for part in patches], np.int64)
    pooled = pooled_vectors(axes, patches, scaled) if axes.poolings else None
    peaks = _as_columns([peak_shares(each).sum(axis=0) for each in scaled], axes) if axes.peaks else None
    measurement = Measurement(_as_columns(sums, axes), counts, pooled=pooled, peaks=peaks)
    if not keep_points:
        return measurement
    points = [
        Points(part.xy, part.scale, part.on_object, each) for part, each in zip(patches, scaled, strict=True)
    ]
    return replace(measurement, points=points, matches=[nearest.rows for nearest in found])


def capped(axes: Axes, channel: Channel, distances: NDArray[Any]) -> NDArray[Any]:
    """Clip distances to the largest possible one, which then stands for the distance to an empty set."""
    kind = axes.kind_of(channel)
    return np.minimum(distances, round(kind.farthest(axes.position) * kind.unit**2))


def _as_columns(by_channel: Sequence[NDArray[np.float64]], axes: Axes) -> NDArray[np.float64]:
    """Stack the channels into an array of shape (sets, channels), even if there are none."""
    return np.reshape(by_channel, (len(axes.channels), len(axes.sets))).T.copy()


def nearest_per_set(axes: Axes, search_of: SearchOf, queries: Vectors, channel: int) -> Neighbours:
    """The nearest reference in each set: arrays of shape (queries, sets)."""
    sets = len(axes.sets)
    if not len(queries):
        return Neighbours.none(0, sets)
    if axes.is_merged(axes.channels[channel]):
        return _local_nearest(search_of(0, channel), queries, axes.local, sets)
    found = [search_of(number, channel).nearest(queries) for number in range(sets)]
    return Neighbours(*(np.hstack(columns) for columns in zip(*found, strict=True)))


def _local_nearest(search: TunedSearch, queries: Vectors, k: int, sets: int) -> Neighbours:
    """Local NBNN (McCann and Lowe): a class with none of the k nearest gets the distance of the next."""
    assert search.sets is not None
    found = search.nearest(queries, k + 1)
    nearest = Neighbours.none(len(queries), sets)
    nearest.distances[:] = found.distances[:, k:]
    for rank in reversed(range(k)):
        asking = np.flatnonzero(found.rows[:, rank] >= 0)
        cells = asking, search.sets[found.rows[asking, rank]]
        nearest.distances[cells], nearest.rows[cells] = (
            found.distances[asking, rank],
            found.rows[asking, rank],
        )
    return nearest
