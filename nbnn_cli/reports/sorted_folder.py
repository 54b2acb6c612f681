"""`--sort`: a copy of each photo in the folder of its label. Nothing is moved, altered or overwritten."""

import contextlib
import itertools
import os
import shutil
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from nbnn_cli.core.errors import NbnnError, counted, listed
from nbnn_cli.core.photos import UNREADABLE, Photo
from nbnn_cli.core.predictions import UNLABELLED_FOLDERS
from nbnn_cli.reports.photo_finder import PhotoFinder
from nbnn_cli.runtime.digests import file_digest
from nbnn_cli.runtime.folder_names import folder_names
from nbnn_cli.runtime.outputs import check_outputs, publish, scratch, short_name
from nbnn_cli.runtime.progress import log, progress
from nbnn_cli.storage.axes import read_axes
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.predictions import KINDS, read_predictions


def check_sorting(target: Path, classes: Iterable[str]) -> None:
    """Refuse, before any work, a place in which the folders cannot be made."""
    folders = [target / name for name in (*_names(classes).values(), *UNLABELLED_FOLDERS.values())]
    for folder in (target, *folders):
        if os.path.lexists(folder) and not os.path.isdir(folder):  # noqa: PTH112 (Path.is_dir may raise)
            raise NbnnError(f"{folder} is a file, where --sort needs a folder. Sort into another place.")
    for folder in folders:
        check_outputs([folder / ".photo"], [])


def sort_photos(predictions: Path, target: Path, moved_to: Path | None = None) -> None:
    """Copy the photos of a predictions file."""
    with Reader(predictions, *KINDS) as reader:
        classes, home = read_axes(reader).classes, PhotoFinder(reader.header, moved_to).folder
        photos = [replace(each.photo, label=each.label) for each in read_predictions(reader)]
    copy_sorted(photos, classes, home, target)


def copy_sorted(photos: Iterable[Photo], classes: Iterable[str], home: Path, target: Path) -> None:
    """Copy photos from `home`, by label or else by status. A copy that is there is not made again."""
    names, wanted, lost = _names(classes), defaultdict(list), []
    for photo in photos:
        name = names.get(photo.label) or UNLABELLED_FOLDERS.get(photo.status, UNLABELLED_FOLDERS[UNREADABLE])
        file = photo.location(home)
        if os.path.isfile(file) and (digest := file_digest(file)):  # noqa: PTH113
            wanted[name].append((file, digest))
        else:
            lost.append(photo.path)

    sizes = {file.stat().st_size for files in wanted.values() for file, _ in files}
    held = {name: _contents(target / name, sizes) for name in (*names.values(), *UNLABELLED_FOLDERS.values())}
    places = {(target / name).resolve() for name in held}
    missing = {name: _missing(files, held[name], places) for name, files in wanted.items()}
    with progress("Sorting", sum(map(len, missing.values()))) as bar:
        for name, files in missing.items():
            with scratch(target / name / "photo") as temporary:
                for file in files:
                    shutil.copyfile(file, temporary)
                    os.utime(temporary, ns=(file.stat().st_atime_ns, file.stat().st_mtime_ns))
                    publish(temporary, _reserved(target / name / file.name))
                    bar.update()

    log.info(f"Copied {counted(sum(map(len, missing.values())), 'photo')} into {target}.")
    if lost:
        log.warning(f"{counted(len(lost), 'photo')} could not be opened, and got no copy: {listed(lost, 3)}.")
    folders_with = Counter(itertools.chain.from_iterable(held.values()))
    if twice := [
        file.name
        for name, files in wanted.items()
        for file, digest in files
        if folders_with[digest] > (digest in held[name])
    ]:
        log.warning(
            f"{target} already had {counted(len(twice), 'photo')} under another label, and now has both: "
            f"{listed(twice, 3)}. Delete the wrong copies before you train on it."
        )


def _names(classes: Iterable[str]) -> dict[str, str]:
    return folder_names(classes, UNLABELLED_FOLDERS.values())


def _contents(folder: Path, sizes: Collection[int]) -> Counter[str]:
    """How many files have each digest, among those of the given sizes."""
    files = (file for file in folder.glob("[!.]*") if file.is_file())
    return Counter(file_digest(file) for file in files if file.stat().st_size in sizes)


def _missing(files: Sequence[tuple[Path, str]], held: Counter[str], places: Collection[Path]) -> list[Path]:
    """The files that a folder still lacks. Each has its own copy, unless it is itself a sorted copy."""
    missing, needed = [], Counter[str]()
    for is_sorted, file, digest in sorted(
        (file.parent.resolve() in places, file, digest) for file, digest in files
    ):
        if not (is_sorted and needed[digest]):
            needed[digest] += 1
            if needed[digest] > held[digest]:
                missing.append(file)
    return missing


def _reserved(path: Path) -> Path:
    """The path, or else the first of a~2.jpg, a~3.jpg and so on that is free, as a new, empty file.

    Creating it is the test, so that two shards that sort into one folder cannot choose the same name.
    """
    stem, number = short_name(Path(path.stem)), 1
    while True:
        with contextlib.suppress(FileExistsError):
            path.touch(exist_ok=False)
            return path
        number += 1
        path = path.with_name(f"{stem}~{number}{path.suffix}")
