"""Reading the arguments of an update, for both the command line and the Python API."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from nbnn_cli.core.errors import NbnnError, listed
from nbnn_cli.core.photos import Album, class_names
from nbnn_cli.core.settings import PhotoSettings
from nbnn_cli.inputs.albums import labelled
from nbnn_cli.inputs.annotations.collection import AnnotatedAlbum, annotated_album
from nbnn_cli.inputs.annotations.detectors import EVERY_ANNOTATED_CLASS, for_training
from nbnn_cli.inputs.labels import warn_of_lookalikes
from nbnn_cli.inputs.training_folders import as_one_class, as_sorted
from nbnn_cli.model.changes import Changes
from nbnn_cli.model.trained import TrainedModel


def changes_of(
    remove: str | Sequence[str], remove_classes: str | Sequence[str], rename: Mapping[str, str] | None
) -> Changes:
    """Build the `Changes` of an update. A single string is accepted in place of a list."""
    photos, classes = (
        [each] if isinstance(each, str) else list(map(str, each)) for each in (remove, remove_classes)
    )
    return Changes(photos, classes, rename or {})


def find_added(
    model: TrainedModel,
    changes: Changes,
    sources: Sequence[Path],
    settings: PhotoSettings,
    annotations: Sequence[Path],
    starts: Sequence[Path],
) -> AnnotatedAlbum:
    """Find the labelled photos to add to `model`.

    Groups and annotations are read with the model's own settings, unless `settings` overrides them.
    """
    if not sources:
        return AnnotatedAlbum(Album(Path(), []), [], {})
    if annotations and not model.axes.objects:
        raise NbnnError(f"{model.index.name} finds no objects. To use --annotations, train a new model.")
    names = changes.class_names(model.index)
    settings = replace(
        settings,
        group_by=settings.group_by or model.origin["group_by"],
        mask_object=model.origin["mask_object"],
        annotation_frame=model.origin.get("annotation_frame", settings.annotation_frame),
        mask_classes=settings.mask_classes or (model.mask_classes(names) if annotations else ()),
    )
    album, files, inputs = annotated_album(
        sources, annotations, settings, starts, examples=model.index.photos
    )
    if annotations:
        objects = [names[name] for name in model.axes.objects if name in names]
        named = () if model.origin.get(EVERY_ANNOTATED_CLASS) else objects
        album, _ = for_training(album, named, annotations, held=objects)
    album = as_sorted(album, list(names.values()))
    if model.axes.one_class and names:
        album = as_one_class(album, sources, *names.values())
    if not (labels := class_names(album.photos)):
        raise NbnnError(
            f"{listed(sources)} has no labelled photo. Give the folder above the classes' folders, or a CSV "
            "list with the columns path and label."
        )
    held = set(names.values())
    if not held.issuperset(labels):
        warn_of_lookalikes(sorted(held.union(labels)))
    return AnnotatedAlbum(labelled(album), files, inputs)
