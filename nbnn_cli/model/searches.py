"""An index, ready to be searched. As much of it as fits stays in memory, and the rest is reread."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.descriptors import Described, Patches
from nbnn_cli.core.distances import Measurement
from nbnn_cli.core.errors import damaged
from nbnn_cli.core.photos import Photo, group_numbers
from nbnn_cli.core.settings import require
from nbnn_cli.heads.base import Query
from nbnn_cli.model.index import Index, Slot
from nbnn_cli.runtime.memory import MEGABYTE, usable_memory
from nbnn_cli.runtime.progress import log
from nbnn_cli.runtime.threads import threaded_map
from nbnn_cli.search.backends import backend_class
from nbnn_cli.search.embedding import photo_sizes
from nbnn_cli.search.image_to_class import TunedSearch, by_channel, measure, nearest_per_set, summaries_of
from nbnn_cli.search.vectors import NO_GROUP, Neighbours, Vectors
from nbnn_cli.search.whitening import WHITENING, WhitenedSearch, folds_of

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
    """The nearest-neighbour searches of all the reference sets of an index. Thread-safe."""

    def __init__(
        self, index: Index, memory: float | None, jobs: int | None, groups: NDArray[Any] | None = None
    ) -> None:
        """`memory` is in megabytes. None means half of the usable memory.

        `groups` numbers the index's photos, if they share groups with the photos that will be measured.
        """
        require(memory is None or memory >= 0, "--index-memory must not be negative.")
        self.index = index
        self.sizes = photo_sizes(index.photos)
        self.groups = group_numbers(index.photos) if groups is None else groups
        budget = usable_memory() / 2 if memory is None else memory * MEGABYTE
        summaries = index.summaries.values()
        self.parts = _parts_within(index, budget)
        """The index's sets, in groups that each fit the memory."""
        self.fits = fits = sum(each.bytes for each in summaries) <= budget
        self._jobs, self._resident = jobs, dict[Slot, OpenSet]()
        if fits or index.summaries[self.parts[0][0]].bytes <= budget:
            self.hold(self.parts[0])
        if not fits:
            log.info(f"{len(self._resident)} of {len(summaries)} reference sets stay in memory at a time.")

        # Query photos have about as many descriptors as the indexed ones.
        self.descriptors_per_photo = sum(each.references for each in summaries) / len(index.photos)
        per_channel = self.descriptors_per_photo / len(index.axes.channels)
        self.photos_per_search = int(np.clip(_QUERIES_PER_BATCH / max(per_channel, 1), 1, 32))
        self.photos_per_batch = self.photos_per_search * (1 if fits else _REREADING_FACTOR)

    def hold(self, slots: Sequence[Slot]) -> None:
        """Keep these sets in memory, in place of the others. No search may be running."""
        if list(self._resident) != list(slots):
            self._resident.clear()
            self._resident.update(zip(slots, threaded_map(self._load, slots, self._jobs), strict=True))

    def queries(self, batch: Sequence[tuple[Photo, Described]], keep_points: bool = False) -> list[Query]:
        """A `Query` for each new photo. The first call of any one's `search` searches the whole batch."""
        axes, photos = self.index.axes, [photo for photo, _ in batch]
        patches, no_groups = [by_channel(axes, *each) for each in batch], np.full(len(batch), NO_GROUP)

        @functools.cache
        def measured(channels: tuple[int, ...] | None) -> list[Measurement]:
            return self.measure(photos, patches, no_groups, keep_points or axes.keeps_points, channels)

        def search(row: int, channels: tuple[int, ...] | None = None) -> Measurement:
            return replace(measured(channels)[row], summaries=summaries_of(axes, batch[row][1]))

        return [
            Query(photo, dict(enumerate(patches[row])), functools.partial(search, row))
            for row, photo in enumerate(photos)
        ]

    def measure(
        self,
        photos: Sequence[Photo],
        patches: Sequence[Sequence[Patches]],
        groups: NDArray[Any],
        keep_points: bool,
        channels: Sequence[int] | None = None,
    ) -> list[Measurement]:
        """`measure` in some channels, by default all. `patches` are each photo's in every channel."""
        numbers = range(len(self.index.axes.channels)) if channels is None else channels
        return measure(
            self.index.axes.in_channels(numbers),
            lambda queries, position: self.nearest(queries, numbers[position]),
            photos,
            [[own[number] for number in numbers] for own in patches],
            groups,
            keep_points,
        )

    def nearest(self, queries: Vectors, channel: int) -> Neighbours:
        """The nearest reference in each set of a channel: arrays of shape (queries, sets)."""
        return nearest_per_set(self.index.axes, lambda *slot: self.opened(*slot).search, queries, channel)

    def opened(self, number: int, channel: int) -> OpenSet:
        slot = self.index.slot(number, channel)
        return self._resident.get(slot) or self._load(slot)

    def _load(self, slot: Slot) -> OpenSet:
        axes, built = self.index.axes, self.index.sets[slot]
        channel, references, backend = axes.channels[slot[1]], built.references, backend_class(built.backend)
        try:
            vectors = references.embedded(axes, channel, self.sizes, self.groups)
            searcher = (
                WhitenedSearch(backend, vectors, built.state, folds_of(self.index.photos, self.groups))
                if WHITENING in built.state
                else backend(vectors, built.state)
            )
        except (ValueError, KeyError, IndexError) as error:
            raise damaged(self.index.name) from error
        sets = None
        if axes.is_merged(channel):
            set_of_photo = np.array([axes.set_number(photo.label) for photo in self.index.photos], np.int32)
            sets = set_of_photo[references.photo]
        search = TunedSearch(searcher, built.quality.effort, sets)
        return OpenSet(search, references.photo, references.xy, references.scale)


def _parts_within(index: Index, budget: float) -> list[list[Slot]]:
    """Split the sets into parts of at most `budget` bytes. A larger set is a part of its own."""
    parts: list[list[Slot]] = [[]]
    taken = 0
    for slot, summary in index.summaries.items():
        if parts[-1] and taken + summary.bytes > budget:
            parts, taken = [*parts, []], 0
        parts[-1].append(slot)
        taken += summary.bytes
    return parts
