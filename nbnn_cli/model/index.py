"""The index: labelled photos, and their patches as searchable reference sets."""

from collections.abc import Callable, Container, Generator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import OBJECT, SURROUNDINGS, Axes, ReferenceSet
from nbnn_cli.core.descriptors import Channel, DescriptorKind, Patches
from nbnn_cli.core.errors import NbnnError, counted, listed
from nbnn_cli.core.limits import MAX_CHANNELS
from nbnn_cli.core.photos import BACKGROUND, OK, Photo, class_names
from nbnn_cli.core.settings import IndexSettings, require, require_choice
from nbnn_cli.heads.examples import require_windows
from nbnn_cli.model.classes import known_class, require_classes
from nbnn_cli.model.copies import Sketcher, group_copies
from nbnn_cli.model.object_classes import annotated_classes
from nbnn_cli.runtime.progress import log, progress
from nbnn_cli.runtime.threads import thread_count, threaded_map
from nbnn_cli.search.backends import AUTO, BACKENDS
from nbnn_cli.search.embedding import channels_of
from nbnn_cli.search.index_builder import IndexBuilder, PatchesOf
from nbnn_cli.search.reference_sets import BuiltSet, SetSummary

Slot = tuple[ReferenceSet, int]
"""A reference set, which is known by its class's name, and the number of a channel."""

_PARTS = OBJECT, SURROUNDINGS


@dataclass(frozen=True)
class Index:
    name: str
    """Its name in messages."""
    axes: Axes
    settings: IndexSettings
    photos: Sequence[Photo]
    """Sorted by path. A detector holds the photos of other classes under the label "background"."""
    sets: Mapping[Slot, BuiltSet]
    """May read each set on demand, so that an index can be larger than memory."""
    summaries: Mapping[Slot, SetSummary]

    def slot(self, number: int, channel: int) -> Slot:
        """Where the references of a set are kept: under Local NBNN, all are with the first set."""
        return self.axes.sets[0 if self.axes.is_merged(self.axes.channels[channel]) else number], channel

    def thinning(self) -> NDArray[np.float64]:
        """Each set's γ, of shape (sets, channels)."""
        exponents = np.zeros((len(self.axes.sets), len(self.axes.channels)))
        for number, members in enumerate(self.axes.sets):
            for channel in range(len(self.axes.channels)):
                if summary := self.summaries.get((members, channel)):
                    exponents[number, channel] = summary.thinning
        return exponents

    def patches(self, row: int, channel: int) -> Patches:
        """An indexed photo's patches, put together again from the references."""
        label, kind = self.photos[row].label, self.axes.kind_of(self.axes.channels[channel])
        if label not in self.axes.objects or not self.photos[row].objects:
            return self._patches_in(self.slot(self.axes.set_number(label), channel), row)
        on, around = (self._patches_in((ReferenceSet(label, part), channel), row) for part in _PARTS)
        both = on if kind.whole_image else Patches.joined([on, around])
        return both[np.lexsort((*both.xy.T, both.scale))]  # The order of a dense grid.

    def _patches_in(self, slot: Slot, row: int) -> Patches:
        references = self.sets[slot].references
        own = slice(*np.searchsorted(references.photo, [row, row + 1]))
        on_object = np.full(own.stop - own.start, slot[0].part == OBJECT)
        return Patches(references.vectors[own], references.xy[own], references.scale[own], on_object)

    def require_kinds(self, kinds: Sequence[DescriptorKind], source: object, advice: str) -> None:
        """Refuse descriptors that were not made like the references."""
        by_name = {kind.name: kind for kind in kinds}
        for kind in self.axes.kinds:
            other = by_name.get(kind.name)
            difference = (
                kind.difference(other) if other else (f"{kind.name} descriptors", f"only {listed(by_name)}")
            )
            if difference:
                raise NbnnError(
                    f"{source} does not fit {self.name}: it has {difference[1]}, and {self.name} has "
                    f"{difference[0]}. {advice}"
                )


