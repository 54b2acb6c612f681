"""Searching an index that is larger than the memory, while reading it only once.

The usual order, a batch of photos against the whole index, would read the index again for every batch. Here
each part of the index is loaded in turn and searched for all the photos. Between the parts, a photo keeps one
sum per set, or each patch's distances if the head needs more than their sum.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.descriptors import Patches
from nbnn_cli.core.distances import Measurement
from nbnn_cli.core.photos import Photo
from nbnn_cli.model.index import Slot
from nbnn_cli.model.searches import Searches
from nbnn_cli.runtime.progress import progress
from nbnn_cli.runtime.threads import fair_slices, slices, threaded_map
from nbnn_cli.search.embedding import embedded_photos
from nbnn_cli.search.image_to_class import capped, measurement_of
from nbnn_cli.search.vectors import Neighbours

_MOST_DISTANCES = 1 << 28
"""The most distances to keep between parts: about 1 GB. Further photos take another pass over the index."""


@dataclass
class PartByPart:
    searches: Searches
    photos: Sequence[Photo]
    patches: Callable[[int], Sequence[Patches]]
    groups: NDArray[Any]
    keep_points: bool
    _found: dict[tuple[int, int], NDArray[Any]] = field(default_factory=dict)
    """(patches or 1, sets) distances, by the photo's row and the channel."""

    def batches(self, rows: range, jobs: int | None) -> Iterator[Sequence[int]]:
        """Search for these photos, and yield them in batches. `measurement` then gives each one's result."""
        searches, axes = self.searches, self.searches.index.axes
        per_set = searches.descriptors_per_photo if self._keeps_each_patch else len(axes.channels)
        for many in slices(rows, int(_MOST_DISTANCES / max(per_set * len(axes.sets), 1)) + 1):
            batches = list(fair_slices(list(many), searches.photos_per_search, jobs))
            with progress("Searching the index", len(searches.parts), "part") as bar:
                for slots in searches.parts:
                    searches.hold(slots)
                    list(threaded_map(functools.partial(self._search, slots), batches, jobs))
                    bar.update()
            yield from batches

    def measurement(self, row: int) -> Measurement:
        axes, patches = self.searches.index.axes, self.patches(row)
        found = [self._found.pop((row, number)) for number in range(len(axes.channels))]
        if self._keeps_each_patch:
            return measurement_of(axes, patches, [Neighbours(each, each) for each in found], self.keep_points)
        units = np.array([axes.kind_of(channel).unit for channel in axes.channels])
        return Measurement(np.concatenate(found).T / units**2, np.array(list(map(len, patches)), np.int64))

    @property
    def _keeps_each_patch(self) -> bool:
        axes = self.searches.index.axes
        return self.keep_points or bool(axes.poolings) or axes.peaks

    def _search(self, slots: Sequence[Slot], rows: Sequence[int]) -> None:
        searches, axes = self.searches, self.searches.index.axes
        photos, patches = [self.photos[row] for row in rows], list(map(self.patches, rows))
        for number in sorted({channel for _, channel in slots}):
            channel, own = axes.channels[number], [each[number] for each in patches]
            queries = embedded_photos(axes, channel, own, photos, self.groups[rows])
            if axes.is_merged(channel) or not len(queries):
                sets, distances = list(range(len(axes.sets))), searches.nearest(queries, number).distances
            else:
                sets = [axes.sets.index(members) for members, each in slots if each == number]
                nearest = [searches.opened(each, number).search.nearest(queries) for each in sets]
                distances = np.hstack([each.distances for each in nearest])
            by_photo = np.split(capped(axes, channel, distances), np.cumsum(list(map(len, own)))[:-1])
            for row, part in zip(rows, by_photo, strict=True):
                kept = part if self._keeps_each_patch else part.sum(axis=0, dtype=np.int64, keepdims=True)
                table = self._found.setdefault(
                    (row, number), np.zeros((len(kept), len(axes.sets)), kept.dtype)
                )
                table[:, sets] = kept
