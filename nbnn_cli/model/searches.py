"""An index, ready to be searched. As much of it as fits stays in memory, and the rest is reread."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.descriptors import Described
from nbnn_cli.core.distances import Measurement
from nbnn_cli.core.errors import damaged
from nbnn_cli.core.photos import Photo, group_numbers
from nbnn_cli.core.settings import require
from nbnn_cli.model.index import Index, Slot
from nbnn_cli.runtime.memory import MEGABYTE, usable_memory
from nbnn_cli.runtime.progress import log
from nbnn_cli.runtime.threads import threaded_map
from nbnn_cli.search.backends import backend_class
from nbnn_cli.search.embedding import photo_sizes
from nbnn_cli.search.image_to_class import TunedSearch, by_channel, measure, nearest_per_set
from nbnn_cli.search.vectors import NO_GROUP, Neighbours, Vectors

_QUERIES_PER_BATCH = 16_000
"""Enough for the queries of each inverted list to fill the kernel's tiles."""
_REREADING_FACTOR = 8
"""Batches are this much larger when each of them has to read sets again."""


class OpenSet(NamedTuple):
    """A set's search, and where each of its references came from."""

    search: TunedSearch
    photo: NDArray[np.int32]
    xy: NDArray[np.float32]
    scale: NDArray[np.float32]


class Searches:
    """Several threads may use one."""

    def __init__(
        self, index: Index, memory: float | None, jobs: int | None, groups: NDArray[Any] | None = None
    ) -> None:
        """`memory` is in megabytes, and None is half of what there is.

        `groups` numbers the index's photos, if they share groups with the photos that will be measured.
        """
        require(memory is None or memory >= 0, "--index-memory must not be negative.")
        self.index = index
        self._skipped: int | None = None
        self.sizes = photo_sizes(index.photos)
        self.groups = group_numbers(index.photos) if groups is None else groups
        budget = usable_memory() / 2 if memory is None else memory * MEGABYTE
        summaries = index.summaries.values()
        fitting = np.cumsum([summary.bytes for summary in summaries]) <= budget
        resident = list(index.summaries)[: fitting.sum()]
        if not fitting.all():
            log.info(f"{len(resident)} of {len(fitting)} reference sets stay in memory. The rest are reread.")
        self._resident = dict(zip(resident, threaded_map(self._load, resident, jobs), strict=True))

        # Query photos have about as many descriptors as the indexed ones.
        per_photo = sum(each.references for each in summaries) / len(index.photos) / len(index.axes.channels)
        queries = _QUERIES_PER_BATCH * (1 if fitting.all() else _REREADING_FACTOR)
        self.photos_per_batch = int(np.clip(queries / max(per_photo, 1), 1, 32 if fitting.all() else 256))

    def measure(
        self,
        batch: Sequence[tuple[Photo, Described]],
        groups: NDArray[Any] | None = None,
        keep_points: bool = False,
    ) -> list[Measurement]:
        """With `groups`, one number per photo, no photo matches a reference of its own group."""
        axes = self.index.axes
        return measure(
            axes,
            self.nearest,
            [photo for photo, _ in batch],
            [by_channel(axes, *each) for each in batch],
            np.full(len(batch), NO_GROUP) if groups is None else groups,
            keep_points or axes.keeps_points,
        )

    def for_detectors(self) -> Self:
        """The same, except that no token finds a reference. Detectors need none, which saves time."""
        searches = copy.copy(self)
        searches._skipped = self.index.axes.token_channel
        return searches

    def nearest(self, queries: Vectors, channel: int) -> Neighbours:
        """The nearest reference in each set of a channel: arrays of shape (queries, sets)."""
        if channel == self._skipped:
            return Neighbours.none(len(queries), len(self.index.axes.sets))
        return nearest_per_set(self.index.axes, lambda *slot: self.opened(*slot).search, queries, channel)

    def opened(self, number: int, channel: int) -> OpenSet:
        slot = self.index.slot(number, channel)
        return self._resident.get(slot) or self._load(slot)

    def _load(self, slot: Slot) -> OpenSet:
        axes, built = self.index.axes, self.index.sets[slot]
        channel, references = axes.channels[slot[1]], built.references
        try:
            vectors = references.embedded(axes, channel, self.sizes, self.groups)
            searcher = backend_class(built.backend)(vectors, built.state)
        except (ValueError, KeyError, IndexError) as error:
            raise damaged(self.index.name) from error
        sets = None
        if axes.is_merged(channel):
            set_of_photo = np.array([axes.set_number(photo.label) for photo in self.index.photos], np.int32)
            sets = set_of_photo[references.photo]
        search = TunedSearch(searcher, built.quality.effort, sets)
        return OpenSet(search, references.photo, references.xy, references.scale)
