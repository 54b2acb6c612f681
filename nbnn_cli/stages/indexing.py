"""`nbnn index`: the training photos' descriptors become searchable reference sets."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from nbnn_cli.core.axes import OBJECT, SURROUNDINGS, WHOLE_PHOTOS, Axes, ReferenceSet
from nbnn_cli.core.descriptors import DescriptorKind, Patches
from nbnn_cli.core.errors import NbnnError, counted, listed, suggestion
from nbnn_cli.core.outputs import AnyPath, check_outputs
from nbnn_cli.core.photos import BACKGROUND, OK, Photo, class_names, group_numbers
from nbnn_cli.core.running import log, progress, single_threaded_blas, thread_count, threaded_map
from nbnn_cli.core.settings import WHOLE, IndexSettings, Shard, require, require_choice
from nbnn_cli.search.backends import AUTO, BACKENDS
from nbnn_cli.search.embedding import channels_of, embedded_photos, in_region, photo_sizes
from nbnn_cli.search.reference_sets import BuiltSearch, References, build_search
from nbnn_cli.search.vectors import Vectors
from nbnn_cli.stages.splitting import chosen_part, known_class, require_classes
from nbnn_cli.storage.axes import put_axes
from nbnn_cli.storage.container import Header, Reader, settings_of, writing
from nbnn_cli.storage.features import Features
from nbnn_cli.storage.index import Slot, put_slot
from nbnn_cli.storage.photos import append_photos

# The queries on which approximate searches are tuned: enough to know a recall to about a point.
_SAMPLE_QUERIES = 1000
_SAMPLE_PHOTOS = 100


def index(
    features: AnyPath,
    output: AnyPath,
    settings: IndexSettings = IndexSettings(),
    *,
    split: AnyPath | None = None,
    part: str | None = None,
    shard: Shard = WHOLE,
    jobs: int | None = None,
) -> Path:
    """Index a part of a split, by default "train", or every labelled photo. Shards divide the classes."""
    require_choice("backend", settings.backend, [AUTO, *BACKENDS])
    require(
        not settings.local or shard == WHOLE, "--local cannot go with --shard: all classes share one set."
    )
    check_outputs([output], [features, split])
    with Reader(Path(features), "features") as reader:
        reader.require_whole()
        source = Features(reader)
        chosen, inputs = chosen_part(source.photos, split, part or ("train" if split else None))
        origin = f"{split} (part {part or 'train'})" if split else features
        training = _usable(chosen)
        axes = _axes([photo for _, photo in training], _kinds(source, settings), settings, origin)
        training = _annotated(training, axes, features)
        require_sizes([photo for _, photo in training], axes, features)
        builder = _Builder(source, training, axes, settings)
        slots = _slots(axes, shard)
        threads = thread_count(jobs)
        inner = max(1, threads // max(1, len(slots)))

        header = Header(
            "index", settings_of(settings), inputs | {"features": reader.digest}, reader.header.folder, shard
        )
        with (
            single_threaded_blas(),
            writing(Path(output), header) as writer,
            progress("Indexing", len(slots), "set") as bar,
        ):
            put_axes(writer, axes)
            append_photos(writer, builder.photos)
            for slot, built in zip(
                slots, threaded_map(lambda slot: builder.build(slot, inner), slots, threads), strict=True
            ):
                put_slot(writer, slot, *built)
                bar.update()
    return Path(output)


def require_sizes(photos: Sequence[Photo], axes: Axes, source: object) -> None:
    """Imported descriptors may come without their photos, and then without the photos' sizes."""
    unsized = [photo.path for photo in photos if photo.status == OK and not photo.width]
    if unsized and (axes.position or axes.objects or any(channel.is_region for channel in axes.channels)):
        raise NbnnError(
            f"{source} lacks the size of {listed(unsized, 3)}, which --regions, --position and --object "
            "need. Import descriptors that have positions, with --photos."
        )


def _usable(chosen: Sequence[tuple[int, Photo]]) -> list[tuple[int, Photo]]:
    usable = [(row, photo) for row, photo in chosen if photo.label and photo.status == OK]
    if usable and len(usable) < len(chosen):
        log.warning(
            f"Left out {counted(len(chosen) - len(usable), 'photo')} with no label or no descriptors."
        )
        if lost := sorted({photo.label for _, photo in chosen} - {photo.label for _, photo in usable} - {""}):
            log.warning(f"No usable photo is left of {listed(lost)}, which will never be predicted.")
    return usable


