"""Deciding the task from the training photos: classification, object detection, or one-class defects.

`train` and `extract --preset` both use this, so they adapt a preset in the same way.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from nbnn_cli.core.errors import listed
from nbnn_cli.core.photos import BACKGROUND, Album, class_names
from nbnn_cli.core.presets import Preset
from nbnn_cli.core.settings import LearnSettings, PhotoSettings, require
from nbnn_cli.inputs.annotations.detectors import EVERY_ANNOTATED_CLASS, for_training
from nbnn_cli.inputs.scale import at_scale, takes_zooms
from nbnn_cli.inputs.training_folders import as_one_class, as_sorted
from nbnn_cli.model.classes import known_class, require_classes, require_priors
from nbnn_cli.model.object_classes import annotated_classes


class TrainingTask(NamedTuple):
    """The training photos, and the kind of model to learn from them."""

    album: Album
    """The photos, with their final labels and only the annotated objects that are to be learned."""
    preset: Preset
    """The preset, adapted to the task."""
    objects: tuple[str, ...]
    """The object classes to detect. Empty for other tasks."""
    is_one_class: bool
    notes: dict[str, Any]
    """Settings for the model to store, so that `update` reads new photos in the same way."""
    object_size: float | None
    partial: bool = False
    """Whether unannotated areas are unknown, rather than background."""

    def check(self, settings: LearnSettings, sources: Sequence[Path]) -> None:
        """Raise NbnnError if the classes cannot be learned. This runs before any descriptors are computed."""
        classes, name = class_names(self.album.photos), listed(sources)
        is_lone_object_class = len(classes) == 1 and self.objects  # A detector needs no background photos.
        if not (self.is_one_class or is_lone_object_class):
            require_classes(classes, name, "" if self.notes else _how_to_label(sources))
        shown = sorted({*classes, *annotated_classes(self.album.photos)})
        if objects := {known_class("--object", each, shown, name) for each in self.objects}:
            classes = sorted(objects.union(BACKGROUND for each in classes if each not in objects))
            classes = classes if len(classes) > 1 else sorted([*classes, BACKGROUND])
        require(
            self.is_one_class or not self.preset.extract.turns,
            f"--turns is for models of one class, and {name} has {listed(classes)}. Train without it.",
        )
        require_priors(settings.priors, classes)

    def scaled(self, preset: Preset) -> Preset:
        """Adapt a preset's zoom to the size of the objects, unless the user set the resolution."""
        asked = preset.asked.keys() & {"deep_patches", "deep_pool", "max_side", "patch_width"}
        has_objects = self.objects or self.is_one_class
        if not has_objects or asked or (not preset.name and preset.extract.deep_patches):
            return preset
        extract = at_scale(preset.extract, self.album, self.object_size)
        texture = preset.asked.get("deep_texture", extract.deep_texture)
        # No extra zoom levels for partial annotations, so that `label --objects` and `train` find the same.
        zooms = bool(self.objects) and not self.partial and takes_zooms(extract, self.album)
        return replace(preset, extract=replace(extract, deep_texture=texture, zooms=zooms))

    def resolved(self, preset: Preset) -> Preset:
        """The preset with its object classes set to the task's."""
        return replace(preset, index=replace(preset.index, objects=self.objects))


def training_task(
    album: Album,
    preset: Preset,
    settings: PhotoSettings,
    sources: Sequence[Path],
    annotations: Sequence[Path],
) -> TrainingTask:
    """Decide the task. `annotations` are the paths from which the album's objects were read."""
    named = preset.index.objects
    if annotations:
        album, objects = for_training(album, named, annotations)
        notes = {EVERY_ANNOTATED_CLASS: not named}
        return TrainingTask(album, preset, objects, False, notes, settings.object_size, settings.partial)
    album = as_sorted(album, settings.classes)
    if settings.labels != "none":
        album = as_one_class(album, sources, named[0] if len(named) == 1 else "")
    # One subfolder with unlabelled photos beside it is more likely two classes, one without its folder.
    has_loose = not all(photo.label for photo in album.photos) and any(source.is_dir() for source in sources)
    is_one_class = len(class_names(album.photos)) == 1 and not named and not has_loose
    require(
        bool(named) or is_one_class or not settings.object_size,
        "--object-size is for finding objects, or flaws with one class. Give --annotations or --object "
        "CLASS too, or leave it out.",
    )
    preset = preset.for_one_class() if is_one_class else preset
    return TrainingTask(album, preset, named, is_one_class, {}, settings.object_size)


def _how_to_label(sources: Sequence[Path]) -> str:
    if any(source.is_dir() for source in sources):
        return "Put each class in its own subfolder."
    if sources[0].suffix == ".h5":
        return "Extract it from a folder of class folders, or for a model of one class, with --preset."
    return "Give a CSV list whose column `label` names each photo's class, or a folder of class folders."
