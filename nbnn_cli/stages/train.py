"""`nbnn train`: every stage from photos to weights, and one file that holds the result."""

import contextlib
import io
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from nbnn_cli.core.errors import NbnnError, listed
from nbnn_cli.core.photos import BACKGROUND, Photo, class_names
from nbnn_cli.core.presets import DEFAULT_PRESET, Preset
from nbnn_cli.core.settings import LearnSettings, PhotoSettings, require
from nbnn_cli.features.canvas import shrunk
from nbnn_cli.inputs.albums import find_photos
from nbnn_cli.inputs.pictures import read_picture
from nbnn_cli.learning.priors import class_priors
from nbnn_cli.model.classes import known_class, require_classes
from nbnn_cli.runtime.outputs import AnyPath, as_paths, check_outputs, scratch
from nbnn_cli.runtime.threads import threaded_map
from nbnn_cli.stages.distances import distances
from nbnn_cli.stages.duplicates import find_duplicates
from nbnn_cli.stages.extract import extract
from nbnn_cli.stages.index import index
from nbnn_cli.stages.learn import learn
from nbnn_cli.storage.container import Header, Reader, settings_of, writing
from nbnn_cli.storage.distances import DistancesFile
from nbnn_cli.storage.features import FeaturesFile
from nbnn_cli.storage.index import IndexFile
from nbnn_cli.storage.thumbnails import put_thumbnails
from nbnn_cli.storage.weights import learned_digests, put_training, training_record

_THUMBNAIL_SIDE = 320
_THUMBNAIL_QUALITY = 80


def train(
    photos: AnyPath | Sequence[AnyPath],
    output: AnyPath,
    preset: str | Preset = DEFAULT_PRESET,
    photo_settings: PhotoSettings = PhotoSettings(),
    learn_settings: LearnSettings = LearnSettings(),
    *,
    annotations: AnyPath | None = None,
    thumbnails: bool = True,
    jobs: int | None = None,
) -> Path:
    """Train on labelled photos. With `thumbnails`, the model holds small copies of them, for explanations."""
    chosen = Preset.named(preset) if isinstance(preset, str) else preset
    require(
        bool(chosen.index.objects) == (annotations is not None), "--annotations and --object go together."
    )
    sources, target = as_paths(photos), Path(output)
    _check_inputs(sources, target, chosen, photo_settings, learn_settings.priors, annotations)
    with scratch(target) as folder:
        folder.mkdir()
        features = extract(
            sources,
            folder / "features.h5",
            chosen.extract,
            photo_settings,
            annotations=annotations,
            jobs=jobs,
        )
        with _naming(features, listed(sources)):
            references = index(features, folder / "index.h5", chosen.index, jobs=jobs)
        measured = distances(features, references, folder / "distances.h5", jobs=jobs)
        with _naming(measured, listed(sources)):
            weights = learn(measured, folder / "weights.h5", learn_settings)

        with (
            Reader(features) as features_file,
            Reader(references) as index_file,
            Reader(measured) as distances_file,
            Reader(weights) as weights_file,
        ):
            stored = features_file.header.settings | {
                "index": settings_of(chosen.index),
                "learn": settings_of(learn_settings),
            }
            inputs = features_file.header.inputs | {"index": index_file.digest}
            indexed, home = IndexFile(index_file), Path(features_file.header.folder)
            copies = find_duplicates(
                FeaturesFile(features_file), indexed, DistancesFile(distances_file), jobs
            )
            with writing(target, Header("model", stored, inputs, str(home))) as writer:
                writer.extend(index_file)
                writer.extend(weights_file, "weights")
                put_training(
                    writer,
                    learned_digests(weights_file),
                    training_record(weights_file) | {"duplicates": copies},
                )
                if thumbnails:
                    put_thumbnails(
                        writer, threaded_map(lambda photo: _thumbnail(photo, home), indexed.photos, jobs)
                    )
    return target


def _check_inputs(
    sources: Sequence[Path],
    target: Path,
    preset: Preset,
    settings: PhotoSettings,
    priors: str,
    annotations: AnyPath | None,
) -> None:
    """Whatever can be refused before the long work."""
    album = find_photos(sources, settings, [] if annotations is None else [Path(annotations)])
    check_outputs(
        [target], [*sources, annotations, *(photo.location(album.folder) for photo in album.photos)]
    )
    classes = class_names(album.photos)
    require_classes(classes, listed(sources))
    if objects := {known_class("--object", name, classes, listed(sources)) for name in preset.index.objects}:
        classes = sorted({name if name in objects else BACKGROUND for name in classes})
    class_priors(priors, classes, np.ones(len(classes)))


@contextlib.contextmanager
def _naming(temporary: Path, name: str) -> Iterator[None]:
    """Errors name what the user gave, and not a file that is about to be removed."""
    try:
        yield
    except NbnnError as error:
        raise type(error)(str(error).replace(str(temporary), name)) from error


def _thumbnail(photo: Photo, folder: Path) -> bytes:
    pixels = shrunk(read_picture(photo.location(folder), _THUMBNAIL_SIDE).pixels, _THUMBNAIL_SIDE)
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "JPEG", quality=_THUMBNAIL_QUALITY)
    return stream.getvalue()
