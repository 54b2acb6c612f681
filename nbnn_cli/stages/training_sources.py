"""The two kinds of input to `train`: photos, which it describes, or a features file."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from nbnn_cli.core.descriptors import DescriptorKind
from nbnn_cli.core.errors import NbnnError, listed, none_readable
from nbnn_cli.core.network_weights import NetworkWeights
from nbnn_cli.core.photos import UNREADABLE, Album
from nbnn_cli.core.presets import AUTO_PRESET, Preset
from nbnn_cli.core.settings import NETWORK, IndexSettings, LearnSettings, PhotoSettings
from nbnn_cli.features.augmentation import suits_augmentation
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.heads.examples import require_windows
from nbnn_cli.inputs.albums import labelled
from nbnn_cli.inputs.annotations.collection import annotated_album
from nbnn_cli.inputs.descriptions import with_levels
from nbnn_cli.inputs.private_paths import FAR_APART, are_far_apart
from nbnn_cli.inputs.training_task import TrainingTask, training_task
from nbnn_cli.model.changes import TrainingPhoto
from nbnn_cli.model.index import require_few_channels
from nbnn_cli.model.object_classes import marked
from nbnn_cli.model.preset_choice import resolved_preset
from nbnn_cli.runtime.progress import log
from nbnn_cli.storage.checkpoints import Checkpoints, require_memory
from nbnn_cli.storage.container import Reader, settings_of
from nbnn_cli.storage.features import FeaturesFile
from nbnn_cli.storage.photos import with_sketches


class TrainingData(NamedTuple):
    """The described photos and the settings that a model is fitted with."""

    photos: list[TrainingPhoto]
    kinds: Sequence[DescriptorKind]
    settings: IndexSettings
    origin: dict[str, Any]
    network: NetworkWeights | None


class TrainingSource(NamedTuple):
    task: TrainingTask
    far_apart: bool
    """Whether the photos' names hold folders above their sources."""
    files: list[Path]
    """All that is read, which no output may replace."""
    inputs: dict[str, str]
    """Digests for the model's header."""
    describe: Callable[[Checkpoints, bool], TrainingData]
    """The slow part. Its second argument says whether to make thumbnails."""


@contextlib.contextmanager
def from_photos(
    sources: Sequence[Path],
    annotations: Sequence[Path],
    starts: Sequence[Path],
    preset: Preset,
    settings: PhotoSettings,
    learn_settings: LearnSettings,
    jobs: int | None,
) -> Iterator[TrainingSource]:
    album, annotation_files, inputs = annotated_album(sources, annotations, settings, starts, jobs)
    task = training_task(album, preset, settings, sources, annotations)

    def describe(checkpoints: Checkpoints, thumbnails: bool) -> TrainingData:
        require_few_channels(len(task.preset.extract.descriptors), task.preset.index)
        chosen, extractor = resolved_preset(task.preset, learn_settings, task.scaled)
        labels = (photo.label for photo in task.album.photos if photo.label)
        extractor = with_levels(extractor, task.album).augmented(
            suits_augmentation(labels) and learn_settings.method != "paper"
        )
        if not any(kind.is_grid for kind in extractor.kinds) or learn_settings.method == "paper":
            require_windows(task.album.photos, task.objects, listed(sources))
        photos = checkpoints.describe(labelled(task.album), extractor, settings.strict, thumbnails)
        if all(each.photo.status == UNREADABLE for each in photos):
            raise none_readable(sources)
        origin = settings_of(settings, chosen.extract) | task.notes | {"preset": chosen.name}
        return TrainingData(
            photos, extractor.kinds, task.resolved(chosen).index, origin, extractor.network_weights
        )

    files = [*sources, *(photo.location(album.folder) for photo in album.photos), *annotation_files]
    yield TrainingSource(task, are_far_apart(sources, album.folder), files, inputs, describe)


@contextlib.contextmanager
def from_features(path: Path, preset: Preset, settings: PhotoSettings) -> Iterator[TrainingSource]:
    with Reader(path, "features") as reader:
        reader.require_whole()
        source, folder = FeaturesFile(reader), Path(reader.header.folder)
        album = Album(folder, with_sketches(reader, source.photos))
        chosen = Preset(preset.extract, _index_settings(source, preset, settings))
        task = training_task(
            album, chosen, settings, [path], [path] * any(each.objects for each in album.photos)
        )

        def describe(checkpoints: Checkpoints, thumbnails: bool) -> TrainingData:
            kinds, rows = source.kinds, {photo.path: row for row, photo in enumerate(album.photos)}
            wanted = labelled(task.album)
            size = sum(source.count(kind.name) * kind.dimensions for kind in kinds)
            require_memory(size * len(wanted.photos) / len(rows), wanted)
            photos = [
                TrainingPhoto(
                    photo,
                    {
                        name: marked(photo, each)
                        for name, each in source.of_photo(rows[photo.path], kinds).items()
                    },
                )
                for photo in wanted.photos
            ]
            index, origin = task.resolved(chosen).index, task.notes | source.origin
            return TrainingData(photos, kinds, index, origin, available_network(kinds, path))

        files = [path, *(photo.location(folder) for photo in album.photos)]
        yield TrainingSource(task, FAR_APART in source.origin, files, {"features": reader.digest}, describe)


def available_network(kinds: Sequence[DescriptorKind], source: Path) -> NetworkWeights | None:
    """The weights of the network that made the descriptors, to store in the model. None if unavailable."""
    own = [kind for kind in kinds if kind.describer == NETWORK and "deep_model" in kind.recipe]
    try:
        extractor = Extractor.like(own, source) if own else None
    except NbnnError as error:
        log.warning(f"The model will not hold its network, and needs it wherever it meets photos. {error}")
        return None
    is_same = extractor and not any(map(DescriptorKind.difference, own, extractor.kinds))
    return extractor.network_weights if extractor and is_same else None


def _index_settings(source: FeaturesFile, preset: Preset, settings: PhotoSettings) -> IndexSettings:
    """The file's index settings, overridden by the user's. Options that contradict the file are refused."""
    path, origin, indexing = source.reader.path, source.origin, {each.name for each in fields(IndexSettings)}
    asked = {key: value for key, value in preset.asked.items() if key in asdict(preset.extract)}
    asked |= {key: value for key, value in asdict(settings).items() if value != getattr(PhotoSettings, key)}
    is_own = preset.name in (AUTO_PRESET, origin.get("preset"))
    for key, value in (asked if is_own else asdict(preset.extract) | asked).items():
        if (list(value) if isinstance(value, tuple) else value) != origin.get(key):
            option = (
                f"{key.replace('_', ' ')} {value}" if key in asked else f"the preset {preset.name or 'given'}"
            )
            raise NbnnError(
                f"{path} was not made with {option}. Give that to `nbnn extract`, or leave it out here."
            )
    if not is_own:
        return preset.index
    return replace(
        source.index_settings,
        **{key: value for key, value in preset.asked.items() if key in indexing - set(asked)},
    )
