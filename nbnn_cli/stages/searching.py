"""An index file, opened for searching. As much of it as fits stays in memory, and the rest is reread."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.descriptors import DescriptorKind
from nbnn_cli.core.errors import NbnnError, listed
from nbnn_cli.core.photos import group_numbers
from nbnn_cli.core.settings import require
from nbnn_cli.runtime.progress import log
from nbnn_cli.runtime.threads import threaded_map
from nbnn_cli.search.backends import backend_class
from nbnn_cli.search.embedding import photo_sizes
from nbnn_cli.search.image_to_class import ImageToClass, TunedSearch
from nbnn_cli.storage.index import IndexFile, Slot

_MEGABYTE = 1 << 20
_QUERIES_PER_BATCH = 16_000
"""Enough for the queries of each inverted list to fill the kernel's tiles."""
_REREADING_FACTOR = 8


class OpenIndex:
    def __init__(
        self,
        index: IndexFile,
        groups: NDArray[Any] | None = None,
        memory: float | None = None,
        jobs: int | None = None,
    ) -> None:
        """`groups` numbers the index's photos like those of the queries. `memory` is in megabytes."""
        require(memory is None or memory >= 0, "--index-memory must not be negative.")
        index.reader.require_whole()
        self._index = index
        self._sizes = photo_sizes(index.photos)
        self._groups = group_numbers(index.photos) if groups is None else groups
        budget = _usable_memory() / 2 if memory is None else memory * _MEGABYTE
        summaries = [index.summary(slot) for slot in index.slots]
        fitting = np.cumsum([summary.bytes for summary in summaries]) <= budget
        resident = index.slots[: fitting.sum()]
        if not fitting.all():
            log.info(f"{len(resident)} of {len(fitting)} reference sets stay in memory. The rest are reread.")
        self._resident = dict(zip(resident, threaded_map(self._load, resident, jobs), strict=True))
        self.search = ImageToClass(index.axes, self._search_of)

        # Query photos have about as many descriptors as the indexed ones.
        per_photo = (
            sum(summary.references for summary in summaries) / len(index.photos) / len(index.axes.channels)
        )
        queries = _QUERIES_PER_BATCH * (1 if fitting.all() else _REREADING_FACTOR)
        self.photos_per_batch = int(np.clip(queries / max(per_photo, 1), 1, 32 if fitting.all() else 256))

    def _search_of(self, number: int, channel: int) -> TunedSearch:
        return self._resident.get((number, channel)) or self._load((number, channel))

    def _load(self, slot: Slot) -> TunedSearch:
        axes, references, built = self._index.axes, self._index.references(slot), self._index.search(slot)
        try:
            vectors = references.embedded(axes, axes.channels[slot[1]], self._sizes, self._groups)
            searcher = backend_class(built.backend)(vectors, built.state)
        except (ValueError, KeyError, IndexError) as error:
            raise self._index.reader.damaged() from error
        sets = None
        if axes.is_merged(axes.channels[slot[1]]):
            sets = np.array([axes.set_number(photo.label) for photo in self._index.photos], np.int32)[
                references.photo
            ]
        return TunedSearch(searcher, built.quality.effort, sets)


def require_same_kinds(
    index: IndexFile, kinds: Sequence[DescriptorKind], source: object, advice: str
) -> None:
    """Refuse descriptors that were not made like the index's."""
    by_name = {kind.name: kind for kind in kinds}
    for kind in index.axes.kinds:
        other = by_name.get(kind.name)
        difference = (
            kind.difference(other) if other else (f"{kind.name} descriptors", f"only {listed(by_name)}")
        )
        if difference:
            raise NbnnError(
                f"{source} does not fit {index.reader.path}, which has {difference[0]}, where it has "
                f"{difference[1]}. {advice}"
            )


def _usable_memory() -> float:
    """In bytes. SLURM states a job's share of the node in one of two ways."""
    if megabytes := int(os.environ.get("SLURM_MEM_PER_NODE", 0)):
        return megabytes * _MEGABYTE
    if megabytes := int(os.environ.get("SLURM_MEM_PER_CPU", 0)):
        return megabytes * _MEGABYTE * int(os.environ.get("SLURM_CPUS_ON_NODE", 1))
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if os.name == "posix" else float("inf")
