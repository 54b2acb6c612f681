"""Split files: CSV with the columns `path`, `part` and optionally `label`."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from nbnn_cli.core.errors import NbnnError, suggestion
from nbnn_cli.core.photos import Photo, class_names, clean_name
from nbnn_cli.core.settings import require
from nbnn_cli.inputs.albums import warn_of_lookalikes
from nbnn_cli.inputs.columns import Row, line_error, read_columns
from nbnn_cli.inputs.folders import typed_path
from nbnn_cli.runtime.digests import digest_of
from nbnn_cli.runtime.outputs import AnyPath

_LEAVES_ITS_FOLDER = re.compile(r"/|\.\./|[A-Za-z]:/")


def read_split(path: Path, photos: Sequence[Photo]) -> dict[str, list[tuple[int, Photo]]]:
    """Each part, named in lower case: its photos with their row numbers in `photos`, in that order.

    A label in the split replaces the photo's own. A row with an empty part is in none.
    """
    numbers = {photo.path: number for number, photo in enumerate(photos)}
    rows: dict[int, Row] = {}
    for row in read_columns(path, ["path", "part"], ["label"]):
        number = _number_of(row, numbers)
        if number is None:
            example = f", such as {photos[0].path!r}" if photos else ""
            raise line_error(
                path,
                row.line,
                f"{row['path']!r} matches no photo. Paths are relative to the extracted folder{example}.",
            )
        if number in rows:
            raise line_error(
                path, row.line, f"{row['path']} is on line {rows[number].line} too. Delete one row."
            )
        rows[number] = row
    known = set(class_names(photos))
    parts = defaultdict(list)
    for number, row in sorted(rows.items()):
        if row["part"]:
            label = row.exact("label") if row.exact("label") in known else clean_name(row["label"])
            photo = replace(photos[number], label=label) if label else photos[number]
            parts[row["part"].lower()].append((number, photo))
    if not parts:
        raise NbnnError(f"{path} puts no photo in any part. Add rows whose part is train, tune or test.")
    warn_of_lookalikes(class_names(photo for members in parts.values() for _, photo in members))
    return dict(parts)


def _number_of(row: Row, numbers: Mapping[str, int]) -> int | None:
    typed = clean_name(typed_path(row["path"]))
    spellings = [row.exact("path"), typed]
    if _LEAVES_ITS_FOLDER.match(typed):  # A full path ends in the photo's name.
        spellings += [typed[slash.end() :] for slash in re.finditer("/", typed)]
    return next((numbers[spelling] for spelling in spellings if spelling in numbers), None)


def chosen_part(
    photos: Sequence[Photo], split: AnyPath | None, part: str | None
) -> tuple[list[tuple[int, Photo]], dict[str, str]]:
    """A part's photos with their rows, or all without a split, and the entry among a header's inputs."""
    require((split is None) == (part is None), "--split and --part go together.")
    if split is None or part is None:
        return list(enumerate(photos)), {}
    parts = read_split(Path(split), photos)
    if part.lower() not in parts:
        raise NbnnError(f"{split} has no part {part!r}. {suggestion(part, parts)}")
    chosen = parts[part.lower()]
    return chosen, {"split": digest_of([(photo.path, photo.label) for _, photo in chosen])}
