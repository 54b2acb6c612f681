"""`nbnn index`: the training photos' descriptors become searchable reference sets."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nbnn_cli.core.axes import OBJECT, SURROUNDINGS, Axes, ReferenceSet
from nbnn_cli.core.descriptors import DescriptorKind
from nbnn_cli.core.errors import NbnnError, counted, listed, suggestion
from nbnn_cli.core.photos import BACKGROUND, OK, Photo, class_names
from nbnn_cli.core.settings import WHOLE, IndexSettings, Shard, require, require_choice
from nbnn_cli.inputs.splits import chosen_part
from nbnn_cli.model.classes import known_class, require_classes
from nbnn_cli.runtime.outputs import AnyPath, check_outputs
from nbnn_cli.runtime.progress import log, progress
from nbnn_cli.runtime.threads import single_threaded_blas, thread_count, threaded_map
from nbnn_cli.search.backends import AUTO, BACKENDS
from nbnn_cli.search.embedding import channels_of
from nbnn_cli.search.index_builder import IndexBuilder
from nbnn_cli.storage.axes import put_axes
from nbnn_cli.storage.container import Header, Reader, settings_of, writing
from nbnn_cli.storage.features import FeaturesFile
from nbnn_cli.storage.index import Slot, put_slot
from nbnn_cli.storage.photos import append_photos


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
        source = FeaturesFile(reader)
        chosen, inputs = chosen_part(source.photos, split, part or ("train" if split else None))
        origin = f"{split} (part {part or 'train'})" if split else features
        training = _usable(chosen)
        axes = _axes([photo for _, photo in training], _kinds(source, settings), settings, origin)
        training = _annotated(training, axes, features)
        photos = [photo for _, photo in training]
        require_sizes(photos, axes, features)
        builder = IndexBuilder(
            photos, lambda row, kind: source.patches(training[row][0], kind), axes, settings
        )
        slots = _slots(axes, shard)
        threads_per_slot = max(1, thread_count(jobs) // max(1, len(slots)))
        built = threaded_map(lambda slot: builder.build(*slot, threads_per_slot), slots, jobs)

        header = Header(
            "index", settings_of(settings), inputs | {"features": reader.digest}, reader.header.folder, shard
        )
        with (
            single_threaded_blas(),
            writing(Path(output), header) as writer,
            progress("Indexing", len(slots), "set") as bar,
            contextlib.closing(built),
        ):
            put_axes(writer, axes)
            append_photos(writer, photos)
            for slot, (references, search) in zip(slots, built, strict=True):
                put_slot(writer, slot, references, search)
                bar.update()
    return Path(output)


def require_sizes(photos: Sequence[Photo], axes: Axes, source: object) -> None:
    """Imported descriptors may come without their photos, and then without the photos' sizes."""
    unsized = [photo.path for photo in photos if photo.status == OK and not photo.width]
    if unsized and (axes.position or any(channel.is_region for channel in axes.channels)):
        raise NbnnError(
            f"{source} lacks the size of {listed(unsized, 3)}, which --regions and --position need. "
            "Import only descriptors that have positions, with --photos."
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


def _kinds(source: FeaturesFile, settings: IndexSettings) -> tuple[DescriptorKind, ...]:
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
    channels = channels_of(kinds, settings.grids)
    return Axes(tuple(sorted(sets)), channels, kinds, settings.position, settings.local, settings.class_means)


def _annotated(training: list[tuple[int, Photo]], axes: Axes, features: AnyPath) -> list[tuple[int, Photo]]:
    """The training photos under their classes, less those of an object class that have no annotation."""
    kept = [(row, photo) for row, photo in training if photo.boxes or photo.label not in axes.objects]
    if lacking := sorted(set(axes.objects) - {photo.label for _, photo in kept}):
        raise NbnnError(
            f"No training photo of {listed(lacking)} in {features} has an annotated object. Extract with "
            "--annotations, and if its masks count as empty, set --mask-object."
        )
    if bare := [photo.path for _, photo in training if not photo.boxes and photo.label in axes.objects]:
        log.warning(f"Left out {counted(len(bare), 'object photo')} with no annotation: {listed(bare, 3)}.")
    return [(row, replace(photo, label=axes.class_of(photo.label))) for row, photo in kept]


def _slots(axes: Axes, shard: Shard) -> list[Slot]:
    classes = {axes.classes[number] for number in shard.of(len(axes.classes))}
    return [
        (set_number, number)
        for set_number, each in enumerate(axes.sets)
        for number, channel in enumerate(axes.channels)
        if each.label in classes and (set_number == 0 or not axes.is_merged(channel))
    ]
