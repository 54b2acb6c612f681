"""Finding the photos that are not yet in a predictions CSV, for `predict --only-new`.

A row names its photo relative to the folder that `predict` was given, and different folders may each have an
IMG_0001.jpg. To tell them apart, the folders are remembered in the hidden output record beside the CSV file.
"""

import filecmp
from collections.abc import Container, Iterator
from dataclasses import replace
from pathlib import Path

from nbnn_cli.core.photos import Album, Photo, clean_name
from nbnn_cli.runtime.output_record import Record
from nbnn_cli.runtime.paths import path_from


def remember_folders(table: Path, album: Album, keep_earlier: bool) -> None:
    """Record the folders that the album's photo names are relative to. `table` must be a resolved path."""
    record = Record(table.parent)
    folders = dict.fromkeys([*record.sources(table) * keep_earlier, *_starts(album)])
    record.set_sources(table, [path_from(table.parent, folder) for folder in folders])


def unlisted(table: Path, album: Album, listed: Container[str]) -> Iterator[Photo]:
    """Yield the photos that have no row in `table`, whose photo names are `listed`.

    A new photo with the same name as a listed one is renamed by putting its folder in front.
    """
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
        # If the listed photo is gone, or is identical to this one, its folder was only moved or copied.
        elif (owner := owners[photo.path]) and file.is_file() and not filecmp.cmp(owner, file, shallow=False):
            longer = (name for name in endings if len(name) > len(photo.path) and name not in listed)
            yield replace(photo, path=next(longer, file.as_posix()), file=photo.file or photo.path)


def _starts(album: Album) -> list[Path]:
    """The folders that the photos' names are relative to."""
    starts = {each.location(album.folder).parts[: -1 - each.path.count("/")] for each in album.photos}
    return [Path(*parts) for parts in sorted(starts)]
