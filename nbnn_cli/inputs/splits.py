"""Train/test splits: split files (CSV with `path`, `part` and optionally `label`), and data sets' own."""

import difflib
import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from nbnn_cli.core.errors import NbnnError, counted, listed, suggestion
from nbnn_cli.core.photos import Photo, class_names, clean_name
from nbnn_cli.core.settings import require
from nbnn_cli.inputs.columns import LABEL_NAMES, PATH_NAMES, Row, no_header, position_of, rows_below
from nbnn_cli.inputs.folders import stem_of, typed_path, without_extension
from nbnn_cli.inputs.labels import is_no_label, respellings, warn_of_lookalikes
from nbnn_cli.inputs.part_folders import PART_COLUMNS, usual_part
from nbnn_cli.inputs.sheets import Record, Sheet, read_sheet
from nbnn_cli.inputs.text import line_error
from nbnn_cli.runtime.digests import digest_of
from nbnn_cli.runtime.outputs import AnyPath
from nbnn_cli.runtime.progress import log

_USUAL_PARTS = ("train", "tune", "test")
_LEAVES_ITS_FOLDER = re.compile(r"/|\.\./|[A-Za-z]:/")


def read_split(
    path: Path, photos: Sequence[Photo], wanted: str | None = ""
) -> dict[str, list[tuple[int, Photo]]]:
    """Read a split file. Returns the (index in `photos`, photo) pairs of each part, by lower-case name.

    A label in the split file replaces the photo's own. Rows with an empty part are left out. Parts other than
    train, tune, test and `wanted` are logged as possible typing errors, unless `wanted` is None.
    """
    numbers, known = _index_by_name(photos), set(class_names(photos))
    rows: dict[int, Row] = {}
    # Existing labels are only overridden by a column that is named exactly `label`.
    for row in _rows(path, ["label"] if known else LABEL_NAMES):
        number = _find_index(row, numbers, photos, path.parent)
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
    parts, stated = defaultdict(list), {clean_name(row["label"]) for row in rows.values()}
    meant = respellings(stated, known) | dict.fromkeys(filter(is_no_label, stated - known), "")
    for number, row in sorted(rows.items()):
        if row["part"]:
            label = row.exact("label") if row.exact("label") in known else clean_name(row["label"])
            label = meant.get(label, label)
            photo = replace(photos[number], label=label) if label else photos[number]
            parts[row["part"].lower()].append((number, photo))
    if not parts:
        raise NbnnError(f"{path} puts no photo in any part. Add rows whose part is train, tune or test.")
    if wanted is not None:
        _mention_other_parts(path, list(rows.values()), wanted.lower())
    warn_of_lookalikes(class_names(photo for members in parts.values() for _, photo in members))
    return dict(parts)


def _rows(path: Path, label_names: Sequence[str]) -> list[Row]:
    def header_of(sheet: Sheet) -> Record | None:
        headers = (
            record
            for record in sheet.head
            if None not in (position_of(record.cells, PATH_NAMES), position_of(record.cells, PART_COLUMNS))
        )
        return next(headers, None)

    sheet = read_sheet(path, lambda sheet: header_of(sheet) is not None)
    if (header := header_of(sheet)) is None:
        raise no_header(sheet, ["path", "part"])
    names = {"path": PATH_NAMES, "part": PART_COLUMNS, "label": label_names}
    positions = {column: position_of(header.cells, each) for column, each in names.items()}
    return rows_below(sheet, header, {column: at for column, at in positions.items() if at is not None})


def _index_by_name(photos: Sequence[Photo]) -> dict[str, int]:
    """Map each photo's name, its file's path and, if unique, its name without extension to its index."""
    by_id = defaultdict(set)
    for number, photo in enumerate(photos):
        for name in (stem_of(photo.path), stem_of(photo.path).rpartition("/")[2]):
            by_id[name].add(number)
    ids = {name: min(numbers) for name, numbers in by_id.items() if len(numbers) == 1}
    files = {photo.file: number for number, photo in enumerate(photos) if photo.file}
    return ids | files | {photo.path: number for number, photo in enumerate(photos)}


