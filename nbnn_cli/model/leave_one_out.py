"""Each indexed photo's distances to the index, without its own group. An update searches only what changed.

A patch's distance to a set is a minimum over the set's references. So when a set gains references, the patch
is compared with those alone. When it loses some, the patch is searched again only if one of them was as near
as its nearest. Under exact search, the result is that of searching everything again.
"""

import functools
from collections import Counter
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nbnn_cli.core.axes import ReferenceSet
from nbnn_cli.core.descriptors import Patches
from nbnn_cli.core.distances import Measurement
from nbnn_cli.core.photos import group_numbers
from nbnn_cli.model.index import Index, Slot
from nbnn_cli.model.measured import MeasuredPhoto, Overlap
from nbnn_cli.model.searches import Searches
from nbnn_cli.runtime.threads import slices, threaded_map
from nbnn_cli.search.embedding import photo_sizes
from nbnn_cli.search.exact import ExactSearch
from nbnn_cli.search.image_to_class import Nearest, TunedSearch, measure
from nbnn_cli.search.index_builder import PatchesOf
from nbnn_cli.search.ivf import IvfSearch
from nbnn_cli.search.reference_sets import BuiltSet
from nbnn_cli.search.vectors import Neighbours, Vectors

_LEAST_ROOM = 512 << 20
"""A model keeps each patch's distances if they fit in this many bytes, or in as many as its references."""
_MOST_CHANGE = 0.25
"""An approximate search is run again once this share of its references has changed. That is as quick."""
_FEW = 256
"""More changed references than this get inverted lists of their own, if their set's search is approximate."""
_CELLS_SCANNED = 4
"""Of those lists. It can be low, since only the few patches whose nearest reference changes are affected."""


@dataclass(frozen=True)
class Earlier:
    """A model before an update, and how its photos and sets correspond to those after it."""

    index: Index
    measurements: Sequence[Measurement]
    """Empty if the model has no distances per patch."""
    rows: Mapping[int, int]
    """The earlier row of each photo that is kept, by its new row."""
    sets: Mapping[ReferenceSet, ReferenceSet]
    """Each earlier set, by its new name."""

    def built_sets(self) -> dict[Slot, BuiltSet]:
        """The earlier sets with their searches, by their new names."""
        renamed = {old: new for new, old in self.sets.items()}
        return {
            (renamed[old], number): built
            for (old, number), built in self.index.sets.items()
            if old in renamed
        }


class _Change(NamedTuple):
    """What happened to one set in one channel."""

    column: int
    """The set's earlier number."""
    gained: TunedSearch | None
    lost: TunedSearch | None


