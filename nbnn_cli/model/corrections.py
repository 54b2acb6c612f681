"""Correcting a model's leave-one-out distances after an update, by searching only what changed.

A patch's distance to a set is a minimum over the set's references. So when a set gains references, the patch
is compared with those alone. When it loses some, the patch is searched again only if one of them was as near
as its nearest. Under exact search, the result is that of searching everything again.
"""

import functools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nbnn_cli.core.axes import ReferenceSet
from nbnn_cli.core.descriptors import Patches
from nbnn_cli.core.distances import Measurement
from nbnn_cli.core.photos import group_numbers
from nbnn_cli.model.index import Index, Slot
from nbnn_cli.model.searches import Searches
from nbnn_cli.runtime.threads import threaded_map
from nbnn_cli.search.embedding import photo_sizes
from nbnn_cli.search.exact import ExactSearch
from nbnn_cli.search.image_to_class import TunedSearch, measure
from nbnn_cli.search.ivf import IvfSearch
from nbnn_cli.search.reference_sets import BuiltSet
from nbnn_cli.search.vectors import Neighbours, Vectors

_MOST_CHANGE = 0.25
"""Once this share of a set's references has changed, repeating an approximate search is just as quick."""
_FEW = 256
"""More changed references than this get inverted lists of their own, if their set's search is approximate."""
_CELLS_SCANNED = 4
"""How many of those lists are scanned. Few will do, since few patches get a new nearest reference."""


@dataclass(frozen=True)
class Earlier:
    """A model before an update, and how its photos and sets correspond to those after it."""

    index: Index
    measurements: Sequence[Measurement]
    """Empty if the model has no distances per patch, or if none of them still holds."""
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


class Corrections:
    def __init__(self, searches: Searches, earlier: Earlier, jobs: int | None) -> None:
        """`searches` are those of the index after the update."""
        self._searches, self._jobs = searches, jobs
        self._index, self._axes = searches.index, searches.index.axes
        self._known, self._changes = self._still_valid(earlier), self._changes_since(earlier)

    def measure(self, patches: Mapping[int, Sequence[Patches]], keep_points: bool) -> dict[int, Measurement]:
        """The new measurements of those rows of `patches` whose earlier ones can be corrected."""
        rows = [
            row for row, own in patches.items() if row in self._known and _same_points(self._known[row], own)
        ]
        batch = (
            [self._index.photos[row] for row in rows],
            [patches[row] for row in rows],
            self._searches.groups[rows],
        )
        found = (
            measure(self._axes, functools.partial(self._corrected, rows), *batch, keep_points) if rows else []
        )
        return dict(zip(rows, found, strict=True))

    def _corrected(self, rows: Sequence[int], queries: Vectors, channel: int) -> Neighbours:
        """The queries' distances to each set, corrected from the earlier ones. Matches are not recorded."""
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
        """The earlier measurements, except those of photos whose group has been merged or split."""
        before, after = group_numbers(earlier.index.photos), self._searches.groups
        pairs = {row: (before[old], after[row]) for row, old in earlier.rows.items()}
        from_group, to_group = (Counter(pair[side] for pair in set(pairs.values())) for side in (0, 1))
        return {
            row: earlier.measurements[earlier.rows[row]]
            for row, (old, new) in pairs.items()
            if from_group[old] == to_group[new] == 1
        }

    def _changes_since(self, earlier: Earlier) -> dict[tuple[int, int], _Change]:
        """The changes by (set, channel). Sets that are new, or quicker to search in full, are omitted."""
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
