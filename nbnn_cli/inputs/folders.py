"""The files that a person sees in a folder, and the names under which we know them."""

import os
import posixpath
from collections.abc import Iterator, Sequence
from pathlib import Path

from nbnn_cli.inputs.text import read_error
from nbnn_cli.runtime.progress import log

PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".jp2", ".j2k", ".png", ".gif", ".bmp", ".tif", ".tiff"}
    | {".webp", ".avif", ".heic", ".heif", ".hif", ".pbm", ".pgm", ".ppm", ".pnm"}
)

# What archivers, NAS boxes and Windows put among people's files.
_CLUTTER = frozenset({"__macosx", "@eadir", "#recycle", "$recycle.bin", "thumbs.db", "desktop.ini"})


def suffix_of(name: str) -> str:
    return posixpath.splitext(name)[1].lower()


def stem_of(name: str) -> str:
    """The name without its extension, but with its folders."""
    return posixpath.splitext(name)[0]


def is_photo(name: str) -> bool:
    return suffix_of(name) in PHOTO_SUFFIXES


def typed_path(text: str) -> str:
    """A path that someone typed, perhaps on Windows, with forward slashes and no `./`."""
    return posixpath.normpath(text.strip().replace("\\", "/"))


def walk(folder: Path, skip: Sequence[Path] = ()) -> Iterator[str]:
    """The relative path of each visible file below a folder, through symlinks, in a fixed order.

    Subfolders in `skip` are not entered. A broken link counts as a file, so that it gets reported.
    """
    place = folder.resolve()
    barred = {str(path) for path in (place, *place.parents, *(path.resolve() for path in skip))}
    try:
        yield from _walk(str(place), "", barred)
    except OSError as error:
        raise read_error(folder, error) from error


def _walk(folder: str, prefix: str, barred: set[str]) -> Iterator[str]:
    """`barred` holds the folders on the way here too, since a link to one of them is a loop."""
    with os.scandir(folder) as listing:
        visible = (entry for entry in listing if entry.name[0] != "." and entry.name.lower() not in _CLUTTER)
        entries = sorted(
            (entry.name, is_folder) for entry in visible if (is_folder := _kind(entry)) is not None
        )
    for name, is_folder in entries:
        if not is_folder:
            yield prefix + name
        elif (place := os.path.realpath(Path(folder, name))) not in barred:
            try:
                yield from _walk(place, f"{prefix}{name}/", barred | {place})
            except OSError as error:
                log.warning(f"Skipped the folder {place}: {error.strerror}.")


def _kind(entry: os.DirEntry[str]) -> bool | None:
    """True for a folder, False for a file, None for a pipe or device, on which reading would hang."""
    if entry.is_symlink() and not os.path.exists(entry):  # noqa: PTH110 (Path.exists may raise)
        return False
    return True if entry.is_dir() else False if entry.is_file() else None
