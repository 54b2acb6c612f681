"""Photo lists: CSV files with a `path` column, and optionally `label`, `group`, `part` and `source`."""

import os
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from nbnn_cli.core.errors import NbnnError, counted, listed
from nbnn_cli.core.photos import Album, Photo, clean_name
from nbnn_cli.core.settings import PhotoSettings
from nbnn_cli.inputs.columns import Row, position_of
from nbnn_cli.inputs.labels import is_no_label, several_labels, warn_of_placeholders
from nbnn_cli.inputs.list_columns import labelled_rows
from nbnn_cli.inputs.list_paths import PathFinder
from nbnn_cli.inputs.part_folders import PART_COLUMNS
from nbnn_cli.inputs.stamps import Stamp, checksum, replaced_names, stamp_position
from nbnn_cli.inputs.text import line_error
from nbnn_cli.runtime.paths import common_folder, path_from
from nbnn_cli.runtime.progress import log

LIST_SUFFIXES = (".csv", ".tsv", ".txt")
USER, MODEL = "user", "model"
"""The values of the `source` column: a person gave the label, or `nbnn label` guessed it."""

_ONE_LABEL = (
    "A model gives a photo one label. For several, train one model per label, each on a list whose column "
    "`label` says yes or no."
)


class Entry(NamedTuple):
    """A row of a photo list, with its resolved file and its normalised label and group."""

    row: Row
    place: str
    """The photo's absolute path, as the file system spells it. The file may be missing."""
    label: str
    group: str

    @property
    def part(self) -> str:
        """The photo's part in the data set's own split, such as "test", in lower case."""
        at = position_of(self.row.header, PART_COLUMNS)
        return "" if at is None else sys.intern(clean_name(self.row.at(at).strip().lower()))


def list_entries(path: Path, starts: Sequence[Path] = ()) -> list[Entry]:
    """Read every row of a list. Paths are relative to one of `starts`, or else to the list's folder."""
    folders = _folders(path, starts)
    rows = labelled_rows(path)
    for row, _ in rows:
        if not row["path"]:
            raise line_error(path, row.line, "the path is empty. Fill it in, or delete the row.")
    # For output of `predict`, do not search nearby folders: they may hold other photos with the same names.
    is_predicted = bool(rows) and {"probability", "status"} <= set(rows[0][0].header)
    places = PathFinder(path, folders).places(rows, may_search=not is_predicted)
    return [
        Entry(row, place, sys.intern(clean_name(label)), clean_name(row["group"]))
        for (row, label), place in zip(rows, places, strict=True)
    ]


