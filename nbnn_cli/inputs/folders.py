"""The files that a person sees in a folder, and the names under which we know them."""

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


def walk(folder: Path, skip: Sequence[Path] = ()) -> list[str]:
    """The relative path of each visible file below a folder, in a fixed order.

    Subfolders in `skip` are not entered, nor are those that nbnn made for its outputs. A broken link counts
    as a file, so that it gets reported. Links are followed last, and only to folders that are not listed yet,
    so circles and webs of links add nothing. But a link directly in the folder names a class, and is
    followed unless it leads up.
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
            entries = _visible(place)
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
            f"Left out {listed(outputs, 3)}, which nbnn wrote. To have such a folder read, name it outright, "
            f"or delete its file {FOLDER_MARK}."
        )
    if repeats:
        log.warning(f"Skipped links in {folder} to folders that are listed already: {listed(repeats, 3)}.")
    return sorted(files, key=lambda file: file.split("/"))


def _visible(folder: str) -> list[tuple[str, bool, bool]]:
    """Each entry's name, whether it is a folder, and whether it is a link."""
    with os.scandir(folder) as listing:
        shown = (entry for entry in listing if entry.name[0] != "." and entry.name.lower() not in _CLUTTER)
        return sorted(
            (entry.name, is_folder, entry.is_symlink())
            for entry in shown
            if (is_folder := _kind(entry)) is not None
        )


def _kind(entry: os.DirEntry[str]) -> bool | None:
    """True for a folder, False for a file, None for a pipe or device, on which reading would hang."""
    if entry.is_symlink() and not os.path.exists(entry):  # noqa: PTH110 (Path.exists may raise)
        return False
    return True if entry.is_dir() else False if entry.is_file() else None
