"""Turning the PHOTOS arguments of a command into an `Album`, with each photo's name, label and group."""

import os
import posixpath
import re
import shlex
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nbnn_cli.core.errors import NbnnError, counted, listed, suggestion
from nbnn_cli.core.photos import Album, Photo, class_names, clean_name
from nbnn_cli.core.settings import PhotoSettings, require
from nbnn_cli.inputs.annotations.names import without_masks
from nbnn_cli.inputs.folders import is_photo, suffix_of, walk
from nbnn_cli.inputs.labels import as_classes, warn_of_lookalikes
from nbnn_cli.inputs.list_paths import twin_order
from nbnn_cli.inputs.other_formats import left_out
from nbnn_cli.inputs.part_folders import part_folders, refuse_parts_as_classes
from nbnn_cli.inputs.photo_lists import LIST_SUFFIXES, read_photo_list
from nbnn_cli.inputs.sheets import refuse_other_tables
from nbnn_cli.runtime.paths import common_folder, path_from, without_drive
from nbnn_cli.runtime.progress import log

_HDF5 = (".h5", ".hdf5", ".hdf")


def find_photos(
    sources: Sequence[Path], settings: PhotoSettings, skip: Sequence[Path] = (), starts: Sequence[Path] = ()
) -> Album:
    """Collect the photos from `sources`, each of which is a folder, a photo or a CSV list.

    The folders in `skip` hold annotations, and are not searched. A relative path in a list is resolved
    against the first folder in `starts` that contains the photo, or against the list's own folder if `starts`
    is empty.
    """
    require(bool(sources), "Name at least one folder, photo or CSV list.")
    for start in starts:
        if not os.path.isdir(start):  # noqa: PTH112
            raise NbnnError(f"{start} is not a folder. Give --photos the folder where a list's paths start.")
    albums = [_read_source(source, settings, skip, starts) for source in sources]
    lists = [source for source in sources if suffix_of(source.name) in LIST_SUFFIXES]
    require(
        bool(lists) or not starts, "--photos says where the paths in a CSV list start, and no list is given."
    )
    # A spreadsheet may have changed a list's labels (007 to 7), so match them to the folders' class names.
    folders = (album for source, album in zip(sources, albums, strict=True) if source not in lists)
    classes = {*settings.classes, *(name for album in folders for name in class_names(album.photos))}
    for number, source in enumerate(sources):
        if source in lists:
            albums[number] = replace(albums[number], photos=as_classes(albums[number].photos, classes))
    album = join_albums(albums)
    photos = of_classes(album.photos, settings.classes, sources)
    warn_of_lookalikes(class_names(photos))
    if settings.group_by:
        photos = _assign_groups(photos, settings.group_by)
    return Album(album.folder, photos)


def labelled(album: Album) -> Album:
    """Drop the photos that have no label, with a warning."""
    if bare := [photo.path for photo in album.photos if not photo.label]:
        log.warning(f"Left out {counted(len(bare), 'photo')} with no label: {listed(bare, 3)}.")
    return Album(album.folder, [photo for photo in album.photos if photo.label])


def folder_label(path: str) -> str:
    """The label that a relative path implies: its first folder, or "" if it has none."""
    label, slash, _ = path.partition("/")
    return sys.intern(clean_name(label)) if slash else ""


def join_albums(albums: Sequence[Album]) -> Album:
    """Merge albums whose paths are spelt as on disk into one, sorted and with unique, normalised names.

    Each name stays relative to its own source. If that would make two names equal, all become relative to the
    common parent folder. A file that is given twice counts once. Sources with names such as `train` and
    `test` set their photos' `part`.
    """
    folder = Path(common_folder([album.folder for album in albums]))
    by_file: dict[str, Photo] = {}
    parts = part_folders(album.folder.name for album in albums) if len(albums) > 1 else {}
    for album in albums:
        part = parts.get(album.folder.name)
        prefix = "" if album.folder == folder else path_from(folder, album.folder).rstrip("/") + "/"
        for photo in album.photos:
            file = photo.path if os.path.splitdrive(photo.path)[0] else prefix + photo.path
            by_file.setdefault(file, replace(photo, part=part) if part and not photo.part else photo)
    collide = len({clean_name(photo.path) for photo in by_file.values()}) < len(by_file)
    named: dict[str, Photo] = {}
    for file in sorted(by_file, key=twin_order):
        photo = by_file[file]
        name = clean_name(without_drive(file if collide else photo.path))
        while name in named:  # On Linux, two files' names may differ only in Unicode normalisation.
            name = "~".join(posixpath.splitext(name))
        stored_file = "" if file == name else file
        named[name] = photo if name == file == photo.path else replace(photo, path=name, file=stored_file)
    return Album(folder, [named[name] for name in sorted(named)])


