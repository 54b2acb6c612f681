"""`--sort`: a copy of each photo in the folder of its label. No photo is moved, altered or overwritten.

Each copy has a name that no other class folder has, and a table gives its original. So a copy can be traced
when cameras reuse names, also after someone has moved it to another class.
"""

import csv
import itertools
import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from nbnn_cli.core.errors import counted, listed
from nbnn_cli.core.photos import UNREADABLE, Album, Photo, valid_text
from nbnn_cli.core.predictions import UNLABELLED_FOLDERS
from nbnn_cli.reports.photo_finder import PhotoFinder
from nbnn_cli.runtime.atomic import locked, move_into_place, scratch, short_name
from nbnn_cli.runtime.csv_files import unescaped, write_csv
from nbnn_cli.runtime.digests import file_digest
from nbnn_cli.runtime.folder_names import folder_names
from nbnn_cli.runtime.output_record import FOLDER_MARK, make_output_folder
from nbnn_cli.runtime.outputs import check_folder
from nbnn_cli.runtime.progress import log, progress
from nbnn_cli.storage.axes import read_axes
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.predictions import KINDS, read_predictions

_ORIGINALS = "originals.csv"


def check_sorting(target: Path, classes: Iterable[str]) -> None:
    """Refuse, before any work, a place in which the folders cannot be made."""
    for folder in (target, *_class_folders(target, classes)):
        check_folder(folder, "--sort")


def sort_photos(predictions: Path, target: Path, moved_to: Path | None = None) -> None:
    """Copy the photos of a predictions file."""
    with Reader(predictions, *KINDS) as reader:
        classes, home = read_axes(reader).classes, PhotoFinder(reader, moved_to).folder
        photos = [replace(each.photo, label=each.label) for each in read_predictions(reader)]
    copy_sorted(photos, classes, home, target)


def copy_sorted(photos: Iterable[Photo], classes: Iterable[str], home: Path, target: Path) -> list[str]:
    """Give each photo in `home` one copy, in the folder of its label or else of its status.

    A copy from an earlier run is moved if the photo's label has changed, unless a person has moved it.
    Returns the copies that were left under another label for that reason.
    """
    names, wanted, lost = _folder_names(classes), [], []
    for photo in photos:
        name = names.get(photo.label) or UNLABELLED_FOLDERS.get(photo.status, UNLABELLED_FOLDERS[UNREADABLE])
        file = photo.location(home)
        if os.path.isfile(file) and (digest := file_digest(file)):  # noqa: PTH113
            wanted.append((file, digest, name))
        else:
            lost.append(photo.path)

    with scratch(target / "photo") as temporary, locked(target / _ORIGINALS):  # Shards may run at once.
        make_output_folder(target)
        is_ours = (target / FOLDER_MARK).exists()  # If so, also search folders that a person added.
        folders = target.glob("[!.]*/") if is_ours else _class_folders(target, names)
        present = sorted(file for folder in folders for file in folder.glob("[!.]*"))
        originals, taken = _read_originals(target), {file.name.casefold() for file in present}
        missing, moved, stayed = _use_earlier_copies(wanted, present, originals)
        copies = {f"{name}/{_free_name(file.name, taken)}": file for file, name in missing}
        # If an old row has the name of a new copy, its own copy was deleted. Drop the row.
        reused = {Path(copy).name for copy in copies}
        rows = {copy: file for copy, file in originals.items() if Path(copy).name not in reused}
        rows |= {valid_text(copy): valid_text(str(file)) for copy, file in copies.items()}
        write_csv(target / _ORIGINALS, ["copy", "original"], sorted(rows.items()))
        with progress("Sorting", len(copies)) as bar:
            for copy, file in copies.items():
                shutil.copyfile(file, temporary)
                os.utime(temporary, ns=(file.stat().st_atime_ns, file.stat().st_mtime_ns))
                (target / copy).parent.mkdir(exist_ok=True)
                move_into_place(temporary, target / copy)
                bar.update()

    log.info(f"Copied {counted(len(copies), 'photo')} into {target}. {_ORIGINALS} there names the originals.")
    if moved:
        log.info(f"Moved {counted(moved, 'earlier copy', 'earlier copies')} to another label.")
    if stayed:
        log.info(
            f"Left {counted(len(stayed), 'photo')} under another label than this run's, since nbnn did not "
            f"put them there: {listed(stayed, 3)}."
        )
    if lost:
        log.warning(f"{counted(len(lost), 'photo')} could not be opened, and got no copy: {listed(lost, 3)}.")
    return stayed


