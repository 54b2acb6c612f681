"""What a user asks of an update, from the command line or from Python."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from nbnn_cli.core.errors import NbnnError, listed
from nbnn_cli.core.photos import Album, class_names
from nbnn_cli.core.settings import PhotoSettings
from nbnn_cli.inputs.albums import find_photos, labelled, warn_of_lookalikes
from nbnn_cli.model.changes import Changes
from nbnn_cli.model.trained import TrainedModel


def changes_of(
    remove: str | Sequence[str], remove_classes: str | Sequence[str], rename: Mapping[str, str] | None
) -> Changes:
    """A lone name counts as a list of one."""
    photos, classes = (
        [each] if isinstance(each, str) else list(map(str, each)) for each in (remove, remove_classes)
    )
    return Changes(photos, classes, rename or {})


def find_added(
    model: TrainedModel,
    changes: Changes,
    sources: Sequence[Path],
    group_by: str | None,
    annotations: Path | None,
    starts: Sequence[Path],
) -> Album:
    """The labelled photos in folders and lists, grouped by `group_by` or as the model's own were."""
    if not sources:
        return Album(Path(), [])
    settings = PhotoSettings(group_by=group_by or model.origin["group_by"])
    album = find_photos(sources, settings, [annotations] if annotations else [], starts)
    if not (labels := class_names(album.photos)):
        raise NbnnError(
            f"{listed(sources)} has no labelled photo. Give the folder above the classes' folders, or a CSV "
            "list with the columns path and label."
        )
    held = set(changes.class_names(model.index).values())
    if not held.issuperset(labels):
        warn_of_lookalikes(sorted(held.union(labels)))
    return labelled(album)
