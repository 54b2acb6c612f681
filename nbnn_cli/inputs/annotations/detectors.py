"""Restricting annotated photos to a model's object classes, for `train`, `update` and `predict`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nbnn_cli.core.errors import NbnnError, counted, listed, suggestion
from nbnn_cli.core.photos import Album, Photo, class_names, clean_name
from nbnn_cli.core.settings import PhotoSettings
from nbnn_cli.inputs.albums import folder_label
from nbnn_cli.inputs.annotations.collection import AnnotatedAlbum, annotate
from nbnn_cli.inputs.annotations.points import require_sized_points
from nbnn_cli.inputs.labels import warn_of_lookalikes
from nbnn_cli.model.object_classes import UNNAMED, annotated_classes, for_objects, shared_out, spelt_as
from nbnn_cli.runtime.progress import log

EVERY_ANNOTATED_CLASS = "every_annotated_class"
"""The stored setting that marks a model trained without --object, to which `update` may add classes."""


def for_training(
    album: Album, named: Sequence[str], sources: Sequence[Path], held: Sequence[str] = ()
) -> tuple[Album, tuple[str, ...]]:
    """Prepare an annotated album for training. Returns it, and the object classes.

    The classes are those `named` by --object, or else all that are annotated. `held` are the existing object
    classes of a model that is being updated.
    """
    stated = annotated_classes(album.photos)
    every = {spelt_as(name, held) or name for name in stated if not (held and name == UNNAMED)}
    objects = tuple(map(clean_name, named)) or tuple(sorted(every))
    if not (objects or held):
        raise NbnnError(f"The annotations in {listed(sources)} hold no object. Check them, or --mask-object.")
    wanted = {*objects, *held}
    warn_of_lookalikes(sorted(wanted))
    photos = shared_out(for_objects(album.photos, wanted), wanted - set(held))
    for name in sorted(set(objects) - {*held, *class_names(photos), *annotated_classes(photos)}):
        known = sorted({*stated, *class_names(photos)})
        raise NbnnError(f"No folder and no annotation is of the class {name!r}. {suggestion(name, known)}")
    if others := [name for name in stated if not spelt_as(name, wanted)]:
        kept = sum(len(photo.objects) for photo in photos)
        if dropped := sum(len(photo.objects) for photo in album.photos) - kept:
            log.info(f"Ignoring {counted(dropped, 'annotated object')} of other classes: {listed(others)}.")
    require_sized_points(photos)
    unknown = {
        photo.path
        for photo in photos
        if photo.partial and photo.label not in wanted and not photo.empty_places
    }
    if unknown:
        log.info(f"Left out {counted(len(unknown), 'photo')} with no mark, because of --partial.")
        photos = [photo for photo in photos if photo.path not in unknown]
    if background := sum(photo.label not in (*wanted, "") and not photo.partial for photo in photos):
        log.info(f"Using {counted(background, 'photo')} with no annotated object as background.")
    return Album(album.folder, photos), objects


def for_scoring(
    album: Album,
    sources: Sequence[Path],
    settings: PhotoSettings,
    objects: Sequence[str],
    jobs: int | None,
    examples: Sequence[Photo] = (),
) -> AnnotatedAlbum:
    """Attach ground-truth annotations to an album, in order to score a model's predictions.

    `objects` are the model's object classes (none for a classifier), and `examples` its training photos.
    """
    if not sources:
        return AnnotatedAlbum(album, [], {})
    # Even without --labels folders, a photo in an object's folder is not background.
    photos = [
        replace(photo, label=photo.label or spelt_as(folder_label(photo.path), objects))
        for photo in album.photos
    ]
    found = annotate(Album(album.folder, photos), sources, settings, jobs, examples)
    if not objects:
        photos = [replace(new, label=old.label) for new, old in zip(found.album.photos, photos, strict=True)]
    else:
        photos = for_objects(found.album.photos, objects)
        require_sized_points(photos)
        if not annotated_classes(photos) and (stated := annotated_classes(found.album.photos)):
            log.warning(f"The annotations have only {listed(stated)}, and the model finds {listed(objects)}.")
    return found._replace(album=Album(album.folder, photos))
