"""Image-to-class distances (eq. 11): each descriptor's least distance to each reference set, summed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.descriptors import Described, Patches
from nbnn_cli.core.distances import Measurement, Points
from nbnn_cli.core.photos import Photo
from nbnn_cli.search.embedding import embedded_photos, in_region
from nbnn_cli.search.vectors import NO_GROUP, Neighbours, Searcher, Vectors


@dataclass(frozen=True)
class TunedSearch:
    searcher: Searcher
    effort: int
    sets: NDArray[np.int32] | None = None
    """For Local NBNN, the set to which each reference belongs."""


class ImageToClass:
    """Several threads may measure at once. A photo's results do not depend on the rest of its batch."""

    def __init__(self, axes: Axes, search_of: Callable[[int, int], TunedSearch]) -> None:
        """`search_of` takes a set and a channel. Local NBNN has all references in set 0."""
        self.axes = axes
        self._search_of = search_of

    def measure(
        self,
        batch: Sequence[tuple[Photo, Described]],
        groups: NDArray[Any] | None = None,
        keep_points: bool = False,
        keep_matches: bool = False,
    ) -> list[Measurement]:
        """With `groups`, one number per photo, no photo matches a reference of its own group."""
        photos = [photo for photo, _ in batch]
        groups = np.full(len(batch), NO_GROUP) if groups is None else groups
        sums = np.zeros((len(batch), len(self.axes.sets), len(self.axes.channels)))
        counts = np.zeros((len(batch), len(self.axes.channels)), np.int64)
        points: list[list[Points]] = [[] for _ in batch]
        matches: list[list[NDArray[np.int32]]] = [[] for _ in batch]

        for number, channel in enumerate(self.axes.channels):
            kind = self.axes.kind_of(channel)
            parts = [
                in_region(found.get(kind.name, Patches.none(kind)), photo, channel) for photo, found in batch
            ]
            nearest = self._nearest(embedded_photos(self.axes, channel, parts, photos, groups), number)
            farthest = round(kind.farthest(self.axes.position) * kind.unit**2)
            distances = np.minimum(nearest.distances, farthest)  # Which is also the distance to an empty set.
            start = 0
            for row, part in enumerate(parts):
                own = slice(start, start := start + len(part))
                sums[row, :, number] = distances[own].sum(axis=0, dtype=np.int64) / kind.unit**2
                counts[row, number] = len(part)
                if keep_points:
                    scaled = (distances[own] / kind.unit**2).astype(np.float32)
                    points[row].append(Points(part.xy, part.scale, part.on_object, scaled))
                if keep_matches:
                    matches[row].append(nearest.rows[own])
        return [Measurement(*each) for each in zip(sums, counts, points, matches, strict=True)]

    def _nearest(self, queries: Vectors, channel: int) -> Neighbours:
        """The nearest reference in each set: arrays of shape (queries, sets)."""
        sets = len(self.axes.sets)
        if not len(queries):
            return Neighbours.none(0, sets)
        if self.axes.is_merged(self.axes.channels[channel]):
            return _local_nearest(self._search_of(0, channel), queries, self.axes.local, sets)
        searches = (self._search_of(number, channel) for number in range(sets))
        found = [search.searcher.nearest(queries, 1, search.effort) for search in searches]
        return Neighbours(*(np.hstack(columns) for columns in zip(*found, strict=True)))


def _local_nearest(search: TunedSearch, queries: Vectors, k: int, sets: int) -> Neighbours:
    """Local NBNN (McCann and Lowe): a class with none of the k nearest gets the distance of the next."""
    assert search.sets is not None
    found = search.searcher.nearest(queries, k + 1, search.effort)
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
