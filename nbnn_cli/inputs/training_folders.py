"""Special folder layouts for `train` and `update`: the output of --sort, and a flat folder of one class."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from nbnn_cli.core.errors import counted, listed
from nbnn_cli.core.photos import Album, class_names, clean_name
from nbnn_cli.core.predictions import UNLABELLED_FOLDERS
from nbnn_cli.inputs.labels import as_classes
from nbnn_cli.runtime.folder_names import folder_names
from nbnn_cli.runtime.progress import log


def as_sorted(album: Album, classes: Collection[str] = ()) -> Album:
    """Interpret folders that `predict --sort` made.

    Photos in `_unknown`, `_unsure` and `_unreadable` are dropped. A folder name that --sort derived from one
    of `classes` is mapped back to that class.
    """
    aside = set(UNLABELLED_FOLDERS.values()) - set(classes)
    kept = [photo for photo in album.photos if photo.label not in aside]
    if left := len(album.photos) - len(kept):
        folders = listed(sorted(aside.intersection(class_names(album.photos))))
        log.info(
            f"Left out {counted(left, 'photo')} in {folders}. Move a photo to a class's folder to use it."
        )
    names = folder_names(classes, UNLABELLED_FOLDERS.values())
    meant = {folder: name for name, folder in names.items() if folder not in classes}
    photos = [replace(photo, label=meant.get(photo.label, photo.label)) for photo in kept]
    return Album(album.folder, as_classes(photos, classes) if classes else photos)


def as_one_class(album: Album, sources: Sequence[Path], name: str = "") -> Album:
    """Label the photos of a single folder without subfolders with `name`, or else the folder's name.

    Any other album is returned unchanged.
    """
    if len(sources) > 1 or not sources[0].is_dir() or any("/" in photo.path for photo in album.photos):
        return album
    # Avoid resolving a link, so that the label is the name that the user sees.
    folder = sources[0].resolve() if sources[0].name in ("", "..") else sources[0]
    label = name or clean_name(folder.name)
    return Album(album.folder, [replace(photo, label=photo.label or label) for photo in album.photos])
