"""Keeping private folder names out of models, which are meant to be shared.

Photos are named relative to the common parent of all their sources. If the sources are far apart, such as
/home/ann/cats and /media/card/dogs, those names would reveal the folders in between. Such photos are given
absolute names here, which the model then shortens.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from nbnn_cli.core.photos import Photo, clean_name
from nbnn_cli.model.changes import TrainingPhoto

FAR_APART = "far_apart"
"""The key under which a features file records the result of `are_far_apart`."""


def are_far_apart(sources: Sequence[Path], folder: Path) -> bool:
    """Whether names relative to `folder` would include folders above one of the `sources`.

    A CSV list counts as its folder.
    """
    roots = [(each if each.is_dir() else each.parent).resolve() for each in sources]
    return any(folder in root.parents[len(roots) > 1 :] for root in roots)


def must_hide_folders(photos: Iterable[Photo], folder: Path, far_apart: bool, model: Path) -> bool:
    """Whether photo names relative to `folder` could reveal private folders if stored in the file `model`.

    Folders inside the model's own folder are not private. Those on the path down to it are.
    """
    home = model.parent.resolve()
    if folder not in home.parents:
        return far_apart and not folder.is_relative_to(home)
    way_down = home.relative_to(folder).parts[0] + "/"
    return far_apart or any(photo.path.startswith(way_down) for photo in photos)


def located(photo: Photo, folder: Path, hide_folders: bool) -> Photo:
    """Return the photo with `file` set to its absolute path.

    With `hide_folders`, its name and any folder-based group are made absolute too, so that the model will
    shorten them.
    """
    file = str(photo.location(folder))
    if not hide_folders:
        return replace(photo, file=file)
    group = str(folder / photo.group) if "/" in photo.group else photo.group
    return replace(photo, path=clean_name(file), file=file, group=group)


def for_model(
    photos: Sequence[TrainingPhoto], folder: Path, far_apart: bool, model: Path
) -> list[TrainingPhoto]:
    """Apply `located` to described photos of the album in `folder`, for the model file `model`."""
    hide = must_hide_folders((each.photo for each in photos), folder, far_apart, model)
    return [each._replace(photo=located(each.photo, folder, hide)) for each in photos]
