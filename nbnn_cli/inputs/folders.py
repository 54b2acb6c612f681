"""Listing the files below a folder, and helpers for file names with forward slashes."""

import os
import posixpath
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from nbnn_cli.core.errors import NbnnError, listed
from nbnn_cli.core.limits import MAX_FOLDER_DEPTH
from nbnn_cli.inputs.text import read_error
from nbnn_cli.runtime.output_record import FOLDER_MARK
from nbnn_cli.runtime.progress import log

PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".jp2", ".j2k", ".png", ".gif", ".bmp", ".tif", ".tiff"}
    | {".webp", ".avif", ".heic", ".heif", ".hif", ".pbm", ".pgm", ".ppm", ".pnm"}
)

# Files and folders that archivers, network drives and Windows create, and that are ignored.
_CLUTTER = frozenset({"__macosx", "@eadir", "#recycle", "$recycle.bin", "thumbs.db", "desktop.ini"})


def suffix_of(name: str) -> str:
    return posixpath.splitext(name)[1].lower()


def stem_of(name: str) -> str:
    """The name without its extension, but with its folders."""
    return posixpath.splitext(name)[0]


def is_photo(name: str) -> bool:
    return suffix_of(name) in PHOTO_SUFFIXES


def without_extension(path: str) -> str:
    """Remove the extension if it is a photo's. Other dots may be part of the name, and are kept."""
    return stem_of(path) if is_photo(path) else path


def typed_path(text: str) -> str:
    """Normalise a path that a user typed, perhaps on Windows, to forward slashes and no `./`."""
    return posixpath.normpath(text.strip().replace("\\", "/"))


def walk(folder: Path, skip: Sequence[Path] = ()) -> list[str]:
    """List the relative paths of all non-hidden files below a folder, sorted.

    The subfolders in `skip` and nbnn's own output folders are not entered. A broken link is listed as a file,
    so that it is reported later.

    Links to folders are followed last, and only if the target has not been listed yet, so cycles are
    harmless. The exception is a link directly in `folder`: it names a class, and is followed unless it points
    to `folder` or a parent.
    """
    top = folder.resolve()
    barred = {str(path) for path in (top, *top.parents, *(path.resolve() for path in skip))}
    files, seen, repeats, outputs = [], set(barred), [], []
    waiting = deque([(str(top), "", False)])
    while waiting:
        place, prefix, linked = waiting.popleft()
        depth = prefix.count("/")
        if depth and (place in barred or (linked and place in seen and depth > 1)):
            repeats += [prefix] * (place not in barred)
            continue
        if depth > MAX_FOLDER_DEPTH:
            raise NbnnError(f"{folder} has folders more than {MAX_FOLDER_DEPTH} deep. Give one further down.")
        seen.add(place)
        try:
            entries = _visible_entries(place)
        except OSError as error:
            if not depth:
                raise read_error(folder, error) from error
            log.warning(f"Skipped the folder {place}: {error.strerror}.")
            continue
        if depth and os.path.lexists(Path(place, FOLDER_MARK)):
            outputs.append(folder / prefix)
            continue
        for name, is_folder, is_link in entries:
            if not is_folder:
                files.append(prefix + name)
            else:
                below = os.path.realpath(Path(place, name)), f"{prefix}{name}/", is_link
                (waiting.append if is_link else waiting.appendleft)(below)
    if outputs:
        log.info(
            f"Left out {listed(outputs, 3)}, which nbnn wrote. To read such a folder, give it directly, "
            f"or delete its file {FOLDER_MARK}."
        )
    if repeats:
        log.warning(f"Skipped links in {folder} to folders that are listed already: {listed(repeats, 3)}.")
    return sorted(files, key=lambda file: file.split("/"))


def _visible_entries(folder: str) -> list[tuple[str, bool, bool]]:
    """The tuple (name, is a folder, is a link) for each non-hidden entry of a folder, sorted."""
    with os.scandir(folder) as listing:
        shown = (entry for entry in listing if entry.name[0] != "." and entry.name.lower() not in _CLUTTER)
        return sorted(
            (entry.name, is_folder, entry.is_symlink())
            for entry in shown
            if (is_folder := _is_folder(entry)) is not None
        )


def _is_folder(entry: os.DirEntry[str]) -> bool | None:
    """True for a folder, False for a file, and None for a pipe or a device, on which reading could hang."""
    if entry.is_symlink() and not os.path.exists(entry):  # noqa: PTH110 (Path.exists may raise)
        return False
    return True if entry.is_dir() else False if entry.is_file() else None
