"""The names and files of photos as a model takes them. A model is shared, and must give no folder away.

Photos are named from the folder that holds all their sources. Where those lie far apart, as
/home/ann/cats and /media/card/dogs do, the names spell out the way down to each.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from nbnn_cli.core.photos import Photo, clean_name
from nbnn_cli.model.changes import TrainingPhoto

FAR_APART = "far_apart"
"""The setting by which a features file says that its sources were."""


def are_far_apart(sources: Sequence[Path], folder: Path) -> bool:
    """Whether names that start at `folder` hold folders above a source. A list's paths may lead anywhere."""
    roots = [(each if each.is_dir() else each.parent).resolve() for each in sources]
    return any(folder in root.parents[len(roots) > 1 :] for root in roots)


def must_hide_folders(photos: Iterable[Photo], folder: Path, far_apart: bool, model: Path) -> bool:
    """Folders below the model's own are no secret. Those on the way down to it are."""
    home = model.parent.resolve()
    if folder not in home.parents:
        return far_apart and not folder.is_relative_to(home)
    way_down = home.relative_to(folder).parts[0] + "/"
    return far_apart or any(photo.path.startswith(way_down) for photo in photos)


def located(photo: Photo, folder: Path, hide_folders: bool) -> Photo:
    """The photo with the absolute path of its file.

    With `hide_folders`, its name and any group by folder are made absolute too, which a model then shortens.
    """
    file = str(photo.location(folder))
    if not hide_folders:
        return replace(photo, file=file)
    group = str(folder / photo.group) if "/" in photo.group else photo.group
    return replace(photo, path=clean_name(file), file=file, group=group)


def for_model(
    photos: Sequence[TrainingPhoto], folder: Path, far_apart: bool, model: Path
) -> list[TrainingPhoto]:
    """Described photos of the album in `folder`, for the model that will be written to `model`."""
    hide = must_hide_folders((each.photo for each in photos), folder, far_apart, model)
    return [each._replace(photo=located(each.photo, folder, hide)) for each in photos]
