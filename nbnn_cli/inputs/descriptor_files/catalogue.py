"""Matching descriptor files to the photos that they describe."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import Album, Photo, class_names, clean_name
from nbnn_cli.inputs.albums import folder_label, join_albums
from nbnn_cli.inputs.descriptor_files.imported import Imported
from nbnn_cli.inputs.descriptor_files.named_arrays import matrix_error
from nbnn_cli.inputs.folders import is_photo, stem_of, walk
from nbnn_cli.inputs.labels import warn_of_lookalikes
from nbnn_cli.inputs.part_folders import refuse_parts_as_classes
from nbnn_cli.runtime.paths import path_from
from nbnn_cli.runtime.progress import log


@dataclass(frozen=True, slots=True)
class Entry:
    """A lazy reference to the descriptors of one kind for one photo."""

    file: Path
    format: str
    photo: str
    """The photo's path relative to the source folder, as the file states it. It may lack its extension."""
    kind: str
    read: Callable[[], Imported]


@dataclass(frozen=True)
class Source:
    """One of the folders given to `nbnn import`, with the descriptor files and other files in it."""

    folder: Path
    entries: list[Entry]
    other_files: list[str]


@dataclass(frozen=True)
class Item:
    """One photo, with its descriptor entries by kind."""

    photo: Photo
    picture: Path | None
    """The photo's own file, if it was found."""
    entries: dict[str, Entry]


def split_name(path: str, default_kind: str) -> tuple[str, str]:
    """Split a file's name into photo and descriptor kind: `a/b___sift.txt` gives `a/b` and `sift`."""
    folder, name = posixpath.split(stem_of(path))
    stem, _, kind = name.rpartition("___")
    if stem and kind:
        return posixpath.join(folder, stem), clean_name(kind)
    return stem_of(path), default_kind


def catalogue(sources: Sequence[Source], photos: Path | None) -> tuple[Path, list[Item]]:
    """Group the entries by photo. Returns the photos' folder, and the items sorted by name.

    The photo files are looked for in `photos` and beside the descriptors. Names and labels follow the same
    rules as in `extract`.
    """
    elsewhere = _Pictures(photos) if photos else None
    entries: dict[Path, dict[str, Entry]] = defaultdict(dict)
    pictures: dict[Path, Path] = {}
    albums = []
    for source in sources:
        folder, beside = source.folder.resolve(), _Pictures(source.folder)
        names = {}
        for entry in source.entries:
            name, picture = _identify(entry.photo, folder, beside, elsewhere)
            names[name] = Photo(name, folder_label(name))
            _add(entries[folder / name], entry, name)
            if picture:
                pictures[folder / name] = picture
        advice = "nbnn import {train} -o train.h5 && nbnn import {test} -o test.h5"
        refuse_parts_as_classes(source.folder, class_names(names.values()), advice)
        albums.append(Album(folder, list(names.values())))
    if photos and not any(picture.is_relative_to(photos.resolve()) for picture in pictures.values()):
        log.warning(f"No photo under {photos} has the name and the subfolder of a descriptor file.")
    album = join_albums(albums)
    warn_of_lookalikes(class_names(album.photos))
    home = photos.resolve() if photos else album.folder
    items = []
    for photo in album.photos:
        place = photo.location(album.folder)
        file = path_from(home, pictures[place]) if place in pictures else photo.path
        photo = replace(photo, file="" if file == photo.path else file)
        items.append(Item(photo, pictures.get(place), entries[place]))
    return home, items


def refuse_matrix(item: Item, sources: Sequence[Source], photos: Path | None) -> None:
    """Raise NbnnError if a file seems to hold one row per photo for a whole data set.

    That is assumed if it matches no photo, and has as many rows as there are photos, or as a text file beside
    it has lines.
    """
    entry = next(iter(item.entries.values()))
    if item.picture or (found := entry.read()).xy is not None or found.grid or len(found.vectors) < 2:
        return
    counts = {sum(map(is_photo, walk(photos or entry.file.parent)))}
    for file in (source.folder / name for source in sources for name in source.other_files):
        if file.parent == entry.file.parent and file.suffix.lower() in (".txt", ".csv", ".tsv"):
            lines = len(file.read_bytes().strip().splitlines())
            counts |= {lines, lines - 1}
    if len(found.vectors) in counts:
        raise matrix_error(entry.file)


class _Pictures:
    """An index of the photos below a folder, by their path with and without the extension."""

    def __init__(self, folder: Path) -> None:
        files = [file for file in walk(folder) if is_photo(file)]
        self.folder = folder.resolve()
        self.files = {clean_name(name): file for file in reversed(files) for name in (file, stem_of(file))}


def _identify(
    stated: str, folder: Path, beside: _Pictures, elsewhere: _Pictures | None
) -> tuple[str, Path | None]:
    """Find the photo that a descriptor file names. Returns its full name, and its file or None."""
    places = [(elsewhere, ""), (elsewhere, f"{folder.name}/"), (beside, "")]
    for name in _shortened(stated):
        for pictures, prefix in places:
            if pictures and (file := pictures.files.get(clean_name(prefix + name))):
                folder_part = posixpath.dirname(name)
                return posixpath.join(folder_part, posixpath.basename(file)), pictures.folder / file
    return next(filter(is_photo, _shortened(stated)), stated), None


def _shortened(name: str) -> Iterable[str]:
    """Yield a name with its suffixes removed one by one: `a.jpg.hesaff`, `a.jpg`, `a`. `.1` is no suffix."""
    yield name
    while posixpath.splitext(name)[1][1:2].isalpha():
        yield (name := stem_of(name))


def _add(by_kind: dict[str, Entry], entry: Entry, name: str) -> None:
    first = by_kind.setdefault(entry.kind, entry)
    if first is not entry and (first.photo != entry.photo or not first.file.samefile(entry.file)):
        raise NbnnError(
            f"{first.file} and {entry.file} both describe {name}. Choose one with --format, or end "
            "their names in ___KIND before the extension to import both."
        )
