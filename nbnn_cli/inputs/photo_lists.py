"""CSV lists of photos, with the columns `path`, and optionally `label` and `group`."""

import os
import sys
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from nbnn_cli.core.errors import NbnnError, counted
from nbnn_cli.core.photos import Album, Photo, clean_name
from nbnn_cli.inputs.columns import Row, line_error, read_columns
from nbnn_cli.inputs.folders import typed_path
from nbnn_cli.runtime.progress import log

LIST_SUFFIXES = (".csv", ".tsv", ".txt")


def read_photo_list(path: Path, starts: Sequence[Path] = ()) -> Album:
    """The listed photos, each `path` still as the file system spells it.

    Paths start at one of `starts`, by default the list's own folder. The album's folder is the nearest one
    that holds those and every photo.
    """
    folders = [each.resolve() for each in starts or [path.parent]]
    rows: dict[str, Row] = {}
    for row in read_columns(path, ["path"], ["label", "group"]):
        if not row["path"]:
            raise line_error(path, row.line, "the path is empty. Fill it in, or delete the row.")
        first = rows.setdefault(_locate(folders, row), row)
        if (first["label"], first["group"]) != (row["label"], row["group"]):
            raise line_error(
                path,
                row.line,
                f"{row['path']} is on line {first.line} too, with another label or group. Delete one row.",
            )
    if not rows:
        raise NbnnError(f"{path} lists no photos. Add a row for each below the header.")
    if missing := [place for place in rows if not os.path.isfile(place)]:  # noqa: PTH113
        where = (
            f"line {rows[missing[0]].line} means {missing[0]}. Relative paths start at the list's own "
            "folder, or at --photos DIR: for a table from `predict`, that is the folder that it was given."
        )
        if len(missing) == len(rows):
            raise NbnnError(f"None of the photos in {path} exists: {where}")
        log.warning(f"Cannot find {counted(len(missing), 'photo')} of {path}: {where}")
    root = os.path.commonpath([*folders, *{os.path.dirname(place) for place in rows}])  # noqa: PTH120
    photos = [
        Photo(
            place[len(root) :].lstrip(os.sep).replace(os.sep, "/"),
            sys.intern(clean_name(row["label"])),
            clean_name(row["group"]),
        )
        for place, row in rows.items()
    ]
    return Album(Path(root), photos)


def _locate(folders: Sequence[Path], row: Row) -> str:
    """The absolute path that a row means. A list and a disk may compose accents differently."""
    typed = typed_path(row["path"])
    spellings = (row.exact("path"), typed, clean_name(typed), unicodedata.normalize("NFD", typed))
    places = (os.path.normpath(folder / spelling) for folder in folders for spelling in spellings)
    return next(filter(os.path.lexists, places), None) or os.path.normpath(folders[0] / typed)
