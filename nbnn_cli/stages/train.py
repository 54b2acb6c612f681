"""`nbnn train`: labelled photos become a model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nbnn_cli.core.errors import listed
from nbnn_cli.core.photos import class_names
from nbnn_cli.core.presets import AUTO_PRESET, Preset
from nbnn_cli.core.settings import LearnSettings, PhotoSettings, require
from nbnn_cli.inputs.bad_examples import BadPhotos
from nbnn_cli.inputs.private_paths import for_model
from nbnn_cli.inputs.splits import warn_of_test_photos
from nbnn_cli.model.bad_examples import require_one_class, with_bad
from nbnn_cli.model.trained import TrainedModel, Work
from nbnn_cli.reports.training import write_findings
from nbnn_cli.runtime.file_kinds import HTML, JSON
from nbnn_cli.runtime.outputs import AnyPath, as_paths, check_outputs
from nbnn_cli.stages.training_sources import from_features, from_photos
from nbnn_cli.storage.checkpoints import Checkpoints
from nbnn_cli.storage.container import stored_kind
from nbnn_cli.storage.features import is_features
from nbnn_cli.storage.model import write_model
from nbnn_cli.storage.training_photos import TrainingPhotos


def train(
    photos: AnyPath | Sequence[AnyPath],
    output: AnyPath,
    preset: str | Preset = AUTO_PRESET,
    photo_settings: PhotoSettings = PhotoSettings(),
    learn_settings: LearnSettings = LearnSettings(),
    *,
    bad: AnyPath | Sequence[AnyPath] = (),
    annotations: AnyPath | Sequence[AnyPath] | None = None,
    photo_folders: AnyPath | Sequence[AnyPath] = (),
    thumbnails: bool = False,
    network_weights: bool = True,
    json: AnyPath | None = None,
    report: AnyPath | None = None,
    cache: AnyPath | None = None,
    jobs: int | None = None,
) -> Path:
    """Train a model on labelled photos, as `nbnn train` does. An interrupted call goes on where it stopped.

    Args:
        photos: Folders with a subfolder per class, or CSV lists with the columns `path` and `label`. One
            class, or one flat folder, gives a model that finds what is unlike those photos. Or a features
            file.
        output: The model file to write.
        preset: A preset's name, or `Preset.named(name, **settings)` to change some of its settings.
        photo_settings: Which photos to take, and how they are grouped.
        learn_settings: The method, the priors and the folds.
        bad: For a model of one class, folders, photos or CSV lists of defects. They set its threshold.
        annotations: Folders or files that say where the objects are. Unless the preset names `objects`,
            each annotated class is one.
        photo_folders: Where the paths in CSV lists start. By default, at each list's own folder.
        thumbnails: Whether the model keeps small copies of the photos, and so explains itself anywhere.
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
    sources, marks, starts = as_paths(photos), as_paths(annotations or ()), as_paths(photo_folders)
    chosen = Preset.named(preset, for_detection=bool(marks)) if isinstance(preset, str) else preset
    if is_features(sources):
        require(
            not marks and not starts,
            f"{sources[0]} is described already. Give --annotations and --photos to `nbnn extract`.",
        )
        opened = from_features(sources[0], chosen, photo_settings)
    else:
        opened = from_photos(sources, marks, starts, chosen, photo_settings, learn_settings, jobs)
    with opened as source:
        source.task.check(learn_settings, sources)
        if bad:
            require(not source.task.objects, "--bad is for a model of one class, which finds no objects.")
            require_one_class(class_names(source.task.album.photos), listed(sources))
        defects = BadPhotos(as_paths(bad), starts)
        check_outputs(
            [(output, stored_kind("model")), (json, JSON), (report, HTML)], [*source.files, *defects.files]
        )
        warn_of_test_photos(source.task.album.photos, listed(sources))
        checkpoints = Checkpoints(Path(output), source.inputs, jobs, cache)
        described, kinds, index_settings, origin, network = source.describe(checkpoints, thumbnails)

    described = for_model(described, source.task.album.folder, source.far_apart, Path(output))
    work = Work(listed(sources), jobs, checkpoints.search)
    model = TrainedModel.fit(described, kinds, index_settings, learn_settings, origin, work)
    if bad:
        extractor = replace(model, network=network).extractor()
        model = with_bad(model, defects.described(extractor, photo_settings.strict, jobs), jobs)
    if thumbnails and not model.thumbnails:  # A features file has none.
        model = TrainingPhotos(model, [sources[0].parent]).with_all_thumbnails()
    write_model(
        Path(output), replace(model, network=network if network_weights else None), checkpoints.inputs
    )
    write_findings(model, Path(output), json, report, jobs)
    checkpoints.remove()
    return Path(output)
