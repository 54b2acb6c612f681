"""CSV lists of photos, with the columns `path`, and optionally `label`, `group` and `source`."""

import os
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from nbnn_cli.core.errors import NbnnError, counted
from nbnn_cli.core.photos import Album, Photo, clean_name
from nbnn_cli.inputs.columns import Row
from nbnn_cli.inputs.folders import typed_path
from nbnn_cli.inputs.labels import warn_of_placeholders
from nbnn_cli.inputs.list_columns import labelled_rows
from nbnn_cli.inputs.list_paths import PathFinder
from nbnn_cli.inputs.text import line_error
from nbnn_cli.runtime.progress import log

LIST_SUFFIXES = (".csv", ".tsv", ".txt")
USER, MODEL = "user", "model"
"""In the column `source`: a person gave the label, or `nbnn label` guessed it."""


class Entry(NamedTuple):
    """A row of a list, and what it means."""

    row: Row
    place: str
    """The photo's absolute path, as the file system spells it. The file may be missing."""
    label: str
    group: str


def list_entries(path: Path, starts: Sequence[Path] = ()) -> list[Entry]:
    """Every row of a list. Its paths start at one of `starts`, by default the list's own folder."""
    folders = _folders(path, starts)
    rows = labelled_rows(path)
    for row, _ in rows:
        if not row["path"]:
            raise line_error(path, row.line, "the path is empty. Fill it in, or delete the row.")
    finder = PathFinder(path)
    places = [finder.find(folders, row) for row, _ in rows]
    # The photos of a table from `predict` can be anywhere, and those nearby may only share their names.
    if rows and not any(places) and "status" not in rows[0][0].columns:
        places = finder.find_below(folders[0], rows)
    return [
        Entry(
            row,
            place or os.path.normpath(folders[0] / typed_path(row["path"])),
            sys.intern(clean_name(label)),
            clean_name(row["group"]),
        )
        for (row, label), place in zip(rows, places, strict=True)
    ]


def read_photo_list(path: Path, starts: Sequence[Path] = (), use_guesses: bool = False) -> Album:
    """The listed photos, each `path` still as the file system spells it.

    The album's folder is the nearest one that holds every photo, and the folders at which the paths start.
    """
    entries: dict[str, Entry] = {}
    for entry in _sifted(path, list_entries(path, starts), use_guesses):
        first = entries.setdefault(entry.place, entry)
        if (first.label, first.group) != (entry.label, entry.group):
            raise line_error(
                path,
                entry.row.line,
                f"{entry.row['path']} is on line {first.row.line} too, with another label or group. "
                "Delete one row.",
            )
    if not entries:
        raise NbnnError(f"{path} lists no photos. Add a row for each below the header.")
    if missing := [place for place in entries if not os.path.isfile(place)]:  # noqa: PTH113
        where = (
            f"line {entries[missing[0]].row.line} means {missing[0]}. Relative paths start at the list's own "
            "folder, or at --photos DIR: for a table from `predict`, that is the folder that it was given."
        )
        if len(missing) == len(entries):
            raise NbnnError(f"None of the photos in {path} exists: {where}")
        log.warning(f"Cannot find {counted(len(missing), 'photo')} of {path}: {where}")
    warn_of_placeholders(path, Counter(entry.label for entry in entries.values()))
    root = os.path.commonpath([*_folders(path, starts), *{os.path.dirname(place) for place in entries}])  # noqa: PTH120
    photos = [
        Photo(place[len(root) :].lstrip(os.sep).replace(os.sep, "/"), entry.label, entry.group)
        for place, entry in entries.items()
    ]
    return Album(Path(root), photos)


def _sifted(path: Path, entries: Sequence[Entry], use_guesses: bool) -> list[Entry]:
    """A guess gives way to another row about the same photo. Alone, it is a label only if wanted."""
    others = [entry for entry in entries if entry.row["source"].casefold() != MODEL]
    taken = {entry.place for entry in others}
    guesses = [entry for entry in entries if entry.place not in taken]
    if guesses and not use_guesses:
        log.info(
            f"{path} has {counted(len(guesses), 'guess', 'guesses')}, whose source is {MODEL}. "
            "A guess is no label, unless train or update is given --use-guesses."
        )
    return others + [entry if use_guesses else entry._replace(label="") for entry in guesses]


def _folders(path: Path, starts: Sequence[Path]) -> list[Path]:
    return [each.resolve() for each in starts or [path.parent]]
