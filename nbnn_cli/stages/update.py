"""`nbnn update`: add, remove or relabel a model's photos and classes. Its original photos are not needed."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from nbnn_cli.core.errors import counted, listed, none_readable
from nbnn_cli.core.photos import BACKGROUND, UNREADABLE, Photo, class_names
from nbnn_cli.core.settings import PhotoSettings, require
from nbnn_cli.inputs.bad_examples import BadPhotos
from nbnn_cli.inputs.private_paths import are_far_apart, for_model
from nbnn_cli.inputs.updates import changes_of, find_added
from nbnn_cli.model.bad_examples import less_bad, require_one_class
from nbnn_cli.model.changes import TrainingPhoto
from nbnn_cli.model.object_classes import annotated_classes
from nbnn_cli.model.trained import TrainedModel, Work
from nbnn_cli.reports.training import write_findings
from nbnn_cli.runtime.digests import digest_of
from nbnn_cli.runtime.file_kinds import HTML, JSON
from nbnn_cli.runtime.outputs import AnyPath, as_paths, check_outputs
from nbnn_cli.runtime.progress import log
from nbnn_cli.storage.checkpoints import Checkpoints
from nbnn_cli.storage.container import Reader, stored_kind
from nbnn_cli.storage.model import loaded_model, write_model
from nbnn_cli.storage.model_versions import UPDATED_FROM, ModelVersion
from nbnn_cli.storage.training_photos import TrainingPhotos


def update(
    model: AnyPath,
    photos: AnyPath | Sequence[AnyPath],
    output: AnyPath,
    *,
    bad: AnyPath | Sequence[AnyPath] = (),
    remove: str | Sequence[str] = (),
    relabel: Mapping[str, str] | None = None,
    remove_classes: str | Sequence[str] = (),
    rename: Mapping[str, str] | None = None,
    priors: str | None = None,
    annotations: AnyPath | Sequence[AnyPath] | None = None,
    partial: bool = False,
    mask_classes: Sequence[str] = (),
    photo_folders: AnyPath | Sequence[AnyPath] = (),
    use_guesses: bool = False,
    group_by: str | None = None,
    strict: bool = False,
    deep_model: str | None = None,
    json: AnyPath | None = None,
    report: AnyPath | None = None,
    cache: AnyPath | None = None,
    jobs: int | None = None,
) -> Path:
    """Change a model's photos and classes, as `nbnn update` does. Removing and renaming come before adding.

    Args:
        model: A file from `train` or `update`.
        photos: Folders or CSV lists of labelled photos, or `[]`. A photo already in the model is relabelled.
        output: The model file to write. It may be `model`, which is then replaced atomically.
        bad: For a model of one class, folders, photos or CSV lists of defects. They set its threshold.
        remove: Photos to take out, by the names that they have in the model.
        relabel: The right class of some photos, by those names. It must be one of the model's classes.
        remove_classes: Classes to take out, with their photos.
        rename: New names of classes, by their old ones.
        priors: New priors, as in `LearnSettings`. By default, the model's.
        annotations: For a detector, folders or files that say where the new photos' objects are.
        partial: Whether what those annotations do not mark is unknown, and not background.
        mask_classes: The classes in masks, as in `PhotoSettings`. By default, the model's.
        photo_folders: Where the paths in CSV lists start. By default, at each list's own folder.
        use_guesses: Whether the rows of a list whose `source` is "model" are taken too.
        group_by: How the new photos are grouped, as in `PhotoSettings`. By default, as the model's were.
        strict: Whether an unreadable photo is an error. Otherwise it is skipped, with a warning.
        deep_model: Where the model's network is, if it has moved.
        json: A file to write the estimated scores to, with the keys of `evaluate`.
        report: An HTML page to write, with the estimate, the suspect labels and the duplicates.
        cache: A folder that keeps descriptors, so that no photo is described twice. By default, NBNN_CACHE.
        jobs: Threads. By default, one per CPU.

    Returns:
        The path of `output`.

    Example:
        >>> update("model.h5", "more/", "model.h5", rename={"cat": "tabby"})
    """
    sources, marks = as_paths(photos), as_paths(annotations or ())
    require(bool(sources) or not marks, "--annotations needs the photos that they belong to.")
    with Reader(Path(model), "model") as reader:
        before, header, version = loaded_model(reader), reader.header, ModelVersion.of(reader)
    before, changes = less_bad(before, changes_of(remove, remove_classes, rename))
    kept = changes.kept_photos(before.index).values()  # With their old labels, to count those that change.
    changes = replace(changes, relabel=dict(relabel or {}))
    if bad:
        require_one_class(list(changes.class_names(before.index).values()), model)
    defects = BadPhotos(as_paths(bad), as_paths(photo_folders))
    settings = PhotoSettings(
        use_guesses=use_guesses,
        group_by=group_by,
        strict=strict,
        partial=partial,
        mask_classes=tuple(mask_classes),
    )
    album, annotation_files, inputs = find_added(
        before, changes, sources, settings, marks, as_paths(photo_folders)
    )
    read = [
        *sources,
        *(photo.location(album.folder) for photo in album.photos),
        *annotation_files,
        *defects.files,
    ]
    check_outputs([(json, JSON), (report, HTML)], [model])
    check_outputs([(output, stored_kind("model")), (json, JSON), (report, HTML)], read)

    held = before.held_digests(changes)
    checkpoints = Checkpoints(
        Path(output), inputs | {UPDATED_FROM: version.digest, "kept": digest_of(sorted(held))}, jobs, cache
    )
    if bad:
        before = replace(
            before, bad=[*before.bad, *defects.described(before.extractor(deep_model), strict, jobs)]
        )
    added: list[TrainingPhoto] = []
    if album.photos:
        extractor = before.extractor(deep_model).for_training().augmented(before.augments(len(album.photos)))
        added = checkpoints.describe(album, extractor, strict, bool(before.thumbnails), held)
        if all(each.photo.status == UNREADABLE for each in added):
            raise none_readable(sources)
        added = for_model(added, album.folder, are_far_apart(sources, album.folder), Path(output))
    sketched = functools.partial(
        TrainingPhotos(before, [Path(model).parent, album.folder]).sketched, jobs=jobs
    )
    after = before.update(
        added, changes, Work(f"The updated {model}", jobs, checkpoints.search), priors, sketched
    )
    write_model(Path(output), after, header.inputs | checkpoints.inputs, version)
    _report_changes(list(kept), before, after)
    write_findings(after, Path(output), json, report, jobs)
    checkpoints.remove()
    return Path(output)


def _report_changes(kept: Sequence[Photo], before: TrainedModel, after: TrainedModel) -> None:
    labels = {photo.path: photo.label for photo in kept}
    stayed = [photo for photo in after.index.photos if photo.path in labels]
    relabelled = sum(photo.label != labels[photo.path] for photo in stayed)
    log.info(
        f"Added {counted(len(after.index.photos) - len(stayed), 'photo')}, relabelled {relabelled:,} and "
        f"removed {len(before.index.photos) - len(stayed):,}. The model has "
        f"{counted(len(after.index.photos), 'photo')} in "
        f"{counted(len(after.axes.classes), 'class', 'classes')}."
    )
    known = {*labels.values(), *annotated_classes(kept), *({BACKGROUND} & set(before.axes.classes))}
    if new := [name for name in after.axes.classes if name not in known]:
        log.info(f"New classes: {listed(new, 12)}.")
    if gone := [name for name in class_names(kept) if name not in after.axes.classes]:
        log.info(f"No photo is left of {listed(gone, 12)}.")
