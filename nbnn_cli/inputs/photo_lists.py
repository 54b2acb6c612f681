"""CSV lists of photos, with the columns `path`, and optionally `label` and `group`."""

import os
import sys
import unicodedata
from pathlib import Path

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import Album, Photo, clean_name
from nbnn_cli.inputs.columns import Row, line_error, read_columns
from nbnn_cli.inputs.folders import typed_path

LIST_SUFFIXES = (".csv", ".tsv", ".txt")


def read_photo_list(path: Path) -> Album:
    """The listed photos, each `path` still as the file system spells it.

    The album's folder is the list's own, or the nearest one above it that holds every photo.
    """
    folder = path.parent.resolve()
    rows: dict[str, Row] = {}
    for row in read_columns(path, ["path"], ["label", "group"]):
        if not row["path"]:
            raise line_error(path, row.line, "the path is empty. Fill it in, or delete the row.")
        first = rows.setdefault(_locate(folder, row), row)
        if (first["label"], first["group"]) != (row["label"], row["group"]):
            raise line_error(
                path,
                row.line,
                f"{row['path']} is on line {first.line} too, with another label or group. Delete one row.",
            )
    if not rows:
        raise NbnnError(f"{path} lists no photos. Add a row for each below the header.")
    if not any(map(os.path.isfile, rows)):
        place, row = next(iter(rows.items()))
        raise NbnnError(
            f"None of the photos in {path} exists: line {row.line} means {place}. "
            "Relative paths start at the list's own folder."
        )
    root = os.path.commonpath([folder, *{os.path.dirname(place) for place in rows}])  # noqa: PTH120
    photos = [
        Photo(
            place[len(root) :].lstrip(os.sep).replace(os.sep, "/"),
            sys.intern(clean_name(row["label"])),
            clean_name(row["group"]),
        )
        for place, row in rows.items()
    ]
    return Album(Path(root), photos)


def _locate(folder: Path, row: Row) -> str:
    """The absolute path that a row means. A list and a disk may compose accents differently."""
    typed = typed_path(row["path"])
    spellings = (row.exact("path"), typed, clean_name(typed), unicodedata.normalize("NFD", typed))
    places = (os.path.normpath(folder / spelling) for spelling in spellings)
    return next(filter(os.path.lexists, places), None) or os.path.normpath(folder / typed)
