"""Which columns of a photo list name the photo and its class, whatever tool wrote the list."""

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
"""Roboflow's column for the photos that are in no other."""


def labelled_rows(path: Path) -> list[tuple[Row, str]]:
    """Each row, which has the columns `path`, `group`, `source` and `status`, and its label."""
    sheet = read_sheet(path, _has_several_columns, ",;\t|" + SPACES)
    if (found := _header(sheet)) is None:
        raise no_header(sheet, ["path"])
    header, photos = found
    columns = {name: at for name in _OWN_COLUMNS if (at := position_of(header.cells, [name])) is not None}
    rows = rows_below(sheet, header, columns | {"path": photos})
    others = [at for at in range(len(header.cells)) if at != photos and at not in columns.values()]
    if "label" in columns or not rows:
        # A column such as `label2` gives some photos a second label. If it gives all one, it is ignored.
        more = [at for at in others if re.fullmatch(r"label\d", plain_name(header.cells[at]))]
        more = [at for at in more if not all(row.at(at).strip() for row in rows)]
        return [(row, ";".join(filter(str.strip, [row["label"], *map(row.at, more)]))) for row in rows]
    return list(zip(rows, _labels(path, rows, others), strict=True))


def _has_several_columns(sheet: Sheet) -> bool:
    if sheet.delimiter == SPACES:  # Names have spaces too, so only Caffe's form counts: `cat/1.jpg 0`.
        return bool(sheet.head) and all(len(cells) == 2 and is_photo(cells[0]) for _, cells in sheet.head)
    found = _header(sheet)
    return found is not None and len(found[0].cells) > 1


def _header(sheet: Sheet) -> tuple[Record, int] | None:
    """The header, and the position of the photos' column. A list with no header gets one of empty names."""
    found = _named(sheet.head, PATH_NAMES[:1])
    if found and not _holds_folders(sheet, *found):
        return found
    for number, (_, cells) in enumerate(sheet.head):
        if photos := [at for at, cell in enumerate(cells) if is_photo(cell.strip())]:
            above = [record for record in sheet.head[:number] if len(record.cells) > photos[0]]
            if not above:
                return Record(0, [""] * len(cells)), photos[0]
            header, named = _named(above[::-1], PATH_NAMES) or (above[-1], None)
            return header, named if named in photos else photos[0]
    return _named(sheet.head, PATH_NAMES)


def _holds_folders(sheet: Sheet, header: Record, position: int) -> bool:
    """Whether the photos' names are not in this column, but in one such as `filename`."""
    rows = (cells for line, cells in sheet.head if line > header.line)
    columns = {at for cells in rows for at, cell in enumerate(cells) if is_photo(cell.strip())}
    return position not in columns and position_of(header.cells, PATH_NAMES[1:]) in columns


def is_folder_column(name: str) -> bool:
    return bool(_FOLDER_NAME.fullmatch(plain_name(name)))


def _named(records: Sequence[Record], names: Sequence[str]) -> tuple[Record, int] | None:
    for record in records:
        if (position := position_of(record.cells, names)) is not None:
            return record, position
    return None


def _labels(path: Path, rows: Sequence[Row], others: Sequence[int]) -> list[str]:
    """For a list with no column `label`: from one with a usual name, one-hot columns, or the only other."""
    header = [name.strip() for name in rows[0].header]
    cells = {at: column for at in others if any(column := [row.at(at).strip() for row in rows])}
    flags = {header[at]: column for at, column in cells.items() if _is_mostly_flags(column)}
    named = position_of([name if at in cells else "" for at, name in enumerate(header)], LABEL_NAMES)
    may_be_one_hot = len(flags) > 1 and (named is None or header[named] in flags)
    if may_be_one_hot and (labels := _one_hot(path, rows, flags, is_only_way=named is None)):
        return labels
    places = {at for at in cells if is_folder_column(header[at]) and len(header) > 2}
    cells = {
        at: cells[at] for at in sorted(cells.keys() - places) if plain_name(header[at]) not in _NOT_CLASSES
    }
    if named is None and len(cells) == 1:
        ((only, column),) = cells.items()
        named = only if len(set(column)) < len(column) else None  # Classes repeat.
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
    """A class's column may have a few damaged cells, or end in a total."""
    flags = sum(
        bool(_ONE.fullmatch(cell) or _ZERO.fullmatch(cell)) for cell in map(str.lower, column) if cell
    )
    return 4 * flags >= 3 * sum(map(bool, column))


def _one_hot(
    path: Path, rows: Sequence[Row], flags: dict[str, list[str]], is_only_way: bool
) -> list[str] | None:
    """Labels from a column of 0 and 1 for each class. None unless most rows mark a class.

    If no other column could hold the labels, a row may mark several, which are then joined by semicolons.
    """
    labels, unclear = [], []
    for number, row in enumerate(rows):
        cells = {name: column[number].lower() for name, column in flags.items()}
        marked = [name for name, cell in cells.items() if not _ZERO.fullmatch(cell)]
        is_clear = (len(marked) == 1 or is_only_way) and all(_ONE.fullmatch(cells[name]) for name in marked)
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