@dataclass(frozen=True)
class IndexPlan:
    """An index whose photos and axes are fixed, and whose reference sets are still to be built."""

    axes: Axes
    settings: IndexSettings
    rows: Sequence[int]
    """The position of each of its photos among those that were offered."""
    photos: Sequence[Photo]
    patches_of: PatchesOf

    def built_sets(
        self, slots: Sequence[Slot], jobs: int | None, earlier: Mapping[Slot, BuiltSet] | None = None
    ) -> Generator[tuple[Slot, BuiltSet], None, None]:
        """Build some sets, a few at a time. `earlier` has those that existed before an update."""
        builder, known = IndexBuilder(self.photos, self.patches_of, self.axes, self.settings), earlier or {}
        threads_per_slot = max(1, thread_count(jobs) // max(1, len(slots)))
        with progress("Indexing", len(slots), "set") as bar:
            for built in threaded_map(
                lambda slot: (slot, builder.build(*slot, threads_per_slot, known.get(slot))), slots, jobs
            ):
                yield built
                bar.update()

    def index(self, name: str, jobs: int | None, earlier: Mapping[Slot, BuiltSet] | None = None) -> Index:
        """The whole index, in memory."""
        sets = dict(self.built_sets(slots_of(self.axes), jobs, earlier))
        summaries = {slot: each.summary for slot, each in sets.items()}
        return Index(name, self.axes, self.settings, self.photos, sets, summaries)

    def patches(self, row: int) -> list[Patches]:
        """One photo's patches in each channel."""
        return [self.patches_of(row, number) for number in range(len(self.axes.channels))]


def plan_index(
    photos: Sequence[Photo],
    patches: Callable[[int, Channel], Patches],
    kinds: Sequence[DescriptorKind],
    settings: IndexSettings,
    source: object,
    held: Container[int] = (),
    sketched: Sketcher = list,
) -> IndexPlan:
    """Choose the photos that an index can take, fix its axes, and group its near copies.

    `patches` gives those of a row in a channel. The rows `held` were grouped before, by a model being
    updated, and `sketched` finds their sketches.
    """
    require_choice("backend", settings.backend, [AUTO, *BACKENDS])
    usable = _usable(photos)
    classes = class_names(usable.values())
    if lost := sorted(set(class_names(photos)) - set(classes)):
        require_classes(classes, source, f"The photos of {listed(lost)} are unreadable, blank or tiny.")
    elif not classes:  # A single class is allowed, unless the others were lost.
        require_classes(classes, source)
    require_few_channels(sum(not kind.whole_image for kind in kinds), settings)
    axes = _axes(list(usable.values()), tuple(kinds), settings, source)
    require(
        axes.one_class or not kinds[0].has_turns,
        f"--turns is for models of one class, and {source} has {listed(axes.classes)}. Train without it.",
    )
    taken = usable if axes.token_channel is not None else _annotated(usable, axes, source)
    rows, photos = list(taken), [replace(each, label=axes.class_of(each.label)) for each in taken.values()]
    require_sizes(photos, axes, source)

    def patches_of(row: int, number: int) -> Patches:
        return patches(rows[row], axes.channels[number])

    def of_kind(row: int, name: str) -> Patches:
        return Patches.joined([patches(rows[row], each) for each in axes.channels if each.descriptor == name])

    if settings.group_copies:
        new = [position for position, row in enumerate(rows) if row not in held]
        photos = group_copies(photos, axes.kinds, of_kind, new, sketched)
    return IndexPlan(axes, settings, rows, photos, patches_of)


def require_few_channels(patch_kinds: int, settings: IndexSettings) -> None:
    channels = patch_kinds * sum(columns * rows for columns, rows in settings.grids)
    require(
        channels <= MAX_CHANNELS,
        f"--regions {settings.regions} would make {channels:,} channels, and the limit is {MAX_CHANNELS}. "
        "Use coarser grids, or --position.",
    )


def slots_of(axes: Axes) -> list[Slot]:
    return [
        (members, number)
        for members in axes.sets
        for number, channel in enumerate(axes.channels)
        if members == axes.sets[0] or not axes.is_merged(channel)
    ]


def require_sizes(photos: Sequence[Photo], axes: Axes, source: object) -> None:
    """Refuse --regions and --position if photo sizes are unknown, as they can be after `nbnn import`."""
    unsized = [photo.path for photo in photos if photo.status == OK and not photo.width]
    if unsized and (axes.position or any(channel.is_region for channel in axes.channels)):
        raise NbnnError(
            f"{source} lacks the size of {listed(unsized, 3)}, which --regions and --position need. "
            "Import only descriptors that have positions, with --photos."
        )


def _usable(photos: Sequence[Photo]) -> dict[int, Photo]:
    usable = {row: photo for row, photo in enumerate(photos) if photo.label and photo.status == OK}
    if usable and len(usable) < len(photos):
        log.warning(
            f"Left out {counted(len(photos) - len(usable), 'photo')} with no label or no descriptors."
        )
        if lost := sorted(set(class_names(photos)) - set(class_names(usable.values()))):
            log.warning(f"No usable photo is left of {listed(lost)}, which will never be predicted.")
    return usable


def _axes(
    photos: Sequence[Photo], kinds: tuple[DescriptorKind, ...], settings: IndexSettings, source: object
) -> Axes:
    classes = class_names(photos)
    shown = sorted({*classes, *annotated_classes(photos)})  # An annotated class may be no photo's label.
    objects = {known_class("--object", name, shown, source) for name in settings.objects}
    sets = [ReferenceSet(name) for name in classes]
    if objects:
        require(not all(kind.whole_image for kind in kinds), "--object needs a descriptor of patches.")
        sets = [ReferenceSet(name, part) for name in objects for part in _PARTS]
        sets += [ReferenceSet(BACKGROUND)] if set(classes) - objects or len(objects) == 1 else []
    channels = channels_of(kinds, settings.grids)
    options = settings.position, settings.local, settings.class_means, settings.peaks
    drawn = (each for photo in photos for each in photo.objects if each.label in objects)
    numbers = {each.label: each.class_number for each in drawn if each.class_number >= 0}
    axes = Axes(tuple(sorted(sets)), channels, kinds, *options, class_numbers=numbers)
    if axes.token_channel is None:
        return axes
    bare = {ReferenceSet(photo.label) for photo in photos if photo.label in objects and not photo.objects}
    return replace(axes, sets=tuple(sorted([*sets, *bare])))


def _annotated(photos: dict[int, Photo], axes: Axes, source: object) -> dict[int, Photo]:
    """The photos, except those of an object class that have no annotation."""
    require_windows(list(photos.values()), axes.objects, source)
    kept = {row: photo for row, photo in photos.items() if photo.boxes or photo.label not in axes.objects}
    if bare := [photo.path for row, photo in photos.items() if row not in kept]:
        log.warning(f"Left out {counted(len(bare), 'object photo')} with no annotation: {listed(bare, 3)}.")
    return kept