class LeaveOneOut:
    def __init__(
        self, searches: Searches, patches_of: PatchesOf, earlier: Earlier | None, jobs: int | None
    ) -> None:
        self._searches, self._patches_of, self._jobs = searches, patches_of, jobs
        self._index, self._axes = searches.index, searches.index.axes
        self._overlap = Overlap(self._index, searches.groups)
        summaries = self._index.summaries.values()
        size = 4 * len(self._axes.sets) * sum(each.references for each in summaries)
        room = max(_LEAST_ROOM, sum(each.bytes for each in summaries))
        self.keeps_points = bool(self._axes.objects) or size <= room
        self._known: dict[int, Measurement] = {}
        self._changes: dict[tuple[int, int], _Change] = {}
        if earlier and earlier.measurements:
            self._known = self._still_valid(earlier)
            self._changes = self._changes_since(earlier)

    def batches(self, rows: range) -> Generator[list[MeasuredPhoto], None, None]:
        yield from threaded_map(self._measure, slices(rows, self._searches.photos_per_batch), self._jobs)

    def _measure(self, rows: Sequence[int]) -> list[MeasuredPhoto]:
        photos, groups = self._index.photos, self._searches.groups
        channels = range(len(self._axes.channels))
        patches = {row: [self._patches_of(row, channel) for channel in channels] for row in rows}
        known = [row for row in rows if row in self._known and _same_points(self._known[row], patches[row])]
        passes: list[tuple[list[int], Nearest]] = [
            (known, functools.partial(self._corrected, known)),
            ([row for row in rows if row not in known], self._searches.nearest),
        ]
        found: dict[int, Measurement] = {}
        for some, nearest in passes:
            if some:
                batch = [photos[row] for row in some], [patches[row] for row in some], groups[some]
                found.update(zip(some, measure(self._axes, nearest, *batch, self.keeps_points), strict=True))
        return [self._overlap.row(photos[row], replace(found[row], matches=()), groups[row]) for row in rows]

    def _corrected(self, rows: Sequence[int], queries: Vectors, channel: int) -> Neighbours:
        """The queries' distances to each set, from those before the update. It does not say which matched."""
        if not len(queries) or self._axes.is_merged(self._axes.channels[channel]):
            return self._searches.nearest(queries, channel)
        unit = self._axes.kind_of(self._axes.channels[channel]).unit
        before = np.concatenate([self._known[row].points[channel].distances for row in rows])
        before = np.rint(before * float(unit**2))
        found = Neighbours.none(len(queries), len(self._axes.sets))
        for number, distances in enumerate(found.distances.T):
            search = self._searches.opened(number, channel).search
            if (change := self._changes.get((number, channel))) is None:
                distances[:] = search.nearest(queries).distances[:, 0]
                continue
            distances[:] = before[:, change.column]
            if change.lost:
                orphans = change.lost.nearest(queries).distances[:, 0] <= distances
                distances[orphans] = search.nearest(queries[orphans]).distances[:, 0]
            if change.gained:
                np.minimum(distances, change.gained.nearest(queries).distances[:, 0], out=distances)
        return found

    def _still_valid(self, earlier: Earlier) -> dict[int, Measurement]:
        """The earlier measurements, less those of photos whose group has been joined to another or split."""
        before, after = group_numbers(earlier.index.photos), self._searches.groups
        pairs = {row: (before[old], after[row]) for row, old in earlier.rows.items()}
        from_group, to_group = (Counter(pair[side] for pair in set(pairs.values())) for side in (0, 1))
        return {
            row: earlier.measurements[earlier.rows[row]]
            for row, (old, new) in pairs.items()
            if from_group[old] == to_group[new] == 1
        }

    def _changes_since(self, earlier: Earlier) -> dict[tuple[int, int], _Change]:
        """By the numbers of set and channel. A set that is new, or is quicker to search whole, has none."""
        axes, searches = self._axes, self._searches
        new_rows = np.full(len(earlier.index.photos), -1)
        new_rows[list(earlier.rows.values())] = list(earlier.rows)
        old_sizes = photo_sizes(earlier.index.photos)
        no_groups = np.full(len(new_rows), searches.groups.max() + 1)  # A lost reference is in no group now.

        def change_of(slot: Slot) -> _Change | None:
            members, number = slot
            channel = axes.channels[number]
            if members not in earlier.sets or axes.by_mean(channel) or axes.is_merged(channel):
                return None
            old, new = earlier.index.sets[earlier.sets[members], number], self._index.sets[slot]
            owners = new_rows[old.references.photo]
            gained = new.references[~np.isin(new.references.photo, owners)]
            lost = old.references[~np.isin(owners, new.references.photo)]
            changed = (
                gained.embedded(axes, channel, searches.sizes, searches.groups),
                lost.embedded(axes, channel, old_sizes, no_groups),
            )
            exact = new.backend == "exact"
            if sum(map(len, changed)) > len(new.references.photo) * (1 if exact else _MOST_CHANGE):
                return None
            column = earlier.index.axes.sets.index(earlier.sets[members])
            return _Change(column, *(_search(each, exact) for each in changed))

        slots = list(self._index.sets)
        return {
            (axes.sets.index(members), number): change
            for (members, number), change in zip(
                slots, threaded_map(change_of, slots, self._jobs), strict=True
            )
            if change
        }


def _search(changed: Vectors, exact: bool) -> TunedSearch | None:
    if not len(changed):
        return None
    if exact or len(changed) <= _FEW:
        return TunedSearch(ExactSearch(changed), 0)
    return TunedSearch(IvfSearch(changed, IvfSearch.build(changed, seed=0, jobs=1)), _CELLS_SCANNED)


def _same_points(measurement: Measurement, patches: Sequence[Patches]) -> bool:
    return all(
        np.array_equal(points.xy, part.xy) and np.array_equal(points.scale, part.scale)
        for points, part in zip(measurement.points, patches, strict=True)
    )