def _kinds(source: Features, settings: IndexSettings) -> tuple[DescriptorKind, ...]:
    names = [kind.name for kind in source.kinds]
    for name in settings.descriptors:
        if name not in names:
            raise NbnnError(f"{source.reader.path} has no {name!r} descriptors. {suggestion(name, names)}")
    return tuple(kind for kind in source.kinds if kind.name in (settings.descriptors or names))


def _axes(
    photos: Sequence[Photo], kinds: tuple[DescriptorKind, ...], settings: IndexSettings, origin: object
) -> Axes:
    classes = class_names(photos)
    objects = {known_class("--object", name, classes, origin) for name in settings.objects}
    require_classes(classes, origin)
    sets = [ReferenceSet(name) for name in classes]
    if objects:
        require(not all(kind.whole_image for kind in kinds), "--object needs a descriptor of patches.")
        sets = [ReferenceSet(name, part) for name in objects for part in (OBJECT, SURROUNDINGS)]
        sets += [ReferenceSet(BACKGROUND)] if set(classes) - objects else []
    return Axes(
        tuple(sorted(sets)), channels_of(kinds, settings.grids), kinds, settings.position, settings.local
    )


def _annotated(training: list[tuple[int, Photo]], axes: Axes, features: AnyPath) -> list[tuple[int, Photo]]:
    """The training photos under their classes, less those of an object class that have no annotation."""
    kept = [(row, photo) for row, photo in training if photo.boxes or photo.label not in axes.objects]
    for name in sorted(set(axes.objects) - {photo.label for _, photo in kept}):
        raise NbnnError(
            f"No training photo of {name!r} in {features} has an annotation. Extract with --annotations."
        )
    if bare := [photo.path for _, photo in training if not photo.boxes and photo.label in axes.objects]:
        log.warning(f"Left out {counted(len(bare), 'object photo')} with no annotation: {listed(bare, 3)}.")
    return [(row, replace(photo, label=axes.class_of(photo.label))) for row, photo in kept]


def _slots(axes: Axes, shard: Shard) -> list[Slot]:
    classes = {axes.classes[number] for number in shard.of(len(axes.classes))}
    sets = [0] if axes.local else [number for number, each in enumerate(axes.sets) if each.label in classes]
    return [(number, channel) for number in sets for channel in range(len(axes.channels))]


class _Builder:
    def __init__(
        self, source: Features, training: Sequence[tuple[int, Photo]], axes: Axes, settings: IndexSettings
    ) -> None:
        self._source, self._axes, self._settings = source, axes, settings
        self._rows = [row for row, _ in training]
        self.photos = [photo for _, photo in training]
        self._sizes, self._groups = photo_sizes(self.photos), group_numbers(self.photos)
        self._samples = [self._sample(channel) for channel in range(len(axes.channels))]

    def build(self, slot: Slot, jobs: int) -> tuple[References, BuiltSearch]:
        (label, part), channel = self._axes.sets[slot[0]], self._axes.channels[slot[1]]
        kind = self._axes.kind_of(channel)
        members = [
            number for number, photo in enumerate(self.photos) if self._axes.local or photo.label == label
        ]
        parts = [self._patches(number, slot[1]) for number in members]
        # A descriptor of the whole photo shows both the object and its surroundings.
        if part != WHOLE_PHOTOS and not kind.whole_image:
            parts = [patches[patches.on_object == (part == OBJECT)] for patches in parts]
        references = References.of(kind, members, parts)
        del parts
        vectors = references.embedded(self._axes, channel, self._sizes, self._groups)
        k = self._axes.local + 1
        return references, build_search(vectors, self._samples[slot[1]], kind.dtype, k, self._settings, jobs)

    def _patches(self, number: int, channel_number: int) -> Patches:
        channel = self._axes.channels[channel_number]
        return in_region(
            self._source.patches(self._rows[number], channel.descriptor), self.photos[number], channel
        )

    def _sample(self, channel: int) -> Vectors:
        """Queries like those to come: from photos of all classes, each kept from its own group."""
        random = np.random.default_rng(self._settings.seed)
        numbers = np.sort(random.permutation(len(self.photos))[:_SAMPLE_PHOTOS])
        each = math.ceil(_SAMPLE_QUERIES / len(numbers))
        parts = [
            patches[random.permutation(len(patches))[:each]]
            for patches in (self._patches(number, channel) for number in numbers)
        ]
        photos = [self.photos[number] for number in numbers]
        return embedded_photos(self._axes, self._axes.channels[channel], parts, photos, self._groups[numbers])
