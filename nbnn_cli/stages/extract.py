"""`nbnn extract`: photos become descriptors."""

import contextlib
import functools
import warnings
from collections.abc import Generator, Sequence
from dataclasses import replace
from pathlib import Path

from nbnn_cli.core.descriptors import Described, Patches
from nbnn_cli.core.errors import NbnnError, none_readable
from nbnn_cli.core.photos import UNREADABLE, Album, Photo
from nbnn_cli.core.presets import Preset
from nbnn_cli.core.settings import WHOLE, ExtractSettings, PhotoSettings, Shard, require
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.inputs.annotations.collection import annotated_album
from nbnn_cli.inputs.cache import content_keys, facts_of, open_cache, recipe_digest
from nbnn_cli.inputs.descriptions import (
    PHOTOS_PER_BATCH,
    describe_files,
    listing_digest,
    report_annotations,
    report_statuses,
    with_levels,
)
from nbnn_cli.inputs.image_files import UnreadablePhoto
from nbnn_cli.inputs.pictures import read_picture
from nbnn_cli.inputs.private_paths import FAR_APART, are_far_apart
from nbnn_cli.inputs.scale import at_scale
from nbnn_cli.inputs.training_task import training_task
from nbnn_cli.model.object_classes import marked
from nbnn_cli.model.preset_choice import resolved_preset
from nbnn_cli.runtime.outputs import AnyPath, as_paths, check_outputs
from nbnn_cli.runtime.progress import log
from nbnn_cli.runtime.threads import fair_slices, threaded_map
from nbnn_cli.storage.chunks import Job, chunk_folder, remove_chunks, run_job
from nbnn_cli.storage.container import Header, Reader, Writer, settings_of, stored_kind
from nbnn_cli.storage.earlier import ReadRows, Reuse, stored_keys
from nbnn_cli.storage.features import FeaturesFile, append_features, put_kinds, read_kinds
from nbnn_cli.storage.network import read_network
from nbnn_cli.storage.photos import each_photo, with_sketches


def extract(
    photos: AnyPath | Sequence[AnyPath],
    output: AnyPath,
    settings: ExtractSettings = ExtractSettings(),
    photo_settings: PhotoSettings = PhotoSettings(),
    *,
    preset: str | Preset | None = None,
    like: AnyPath | None = None,
    augment: bool = False,
    annotations: AnyPath | Sequence[AnyPath] | None = None,
    photo_folders: AnyPath | Sequence[AnyPath] = (),
    shard: Shard = WHOLE,
    cache: AnyPath | None = None,
    jobs: int | None = None,
) -> Path:
    """Turn photos into descriptors, as `nbnn extract` does.

    If `output` is from an earlier call, only new and changed photos are described. If there are none, and
    nothing else has changed, the file is left untouched.

    Args:
        photos: Folders with a subfolder per class, single photos, or CSV lists with the column `path`.
        output: The features file to write.
        settings: Which descriptors to make, and how.
        photo_settings: Which photos to take, and how they are labelled and grouped.
        preset: A preset as `train` takes it, whose descriptors to make for these photos. It replaces
            `settings`. The file remembers it for `index` and `train`.
        like: A features, index or model file whose descriptors to make again. It replaces `settings`.
        augment: Whether to store the cropped, mirrored and turned views that `train` makes of few photos.
            They are used only where a classifier is trained on the photo.
        annotations: Folders or files that say where the objects are.
        photo_folders: Where the paths in CSV lists start. By default, at each list's own folder.
        shard: The part of the photos to do. `merge` joins the parts.
        cache: A folder that keeps descriptors, so that no photo is described twice. By default, NBNN_CACHE.
        jobs: Threads. By default, one per CPU.

    Returns:
        The path of `output`.

    Example:
        >>> extract("photos/", "features.h5", ExtractSettings(step=12))
    """
    if like is not None and settings != ExtractSettings():
        warnings.warn(
            f"`like` replaces `settings`: the descriptors are made as those of {like}.", stacklevel=2
        )
    require(preset is None or like is None, "--like sets all the descriptor options: drop the others.")
    sources, marks = as_paths(photos), as_paths(annotations or ())
    album, annotation_files, inputs = annotated_album(
        sources, marks, photo_settings, as_paths(photo_folders), jobs
    )
    files = (photo.location(album.folder) for photo in album.photos)
    check_outputs([(output, stored_kind("features"))], [*sources, like, *files, *annotation_files])
    stored = settings_of(photo_settings) | ({FAR_APART: True} if are_far_apart(sources, album.folder) else {})
    if like is not None:
        extractor = _extractor_like(Path(like))
    elif preset is None:
        settings = replace(settings, deep_summary=True) if augment else settings
        if photo_settings.object_size and not (settings.deep_patches or settings.patch_width):
            settings = at_scale(settings, album, photo_settings.object_size)
        extractor, stored = with_levels(Extractor(settings), album), stored | settings_of(settings)
    else:
        chosen = Preset.named(preset, for_detection=bool(marks)) if isinstance(preset, str) else preset
        task = training_task(album, chosen, photo_settings, sources, marks)
        (chosen, extractor), album = resolved_preset(task.preset, scaled=task.scaled), task.album
        extractor = with_levels(extractor, album)
        stored |= settings_of(chosen.extract) | task.notes
        stored |= {"preset": chosen.name, "index": settings_of(task.resolved(chosen).index)}
    extractor = extractor.augmented(augment)
    if augment and not extractor.is_augmented:
        log.info("--augment changes nothing here: only classifiers of the preset deep learn from such views.")
    inputs |= {"photos": listing_digest(album), "kinds": recipe_digest(extractor)}
    rows, kept = shard.of(len(album.photos)), open_cache(cache, extractor)

    def batches(some: Sequence[int]) -> Generator[Sequence[tuple[Photo, Described]], None, None]:
        describe = functools.partial(
            describe_files, folder=album.folder, extractor=extractor, strict=photo_settings.strict, cache=kept
        )
        readable = False
        for batch in threaded_map(
            describe, fair_slices([album.photos[row] for row in some], PHOTOS_PER_BATCH, jobs), jobs
        ):
            readable |= any(photo.status != UNREADABLE for photo, _ in batch)
            yield batch
        if not readable and len(some) == len(album.photos):
            raise none_readable(sources)

    def begin(writer: Writer) -> None:
        put_kinds(writer, extractor.kinds)

    def append(writer: Writer, batch: Sequence[tuple[Photo, Described]]) -> None:
        append_features(writer, extractor.kinds, batch)

    header = Header("features", stored, inputs, str(album.folder), shard)
    keys = content_keys(album, rows, kept, jobs)
    finished = [Path(output)] if _recipe_of(Path(output)) == inputs["kinds"] else []
    reuse = Reuse(keys, functools.partial(_row_reader, album), finished)
    job = Job("Extracting", header, rows, batches, begin, append, reuse=reuse)
    if _is_current(Path(output), header, album, keys, extractor):
        log.info(f"{output} is up to date.")
        # The run that wrote it may have been killed before it removed its chunks.
        remove_chunks([chunk_folder(job, Path(output))], Path(output))
    else:
        run_job(job, Path(output))
    with Reader(Path(output)) as reader:
        report_statuses(each_photo(reader))
        if annotation_files:
            _report_annotations(FeaturesFile(reader))
    return Path(output)