def _find_index(row: Row, numbers: Mapping[str, int], photos: Sequence[Photo], folder: Path) -> int | None:
    typed = clean_name(typed_path(row["path"]))
    spellings = [row.exact("path"), typed]
    # An absolute path, or one relative to the split file's folder, ends with the photo's name.
    if _LEAVES_ITS_FOLDER.match(typed) or (typed not in numbers and os.path.isfile(folder / typed)):  # noqa: PTH113
        spellings += [typed[slash.end() :] for slash in re.finditer("/", typed)]
    # Descriptors that were imported without their photo are named without the extension.
    if (bare := without_extension(typed)) in numbers and f"/{photos[numbers[bare]].path}".endswith(
        (f"/{bare}", f"/{typed}")
    ):
        spellings.append(bare)
    return next((numbers[spelling] for spelling in spellings if spelling in numbers), None)


def _mention_other_parts(path: Path, rows: Sequence[Row], wanted: str) -> None:
    expected = {*_USUAL_PARTS, wanted} - {""}
    lines = defaultdict(list)
    for row in rows:
        if row["part"].lower() not in expected:
            lines[row["part"].lower()].append(row.line)
    for name in sorted(lines, key=lambda name: len(lines[name]))[:5]:
        close = difflib.get_close_matches(name, expected, n=1)
        say = log.warning if close or not name else log.info
        say(
            f"{path}: left out {counted(len(lines[name]), 'photo')} "
            f"{f'in the part {name!r}' if name else 'with no part'}, first on line {lines[name][0]}."
            + (f" Did you mean {close[0]!r}?" if close else "")
        )


def with_given_parts(photos: Sequence[Photo], source: object, required: bool = False) -> list[Photo]:
    """Normalise a data set's own split to the parts "train", "tune" and "test", dropping other photos.

    If there is no test part, the validation part becomes the test part. A data set with neither has no split:
    that is an error if one is `required`, and otherwise all photos are returned with no part.
    """
    usual = {name: usual_part(name) for name in {photo.part for photo in photos}}
    if "test" not in usual.values():
        usual = {name: "test" if part == "val" else part for name, part in usual.items()}
    others = sorted(name for name, part in usual.items() if part not in _USUAL_PARTS)
    if "test" not in usual.values():
        lack = f"{source} has no part 'test', only {listed([repr(name) for name in sorted(usual) if name])}."
        if required:
            raise NbnnError(f"{lack} Give the test photos that part.")
        if any(usual):
            log.warning(f"{lack} Its parts are ignored, and new ones are drawn.")
        return [replace(photo, part="") for photo in photos]
    if "train" not in usual.values():
        raise NbnnError(f"{source} has test photos, and none to train on. Give those the part 'train'.")
    for name in others[:5]:
        paths = [photo.path for photo in photos if photo.part == name]
        where = f"in the part {name!r}" if name else "with no part"
        log.warning(f"{source}: left out {counted(len(paths), 'photo')} {where}: {listed(paths, 3)}.")
    return [replace(photo, part=usual[photo.part]) for photo in photos if photo.part not in others]


def warn_of_test_photos(photos: Sequence[Photo], source: object) -> None:
    """Warn if a command is about to train on photos of a data set's own test part."""
    if count := sum(usual_part(photo.part) == "test" for photo in photos):
        log.warning(
            f"Training on {counted(count, 'photo')} in the test part of {source} too, so that part cannot "
            "score the result. `nbnn experiment` keeps it apart, as does `nbnn split` for `index --split`."
        )


def chosen_part(
    photos: Sequence[Photo], split: AnyPath | None, part: str | None
) -> tuple[list[tuple[int, Photo]], dict[str, str]]:
    """Apply --split and --part. Without them, all photos are chosen.

    Returns the chosen (index, photo) pairs, and the split's digest as an entry for a file header's inputs.
    """
    require((split is None) == (part is None), "--split and --part go together.")
    if split is None or part is None:
        return list(enumerate(photos)), {}
    parts = read_split(Path(split), photos, part)
    if part.lower() not in parts:
        raise NbnnError(f"{split} has no part {part!r}. {suggestion(part, parts)}")
    chosen = parts[part.lower()]
    return chosen, {"split": digest_of([(photo.path, photo.label) for _, photo in chosen])}
