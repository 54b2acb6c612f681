"""`nbnn train`: labelled photos become a model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nbnn_cli.core.errors import listed, none_readable
from nbnn_cli.core.photos import BACKGROUND, UNREADABLE, Album, class_names
from nbnn_cli.core.presets import AUTO_PRESET, Preset
from nbnn_cli.core.settings import LearnSettings, PhotoSettings
from nbnn_cli.inputs.albums import labelled
from nbnn_cli.inputs.annotations.collection import annotated_album
from nbnn_cli.inputs.annotations.detectors import EVERY_ANNOTATED_CLASS, for_training
from nbnn_cli.inputs.descriptions import with_levels
from nbnn_cli.inputs.splits import warn_of_test_photos
from nbnn_cli.inputs.training_folders import as_one_class, as_sorted
from nbnn_cli.model.classes import known_class, require_classes, require_priors, require_windows
from nbnn_cli.model.index import require_few_channels
from nbnn_cli.model.preset_choice import settled
from nbnn_cli.model.trained import TrainedModel, Work
from nbnn_cli.reports.training import write_findings
from nbnn_cli.runtime.file_kinds import HTML, JSON
from nbnn_cli.runtime.outputs import AnyPath, as_paths, check_outputs
from nbnn_cli.storage.checkpoints import Checkpoints
from nbnn_cli.storage.container import settings_of, stored_kind
from nbnn_cli.storage.model import write_model


def train(
    photos: AnyPath | Sequence[AnyPath],
    output: AnyPath,
    preset: str | Preset = AUTO_PRESET,
    photo_settings: PhotoSettings = PhotoSettings(),
    learn_settings: LearnSettings = LearnSettings(),
    *,
    annotations: AnyPath | Sequence[AnyPath] | None = None,
    photo_folders: AnyPath | Sequence[AnyPath] = (),
    thumbnails: bool = True,
    network_weights: bool = True,
    json: AnyPath | None = None,
    report: AnyPath | None = None,
    cache: AnyPath | None = None,
    jobs: int | None = None,
) -> Path:
    """Train a model on labelled photos, as `nbnn train` does. An interrupted call goes on where it stopped.

    Args:
        photos: Folders with a subfolder per class, or CSV lists with the columns `path` and `label`. One
            class, or one flat folder, gives a model that finds what is unlike those photos.
        output: The model file to write.
        preset: A preset's name, or `Preset.named(name, **settings)` to change some of its settings.
        photo_settings: Which photos to take, and how they are grouped.
        learn_settings: The method, the priors and the folds.
        annotations: Folders or files that say where the objects are. Unless the preset names `objects`,
            each annotated class is one.
        photo_folders: Where the paths in CSV lists start. By default, at each list's own folder.
        thumbnails: Whether the model keeps small copies of the photos, which its explanations show.
        network_weights: Whether the model keeps its network, and so needs no checkpoint to run.
        json: A file to write the estimated scores to, with the keys of `evaluate`.
        report: An HTML page to write, with the estimate, the suspect labels and the duplicates.
        cache: A folder that keeps descriptors, so that no photo is described twice. By default, NBNN_CACHE.
        jobs: Threads. By default, one per CPU.

    Returns:
        The path of `output`.

    Example:
        >>> model = Model(train("photos/", "model.h5"))
    """
    sources, marks = as_paths(photos), as_paths(annotations or ())
    chosen = Preset.named(preset, for_detection=bool(marks)) if isinstance(preset, str) else preset
    album, annotation_files, inputs = annotated_album(
        sources, marks, photo_settings, as_paths(photo_folders), jobs
    )
    objects, origin = chosen.index.objects, settings_of(photo_settings)
    if marks:
        origin[EVERY_ANNOTATED_CLASS] = not objects
        album, objects = for_training(album, objects, marks)
    else:
        album = as_one_class(
            as_sorted(album, photo_settings.classes), sources, objects[0] if len(objects) == 1 else ""
        )
    classes = class_names(album.photos)
    if len(classes) == 1 and not objects and _means_one_class(album, sources):
        chosen = chosen.for_one_class()
    else:
        if len(classes) != 1 or not objects:  # A detector can do without photos of anything else.
            require_classes(classes, listed(sources), "" if marks else _how_to_label(sources))
        _check_classes(classes, objects, learn_settings, listed(sources))
    files = (photo.location(album.folder) for photo in album.photos)
    check_outputs(
        [(output, stored_kind("model")), (json, JSON), (report, HTML)], [*sources, *files, *annotation_files]
    )

    require_few_channels(len(chosen.extract.descriptors), chosen.index)
    chosen, extractor = settled(chosen, learn_settings)
    extractor = with_levels(extractor, album)
    if not any("deep_model" in kind.recipe for kind in extractor.kinds) or learn_settings.method == "paper":
        require_windows(album.photos, objects, listed(sources))
    origin |= settings_of(chosen.extract) | {"preset": chosen.name}
    index_settings = replace(chosen.index, objects=objects)
    warn_of_test_photos(album.photos, listed(sources))
    checkpoints = Checkpoints(Path(output), inputs, jobs, cache)
    described = checkpoints.describe(
        labelled(album), extractor, photo_settings.strict, thumbnails or report is not None
    )
    if all(each.photo.status == UNREADABLE for each in described):
        raise none_readable(sources)
    work = Work(listed(sources), jobs, checkpoints.search)
    model = TrainedModel.fit(described, extractor.kinds, index_settings, learn_settings, origin, work)
    model = replace(model, network=extractor.network_weights if network_weights else None)
    kept = model if thumbnails else replace(model, thumbnails=())
    write_model(Path(output), kept, checkpoints.inputs, str(album.folder))
    write_findings(model, json, report)
    checkpoints.remove()
    return Path(output)


def _means_one_class(album: Album, sources: Sequence[Path]) -> bool:
    """Loose photos beside a single subfolder are more likely a second class that lacks its folder."""
    return all(photo.label for photo in album.photos) or not any(source.is_dir() for source in sources)


def _how_to_label(sources: Sequence[Path]) -> str:
    if any(source.is_dir() for source in sources):
        return "Put each class in its own subfolder."
    return "Give a CSV list whose column `label` names each photo's class, or a folder of class folders."


def _check_classes(
    classes: Sequence[str], named: Sequence[str], settings: LearnSettings, source: str
) -> None:
    """Whatever about the classes can be refused before the long work."""
    if objects := {known_class("--object", name, classes, source) for name in named}:
        classes = sorted({name if name in objects else BACKGROUND for name in classes})
        classes = classes if len(classes) > 1 else sorted([*classes, BACKGROUND])
    require_priors(settings.priors, classes)
