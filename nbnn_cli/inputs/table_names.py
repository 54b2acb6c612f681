"""The photos that a table of predictions lacks.

A row names its photo from the folder that `predict` was given, and two folders may both have an IMG_0001.jpg.
So the hidden record beside the table remembers the folders.
"""

import filecmp
from collections.abc import Container, Iterator
from dataclasses import replace
from pathlib import Path

from nbnn_cli.core.photos import Album, Photo, clean_name
from nbnn_cli.runtime.output_record import Record
from nbnn_cli.runtime.paths import path_from


def remember_folders(table: Path, album: Album, keep_earlier: bool) -> None:
    """Record where the names of the album's photos start. `table` is a resolved path."""
    record = Record(table.parent)
    folders = dict.fromkeys([*record.sources(table) * keep_earlier, *_starts(album)])
    record.set_sources(table, [path_from(table.parent, folder) for folder in folders])


def unlisted(table: Path, album: Album, listed: Container[str]) -> Iterator[Photo]:
    """The photos with no row. One whose name another photo has taken gets its folder in front."""
    earlier = Record(table.parent).sources(table)
    if earlier in ([], _starts(album)[:1]):
        yield from (photo for photo in album.photos if photo.path not in listed)
        return
    for photo in album.photos:
        file = photo.location(album.folder)
        endings = [clean_name(file.relative_to(folder).as_posix()) for folder in file.parents]
        owners = {
            name: next((folder / name for folder in earlier if (folder / name).is_file()), None)
            for name in (photo.path, *endings)
            if name in listed
        }
        if file in owners.values():
            continue
        if photo.path not in owners:
            yield photo
        # Where the row's own photo is gone, or is equal to this one, the folder was moved or copied.
        elif (owner := owners[photo.path]) and file.is_file() and not filecmp.cmp(owner, file, shallow=False):
            longer = (name for name in endings if len(name) > len(photo.path) and name not in listed)
            yield replace(photo, path=next(longer, file.as_posix()), file=photo.file or photo.path)


def _starts(album: Album) -> list[Path]:
    """The folders at which the photos' names start."""
    starts = {each.location(album.folder).parts[: -1 - each.path.count("/")] for each in album.photos}
    return [Path(*parts) for parts in sorted(starts)]