def _is_current(path: Path, header: Header, album: Album, keys: dict[int, str], extractor: Extractor) -> bool:
    """Whether the file is the one that a fresh run would write."""
    with contextlib.suppress(NbnnError), Reader(path, "features") as reader:
        if reader.header != header or stored_keys(reader) != list(keys.values()):
            return False
        reader.verify()
        for photo, number in zip(each_photo(reader), keys, strict=True):
            if photo.file != album.photos[number].file:
                return False
            if photo.status == UNREADABLE:  # The cause may be temporary, such as a lack of memory.
                with contextlib.suppress(UnreadablePhoto):
                    read_picture(photo.location(album.folder), extractor.max_side, extractor.decoder)
                    return False
        return True
    return False


def _recipe_of(path: Path) -> str | None:
    with contextlib.suppress(NbnnError), Reader(path, "features") as reader:
        return reader.header.inputs.get("kinds")
    return None


def _row_reader(album: Album, reader: Reader) -> ReadRows[tuple[Photo, Described]]:
    """Reads earlier descriptors, and gives them the names, labels and annotations that the album has now."""
    source = FeaturesFile(reader)
    photos = with_sketches(reader, source.photos)

    def as_listed(number: int, earlier: Photo, described: Described) -> tuple[Photo, Described]:
        photo = replace(album.photos[number], sketch=earlier.sketch, **facts_of(earlier))
        unmarked = {kind: Patches.at(each.vectors, each.xy, each.scale) for kind, each in described.items()}
        return photo, {kind: marked(photo, patches) for kind, patches in unmarked.items()}

    return lambda rows, numbers: list(map(as_listed, numbers, photos[rows], source.described(rows)))


def _extractor_like(path: Path) -> Extractor:
    with Reader(path, "index", "features", "model", "distances", "weights") as reader:
        return Extractor.like(read_kinds(reader), path, held=read_network(reader))


def _report_annotations(features: FeaturesFile) -> None:
    for kind in [kind for kind in features.kinds if not kind.whole_image][:1]:
        rows = [row for row, photo in enumerate(features.photos) if photo.boxes]
        report_annotations(((features.photos[row], features.patches(row, kind.name)) for row in rows), kind)
