"""What a set of photos is to teach: classes, objects, or what one class looks like.

`train` and `extract --preset` both decide that here, and so take the same form of a preset.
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
    album: Album
    """With the labels and the annotated objects that count."""
    preset: Preset
    """In its form for the task."""
    objects: tuple[str, ...]
    """The classes to find."""
    is_one_class: bool
    notes: dict[str, Any]
    """What a model keeps among its settings, so that `update` reads new photos alike."""
    object_size: float | None
    partial: bool = False
    """Whether what is not marked is unknown."""

    def check(self, settings: LearnSettings, sources: Sequence[Path]) -> None:
        """Refuse, before the long work, classes that cannot be learned."""
        classes, name = class_names(self.album.photos), listed(sources)
        if not self.is_one_class and (
            len(classes) != 1 or not self.objects
        ):  # A detector needs no background.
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
        """A preset at the zoom that suits the objects, unless an option has asked for one pass."""
        asked = preset.asked.keys() & {"deep_patches", "deep_pool", "max_side", "patch_width"}
        if (
            not (self.objects or self.is_one_class)
            or asked
            or (not preset.name and preset.extract.deep_patches)
        ):
            return preset
        extract = at_scale(preset.extract, self.album, self.object_size)
        texture = preset.asked.get("deep_texture", extract.deep_texture)
        # Partial marks get no further views, so that `label --objects` shows what `train` will find.
        zooms = bool(self.objects) and not self.partial and takes_zooms(extract, self.album)
        return replace(preset, extract=replace(extract, deep_texture=texture, zooms=zooms))

    def resolved(self, preset: Preset) -> Preset:
        """A preset, with the task's object classes."""
        return replace(preset, index=replace(preset.index, objects=self.objects))


def training_task(
    album: Album,
    preset: Preset,
    settings: PhotoSettings,
    sources: Sequence[Path],
    annotations: Sequence[Path],
) -> TrainingTask:
    """`annotations` are where the album's annotated objects came from."""
    named = preset.index.objects
    if annotations:
        album, objects = for_training(album, named, annotations)
        return TrainingTask(
            album,
            preset,
            objects,
            False,
            {EVERY_ANNOTATED_CLASS: not named},
            settings.object_size,
            settings.partial,
        )
    album = as_sorted(album, settings.classes)
    if settings.labels != "none":
        album = as_one_class(album, sources, named[0] if len(named) == 1 else "")
    # Loose photos beside a single subfolder are more likely a second class that lacks its folder.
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