def _read_source(
    source: Path, settings: PhotoSettings, skip: Sequence[Path], starts: Sequence[Path]
) -> Album:
    if os.path.isdir(source):  # noqa: PTH112 (Path.is_dir raises without permission)
        return _read_folder(source, settings, skip)
    if not os.path.isfile(source):  # noqa: PTH113
        raise NbnnError(f"There is no folder or file {source}. Check the path.")
    if suffix_of(source.name) in LIST_SUFFIXES:
        return read_photo_list(source, starts, settings)
    if source.suffix in (".bak", ".new"):
        raise NbnnError(f"{source} is a backup. To use it, rename it to have the original's extension.")
    refuse_other_tables(source)
    if suffix_of(source.name) in _HDF5:
        raise NbnnError(
            f"{source} is an HDF5 file, such as a model, not a photo. Give folders, photos or CSV "
            "lists here. `predict` and `update` take the model first, and `train` takes it after -o."
        )
    return Album(source.parent.resolve(), [Photo(source.name)])


def _read_folder(folder: Path, settings: PhotoSettings, skip: Sequence[Path]) -> Album:
    everything = walk(folder, skip)
    files = list(filter(is_photo, everything))
    unread = left_out(folder, everything, has_classes=settings.labels == "folders")
    if any(folder.resolve().is_relative_to(place.resolve()) for place in skip):
        files = without_masks(files)
    if not files:
        advice = " ".join(unread) or "Give a folder with JPEG, PNG, HEIC or other image files."
        raise NbnnError(f"{folder} holds no photos. {advice}")
    for message in unread:
        log.warning(message)
    photos = [Photo(file, folder_label(file) if settings.labels == "folders" else "") for file in files]
    labels = class_names(photos)
    if not (settings.classes and set(settings.classes) <= set(labels)):
        advice = "nbnn train {train} -o model.h5 && nbnn predict model.h5 {test} --labels folders"
        if skip:
            marks = shlex.join(part for path in skip for part in ("--annotations", str(path)))
            advice = f"nbnn train {{train}} {marks.replace('{', '{{').replace('}', '}}')} -o model.h5"
        refuse_parts_as_classes(folder, labels, advice)
        if len(labels) == 1:  # Archives often wrap train/ and test/ in one more folder.
            inner = {folder_label(photo.path.partition("/")[2]) for photo in photos if photo.label} - {""}
            refuse_parts_as_classes(folder / labels[0], sorted(inner) if len(inner) > 1 else [], advice)
    return Album(folder.resolve(), photos)


def of_classes(photos: list[Photo], classes: Sequence[str], sources: Sequence[Path]) -> list[Photo]:
    """Keep the photos of the given classes, or all if `classes` is empty. `sources` is for messages."""
    wanted = {clean_name(name) for name in classes}
    labels = class_names(photos)
    for name in sorted(wanted - set(labels)):
        advice = suggestion(name, labels) if labels else "Classes are its subfolders, and it has none."
        raise NbnnError(f"{listed(sources)} has no class {name!r}. {advice}")
    return [photo for photo in photos if photo.label in wanted] if wanted else photos


def _assign_groups(photos: list[Photo], group_by: str) -> list[Photo]:
    """Set each photo's group from its folder or a regular expression, unless a list already gave it one."""
    pattern = re.compile(group_by)

    def group_of(photo: Photo) -> str:
        if group_by == "folder":
            return clean_name(posixpath.dirname(photo.file or photo.path)) or "."
        match = pattern.search(photo.path)
        return (match[min(1, pattern.groups)] or "") if match else ""

    grouped = [replace(photo, group=photo.group or sys.intern(group_of(photo))) for photo in photos]
    if not any(photo.group for photo in grouped):
        log.warning(f"--group-by {group_by!r} matches no photo's path, such as {photos[0].path}.")
    return grouped
