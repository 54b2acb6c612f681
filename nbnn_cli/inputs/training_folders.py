"""Two kinds of folder that `train` and `update` take: those that --sort made, and flat ones of one class."""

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
    """The photos, less those that --sort put aside. Its folder for one of `classes` is that class."""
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
    """The photos of a single flat folder under its name, or under `name`. Any others stay as they are."""
    if len(sources) > 1 or not sources[0].is_dir() or any("/" in photo.path for photo in album.photos):
        return album
    # The name that the user sees, which for a link is not its target's.
    folder = sources[0].resolve() if sources[0].name in ("", "..") else sources[0]
    label = name or clean_name(folder.name)
    return Album(album.folder, [replace(photo, label=photo.label or label) for photo in album.photos])