def read_photo_list(path: Path, starts: Sequence[Path], settings: PhotoSettings) -> Album:
    """Read a photo list as an album, whose paths are still spelt as on disk (see `join_albums`).

    The album's folder is the deepest one that contains every photo and the folders that the paths are
    relative to.
    """
    entries: dict[str, Entry] = {}
    for entry in _single_labels(path, _resolve_guesses(path, list_entries(path, starts), settings), settings):
        first = entries.setdefault(entry.place, entry)
        if first is not entry and len({(each.label, each.group, each.part) for each in (first, entry)}) > 1:
            raise line_error(
                path,
                entry.row.line,
                f"{entry.row['path']} is on line {first.row.line} too, with another label, group or part. "
                f"Delete one row.{f' {_ONE_LABEL}' if first.label != entry.label else ''}",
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
    root = common_folder([*_folders(path, starts), *{os.path.dirname(place) for place in entries}])  # noqa: PTH120
    photos = [
        Photo(path_from(root, place), entry.label, entry.group, part=entry.part)
        for place, entry in entries.items()
    ]
    return Album(Path(root), photos)


def _resolve_guesses(path: Path, entries: Sequence[Entry], settings: PhotoSettings) -> list[Entry]:
    """Handle the rows whose label `nbnn label` guessed.

    A guess is dropped if another row labels the same photo. Otherwise its photo is kept, but without a label
    unless --use-guesses is given.
    """
    others = _without_guesses(path, entries)
    taken = {entry.place for entry in others}
    guesses = [entry for entry in entries if entry.place not in taken]
    if guesses and not settings.use_guesses:
        log.info(
            f"{path} has {counted(len(guesses), 'guess', 'guesses')}, whose source is {MODEL}. "
            "Guesses count as labels only if train or update is given --use-guesses."
        )
    return others + [entry if settings.use_guesses else entry._replace(label="") for entry in guesses]


def _without_guesses(path: Path, entries: Sequence[Entry]) -> list[Entry]:
    """The rows that are not the model's guesses.

    As in `nbnn label`, a guess that the user has edited counts as the user's label, unless the edit only
    renamed its class throughout.
    """
    if not entries or (at := stamp_position(entries[0].row.header)) is None:
        return [entry for entry in entries if entry.row["source"].casefold() != MODEL]
    stamps = [Stamp.parse(entry.row.at(at).strip(), entry.row.exact("path")) for entry in entries]
    stamped = [(stamp.content, entry.label) for entry, stamp in zip(entries, stamps, strict=True) if stamp]
    renamed = replaced_names(stamped, {label for was, label in stamped if was[1:] == checksum(label)})
    if renamed:
        log.warning(
            f"In {path}, a class's name was replaced throughout by {listed(map(repr, renamed.values()))}. "
            "If a spreadsheet did that by itself, open the file with `nbnn label`, which puts the name right."
        )
    has_sources = any(entry.row["source"] for entry in entries)
    others, corrected = [], []
    for entry, stamp in zip(entries, stamps, strict=True):
        guess = stamp.content[1:] if stamp and stamp.content[0] == MODEL[0] else None
        if entry.row["source"].casefold() != MODEL and (has_sources or not guess):
            others.append(entry)
        elif guess and entry.label and guess != checksum(entry.label) and renamed.get(guess) != entry.label:
            corrected.append(entry)
    if names := [entry.row["path"] for entry in corrected]:
        count = counted(len(names), "edited guess", "edited guesses")
        log.warning(f"{path} has {count}: {listed(names, 3)}. An edited guess counts as your label.")
    return others + corrected


def _single_labels(path: Path, entries: Sequence[Entry], settings: PhotoSettings) -> list[Entry]:
    """Clear labels that mark a missing value, and reject those that list several labels.

    With `--labels none`, lists of labels are cleared instead. A label is always kept if --class names it, if
    `nbnn label` wrote it, or if it is the name of one of its photo's folders.
    """
    labels = dict.fromkeys(entry.label for entry in entries if entry.label)
    missing, several = set(filter(is_no_label, labels)), set(several_labels(labels))
    odd = [entry for entry in entries if entry.label in missing or entry.label in several]
    classes = {*settings.classes, *(entry.label for entry in odd if entry.label in Path(entry.place).parts)}
    classes |= {entry.label for entry in odd if entry.row["source"].casefold() in (USER, MODEL)}
    missing, several = missing - classes, several - classes
    if rows := [entry for entry in odd if entry.label in several]:
        problem = f"{rows[0].label!r} is several labels. The list has {counted(len(rows), 'such row')}."
        if settings.labels != "none":
            advice = f"{_ONE_LABEL} If it is one class's name, join its words with underscores."
            raise line_error(path, rows[0].row.line, f"{problem} {advice}")
        log.warning(f"{path}, line {rows[0].row.line}: {problem} Those count as having no label.")
    if rows := [entry for entry in odd if entry.label in missing]:
        marks = listed(map(repr, sorted(missing)))
        log.warning(f"{path}: treated {marks} as a missing label, in {counted(len(rows), 'row')}.")
    dropped = missing | several
    return [entry._replace(label="") if entry.label in dropped else entry for entry in entries]


def _folders(path: Path, starts: Sequence[Path]) -> list[Path]:
    return [each.resolve() for each in starts or [path.parent]]