def without_sorted_copies(album: Album, target: Path, classes: Iterable[str]) -> Album:
    """The album without the sorted copies of its other photos, as when it is sorted into its own folder."""
    folders = set(_class_folders(target.resolve(), classes))
    files = [photo.location(album.folder) for photo in album.photos]
    inside = {file: file_digest(file) for file in files if file.parent in folders}
    outside = {file_digest(file) for file in files if inside and file not in inside}
    kept = [photo for photo, file in zip(album.photos, files, strict=True) if inside.get(file) not in outside]
    if copies := len(files) - len(kept):
        log.info(f"Left out {counted(copies, 'sorted copy', 'sorted copies')} in {target}.")
    return replace(album, photos=kept)


def _folder_names(classes: Iterable[str]) -> dict[str, str]:
    return folder_names(classes, [*UNLABELLED_FOLDERS.values(), _ORIGINALS])


def _class_folders(target: Path, classes: Iterable[str]) -> list[Path]:
    return [target / name for name in (*_folder_names(classes).values(), *UNLABELLED_FOLDERS.values())]


def _read_originals(target: Path) -> dict[str, str]:
    """The original of each copy, by the copy's path within the folder."""
    try:
        with (target / _ORIGINALS).open(encoding="utf-8-sig", errors="replace", newline="") as stream:
            return {unescaped(row[0]): row[1] for row in list(csv.reader(stream))[1:] if len(row) > 1}
    except (OSError, csv.Error):
        return {}


def _use_earlier_copies(
    wanted: Sequence[tuple[Path, str, str]], present: Sequence[Path], originals: dict[str, str]
) -> tuple[list[tuple[Path, str]], int, list[str]]:
    """Pair photos, each as file, digest and folder name, with the files `present` in the class folders.

    A copy that is still where `originals` has it moves to its new folder, and its row with it. Returns the
    photos that lack a copy, the number of copies moved, and those that stay under another label.
    """
    sizes, held = {file.stat().st_size for file, _, _ in wanted}, defaultdict(list)
    for copy in present:
        if copy.is_file() and copy.stat().st_size in sizes:
            held[file_digest(copy)].append(copy)
    in_place = {copy.parent.resolve() / copy.name for copy in present}
    missing, moved, stayed = [], 0, []
    for file, digest, name in sorted(wanted, key=lambda each: each[0] in in_place):
        if not held[digest]:
            missing += [(file, name)] * (file not in in_place)
            continue
        copy = max(held[digest], key=lambda each: each.parent.name == name)
        held[digest].remove(copy)
        if copy.parent.name == name:
            continue
        row, destination = (
            valid_text(f"{copy.parent.name}/{copy.name}"),
            copy.parent.parent / name / copy.name,
        )
        if row in originals and not os.path.lexists(destination):
            destination.parent.mkdir(exist_ok=True)
            copy.rename(destination)
            originals[valid_text(f"{name}/{copy.name}")] = originals.pop(row)
            moved += 1
        else:
            stayed.append(row)
    return missing, moved, stayed


def _free_name(name: str, taken: set[str]) -> str:
    """The name, or else the first of a~2.jpg, a~3.jpg and so on that is free. It is added to `taken`."""
    stem, suffix = short_name(Path(Path(name).stem)), Path(name).suffix
    names = itertools.chain([name], (f"{stem}~{number}{suffix}" for number in itertools.count(2)))
    free = next(each for each in names if each.casefold() not in taken)
    taken.add(free.casefold())
    return free
