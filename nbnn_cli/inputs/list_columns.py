"""Detecting the photo column and the label column in photo lists that other tools wrote."""

import re
from collections.abc import Sequence
from pathlib import Path

from nbnn_cli.core.errors import counted, listed
from nbnn_cli.inputs.columns import (
    LABEL_NAMES,
    PATH_NAMES,
    Row,
    no_header,
    plain_name,
    position_of,
    rows_below,
)
from nbnn_cli.inputs.folders import is_photo
from nbnn_cli.inputs.sheets import SPACES, Record, Sheet, read_sheet
from nbnn_cli.runtime.progress import log

_OWN_COLUMNS = ("label", "group", "source", "status")
_NOT_CLASSES = ("part", "split", "set", "subset", "fold", "note", "notes", "comment", "comments", "date")
_FOLDER_NAME = re.compile(r".*(folder|directory|path)(name)?|(sub|image|img)?dir(name)?")
_ONE = re.compile(r"1([.,]0*)?(e[+-]?0+)?|true|yes")
_ZERO = re.compile(r"0([.,]0*)?(e[+-]?0+)?|false|no|")
_NO_CLASS = "unlabeled"
"""The one-hot column in which Roboflow marks photos that have no class."""


def labelled_rows(path: Path) -> list[tuple[Row, str]]:
    """Read a photo list as pairs of a row and its label, which may be "".

    Each row can be indexed by `path`, `group`, `source` and `status`.
    """
    sheet = read_sheet(path, _has_several_columns, ",;\t|" + SPACES)
    if (found := _header(sheet)) is None:
        raise no_header(sheet, ["path"])
    header, photos = found
    columns = {name: at for name in _OWN_COLUMNS if (at := position_of(header.cells, [name])) is not None}
    rows = rows_below(sheet, header, columns | {"path": photos})
    others = [at for at in range(len(header.cells)) if at != photos and at not in columns.values()]
    if "label" in columns or not rows:
        # A column such as `label2` that is filled in some rows is a second label. One that is filled in every
        # row is some other attribute, and is ignored.
        more = [at for at in others if re.fullmatch(r"label\d", plain_name(header.cells[at]))]
        more = [at for at in more if not all(row.at(at).strip() for row in rows)]
        return [(row, ";".join(filter(str.strip, [row["label"], *map(row.at, more)]))) for row in rows]
    return list(zip(rows, _infer_labels(path, rows, others), strict=True))


def _has_several_columns(sheet: Sheet) -> bool:
    # File names may contain spaces, so accept only Caffe's form: `cat/1.jpg 0`.
    if sheet.delimiter == SPACES:
        return bool(sheet.head) and all(len(cells) == 2 and is_photo(cells[0]) for _, cells in sheet.head)
    found = _header(sheet)
    return found is not None and len(found[0].cells) > 1


def _header(sheet: Sheet) -> tuple[Record, int] | None:
    """Find the header row and the index of the photo column. A list without one gets empty names."""
    found = _find_column(sheet.head, PATH_NAMES[:1])
    if found and not _holds_folders(sheet, *found):
        return found
    for number, (_, cells) in enumerate(sheet.head):
        if photos := [at for at, cell in enumerate(cells) if is_photo(cell.strip())]:
            above = [record for record in sheet.head[:number] if len(record.cells) > photos[0]]
            if not above:
                return Record(0, [""] * len(cells)), photos[0]
            header, named = _find_column(above[::-1], PATH_NAMES) or (above[-1], None)
            return header, named if named in photos else photos[0]
    return _find_column(sheet.head, PATH_NAMES)


def _holds_folders(sheet: Sheet, header: Record, position: int) -> bool:
    """Whether the `path` column holds only folders, and the file names are in one such as `filename`."""
    rows = (cells for line, cells in sheet.head if line > header.line)
    columns = {at for cells in rows for at, cell in enumerate(cells) if is_photo(cell.strip())}
    return position not in columns and position_of(header.cells, PATH_NAMES[1:]) in columns


def is_folder_column(name: str) -> bool:
    return bool(_FOLDER_NAME.fullmatch(plain_name(name)))


def _find_column(records: Sequence[Record], names: Sequence[str]) -> tuple[Record, int] | None:
    """The first record that has a cell with one of `names`, and that cell's index."""
    for record in records:
        if (position := position_of(record.cells, names)) is not None:
            return record, position
    return None


def _infer_labels(path: Path, rows: Sequence[Row], others: Sequence[int]) -> list[str]:
    """Infer the labels of a list that has no `label` column.

    They come from one-hot columns, from a column with a usual name such as `class`, or from the only other
    column. `others` holds the indices of the candidate columns.
    """
    header = [name.strip() for name in rows[0].header]
    cells = {at: column for at in others if any(column := [row.at(at).strip() for row in rows])}
    flags = {header[at]: column for at, column in cells.items() if _is_mostly_flags(column)}
    named = position_of([name if at in cells else "" for at, name in enumerate(header)], LABEL_NAMES)
    may_be_one_hot = len(flags) > 1 and (named is None or header[named] in flags)
    if may_be_one_hot and (labels := _one_hot(path, rows, flags, allow_several=named is None)):
        return labels
    places = {at for at in cells if is_folder_column(header[at]) and len(header) > 2}
    cells = {
        at: cells[at] for at in sorted(cells.keys() - places) if plain_name(header[at]) not in _NOT_CLASSES
    }
    if named is None and len(cells) == 1:
        ((only, column),) = cells.items()
        named = only if len(set(column)) < len(column) else None  # Class labels repeat, unlike ids.
    if named is not None:
        log.info(
            f"{path}: the labels are those in column {repr(header[named]) if header[named] else named + 1}."
        )
        return cells[named]
    if cells:
        names = listed(repr(header[at]) if header[at] else at + 1 for at in cells)
        log.info(f"{path} has no labels. If one of the columns {names} holds them, call it `label`.")
    return [""] * len(rows)


def _is_mostly_flags(column: Sequence[str]) -> bool:
    """Whether at least 3/4 of the filled cells are 0 or 1. The rest may be typing errors or a total."""
    flags = sum(
        bool(_ONE.fullmatch(cell) or _ZERO.fullmatch(cell)) for cell in map(str.lower, column) if cell
    )
    return 4 * flags >= 3 * sum(map(bool, column))


def _one_hot(
    path: Path, rows: Sequence[Row], flags: dict[str, list[str]], allow_several: bool
) -> list[str] | None:
    """Decode labels from one 0/1 column per class. Returns None if the columns do not look one-hot.

    With `allow_several`, a row may mark several classes, which are joined by semicolons.
    """
    labels, unclear = [], []
    for number, row in enumerate(rows):
        cells = {name: column[number].lower() for name, column in flags.items()}
        marked = [name for name, cell in cells.items() if not _ZERO.fullmatch(cell)]
        is_clear = (len(marked) == 1 or allow_several) and all(_ONE.fullmatch(cells[name]) for name in marked)
        labels.append(";".join(marked) if is_clear else "")
        if marked and not is_clear:
            unclear.append(row.line)
    if 2 * sum(map(bool, labels)) <= len(rows) and not any(";" in label for label in labels):
        return None
    if unclear:
        log.warning(
            f"{path} marks several classes, or has other values than 0 and 1, in "
            f"{counted(len(unclear), 'row')}, first on line {unclear[0]}. Those have no label."
        )
    log.info(f"{path}: the labels are the names of the columns {listed(map(repr, flags))}.")
    return ["" if label.casefold() == _NO_CLASS else label for label in labels]
