"""The two kinds of input to `predict`: photos, which it describes, or a features file."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from nbnn_cli.core.descriptors import Described
from nbnn_cli.core.photos import Album, Photo
from nbnn_cli.core.settings import PhotoSettings
from nbnn_cli.inputs.albums import find_photos
from nbnn_cli.inputs.annotations.detectors import for_scoring
from nbnn_cli.inputs.cache import content_keys, open_cache
from nbnn_cli.inputs.descriptions import describe_files, listing_digest
from nbnn_cli.inputs.labels import as_classes
from nbnn_cli.inputs.scale import rescaled
from nbnn_cli.model.object_classes import for_objects
from nbnn_cli.model.trained import TrainedModel
from nbnn_cli.reports.sorted_folder import without_sorted_copies
from nbnn_cli.runtime.digests import digest_of
from nbnn_cli.runtime.outputs import AnyPath
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.features import FeaturesFile


class PredictionSource(NamedTuple):
    album: Album
    annotation_files: list[Path]
    inputs: dict[str, str]
    """Digests for the header of the predictions."""
    describe: Callable[[Sequence[Photo]], list[tuple[Photo, Described]]]
    keys: Callable[[Album, range], dict[int, str]] | None = None
    """Gives a digest per photo, by which interrupted work is recognised. A features file needs none."""


@contextlib.contextmanager
def from_photos(
    model: TrainedModel,
    sources: Sequence[Path],
    annotations: Sequence[Path],
    starts: Sequence[Path],
    settings: PhotoSettings,
    *,
    sort: Path | None,
    deep_model: str | None,
    cache: AnyPath | None,
    jobs: int | None,
) -> Iterator[PredictionSource]:
    if annotations and not settings.mask_classes:
        settings = replace(settings, mask_classes=model.mask_classes())
    album = find_photos(sources, settings, annotations, starts)
    if sort is not None:
        album = without_sorted_copies(album, sort, model.axes.classes)
    album = Album(album.folder, as_classes(album.photos, model.axes.classes))
    album, annotation_files, inputs = for_scoring(
        album, annotations, settings, model.axes.objects, jobs, model.index.photos
    )
    extractor = model.extractor(deep_model)
    if settings.object_size and (
        model.axes.token_channel is not None or model.axes.one_class or not annotations
    ):
        extractor = rescaled(extractor, model, settings.object_size)
    kept = open_cache(cache, extractor)

    def describe(photos: Sequence[Photo]) -> list[tuple[Photo, Described]]:
        return describe_files(photos, album.folder, extractor, settings.strict, sketches=False, cache=kept)

    def keys(chosen: Album, rows: range) -> dict[int, str]:
        return {
            row: digest_of([content, listing_digest(Album(chosen.folder, [chosen.photos[row]]))])
            for row, content in content_keys(chosen, rows, kept, jobs).items()
        }

    inputs |= {"photos": listing_digest(album)}
    yield PredictionSource(album, annotation_files, inputs, describe, keys)


@contextlib.contextmanager
def from_features(model: TrainedModel, path: Path) -> Iterator[PredictionSource]:
    """The photos keep the labels and the annotations that they were extracted with."""
    with Reader(path, "features") as reader:
        reader.require_whole()
        source = FeaturesFile(reader)
        source.require_fit(model.index, source.photos)
        photos = for_objects(source.photos, model.axes.objects) if model.axes.objects else source.photos
        rows = {photo.file or photo.path: row for row, photo in enumerate(photos)}

        def describe(some: Sequence[Photo]) -> list[tuple[Photo, Described]]:
            return [
                (photo, source.of_photo(rows[photo.file or photo.path], model.axes.kinds)) for photo in some
            ]

        album = Album(Path(reader.header.folder), photos)
        yield PredictionSource(album, [], {"features": reader.digest}, describe)
