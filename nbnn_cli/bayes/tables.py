"""Reading a table of numeric features and class labels."""

import itertools
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.bayes.settings import DECIMAL_MARKS, TableSettings
from nbnn_cli.bayes.table_columns import Columns, columns_like, training_columns
from nbnn_cli.bayes.table_layout import Layout, read_layout
from nbnn_cli.bayes.table_numbers import is_number, number
from nbnn_cli.core.errors import NbnnError, counted
from nbnn_cli.inputs.columns import plain_name
from nbnn_cli.inputs.sheets import SPACES
from nbnn_cli.runtime.progress import log

NO_LABEL = -1

_ROW_NUMBER_NAMES = ("id", "index", "idx", "row", "rowid", "rownames", "no", "nr", "unnamed:0", "")
_FEW_ROWS = 20

_Cells = tuple[NDArray[np.float64], NDArray[np.intp], list[str]]
"""The values, and each row's label as a position in the list of labels as they were spelt."""


@dataclass(frozen=True)
class Table:
    columns: Columns
    values: NDArray[np.float64]
    """(rows, features), all finite."""
    classes: list[str]
    labels: NDArray[np.intp]
    """Positions in `classes`. Only a table that is read to be predicted may hold NO_LABEL."""


def read_table(path: Path, settings: TableSettings, like: Columns | None = None) -> Table:
    """Read a table to train on, or given the columns that a model was trained on, one to predict."""
    layout = read_layout(path, settings)
    if like is None:
        columns = training_columns(path, layout, settings)
    else:
        columns = columns_like(path, layout, settings, like)
    cells = _plain_cells(layout, columns, settings)
    values, codes, spelt = cells or _any_cells(path, layout, columns, settings, like is None)
    if like is None and not settings.features:
        columns, values = _without_row_numbers(path, columns, values)

    names = [unicodedata.normalize("NFC", name.strip()) for name in spelt]
    classes = sorted(set(names) - {""})
    positions = {name: position for position, name in enumerate(classes)}
    table = Table(
        columns, values, classes, np.array([positions.get(name, NO_LABEL) for name in names])[codes]
    )
    if layout.header is None and settings.header is None:
        _refuse_numeric_header(path, layout, table)
    return table


def _numbering() -> dict[str, int]:
    """Gives each key the next number when it is first looked up."""
    return defaultdict(itertools.count().__next__)


def _plain_cells(layout: Layout, columns: Columns, settings: TableSettings) -> _Cells | None:
    """A regular table with decimal points, through NumPy's parser. None for one that needs a closer look."""
    if columns.label is None or settings.decimal == "comma" or _commas_are_likely(layout, settings):
        return None
    spelt = _numbering()
    features, label = (
        [columns.names.index(name) for name in columns.features],
        columns.names.index(columns.label),
    )
    converters: dict[int | str, Callable[[str], Any]] = dict.fromkeys(
        set(range(layout.width)) - set(features), len
    )
    converters[label] = spelt.__getitem__
    delimiter = None if layout.sheet.delimiter == SPACES else layout.sheet.delimiter
    lines = layout.sheet.lines[layout.first_row.line - 1 :]
    try:
        cells = np.loadtxt(
            lines, delimiter=delimiter, converters=converters, comments=None, quotechar='"', ndmin=2
        )
    except ValueError:
        return None
    odd_labels = any(not name.strip() or '"' in name or "\n" in name for name in spelt)
    if odd_labels or cells.shape[1] != layout.width or not np.isfinite(cells).all():
        return None
    return cells[:, features], cells[:, label].astype(np.intp), list(spelt)


def _commas_are_likely(layout: Layout, settings: TableSettings) -> bool:
    """Spreadsheets write semicolons where the decimal mark is a comma, and there 1.234 is a thousand."""
    return layout.sheet.delimiter == ";" and settings.decimal is None


def _any_cells(
    path: Path, layout: Layout, columns: Columns, settings: TableSettings, labelled: bool
) -> _Cells:
    """Any table, with errors that name the row and column. Each distinct cell is parsed once."""
    features = [columns.names.index(name) for name in columns.features]
    label = layout.width if columns.label is None else columns.names.index(columns.label)
    texts, spelt = _numbering(), _numbering()
    rows, cell_codes, label_codes = [], [], []
    for row, cells in layout.rows():
        if cells == layout.header:  # Tables that were joined end to end.
            continue
        if len(cells) > layout.width or (layout.sheet.delimiter == SPACES and len(cells) < layout.width):
            raise NbnnError(
                f"{path}, row {row} has {counted(len(cells), 'cell')}, and the table has "
                f"{counted(layout.width, 'column')}. Correct it, or quote cells that hold the delimiter."
            )
        cells += [""] * (layout.width + 1 - len(cells))
        if "\n" in cells[label].strip():
            raise NbnnError(f"{path}, row {row}: the label spans several lines. Look for an unclosed quote.")
        if labelled and not cells[label].strip():
            raise NbnnError(
                f"{path}, row {row}, column {columns.label!r}: the label is missing. "
                f"Fill it in, or remove the row."
            )
        rows.append(row)
        cell_codes += [texts[cells[position]] for position in features]
        label_codes.append(spelt[cells[label]])
    if not rows:
        raise NbnnError(f"{path} has a header and no rows. Add the data.")
    codes = np.reshape(cell_codes, (len(rows), len(features)))

    def place(code: int) -> str:
        row, feature = np.argwhere(codes == code)[0]
        return f"{path}, row {rows[row]}, column {columns.features[feature]!r}"

    return _numbers(list(texts), place, layout, settings)[codes], np.array(label_codes), list(spelt)


def _numbers(
    texts: list[str], place: Callable[[int], str], layout: Layout, settings: TableSettings
) -> NDArray[np.float64]:
    """The values of the distinct cells, which come in the order of the file, under one decimal mark."""
    marks = [settings.decimal] if settings.decimal else DECIMAL_MARKS
    readings = {mark: np.array([number(text, mark) for text in texts]) for mark in marks}
    mark = min(readings, key=lambda mark: np.isnan(readings[mark]).sum())
    values = readings[mark]
    if np.isnan(values).any():
        code = int(np.isnan(values).argmax())
        text = texts[code].strip()
        if not text:
            raise NbnnError(f"{place(code)}: the cell is empty. Fill it in, or remove the row.")
        if is_number(text):
            raise NbnnError(
                f"{place(code)}: {text!r} is not written with a decimal {mark}. Use one throughout."
            )
        raise NbnnError(
            f"{place(code)}: {text[:40]!r} is not a number. Correct it, or if the column is no feature, "
            f"choose the columns with --features and --label."
        )
    if len(readings) > 1 and not any(np.isnan(other).any() for other in readings.values()):
        for code in np.flatnonzero(readings["point"] != readings["comma"]).tolist():
            if "," in texts[code] or _commas_are_likely(layout, settings):
                raise NbnnError(
                    f"{place(code)}: {texts[code].strip()!r} is {readings['point'][code]:g} with "
                    f"--decimal point and {readings['comma'][code]:g} with --decimal comma. Give one."
                )
    return values


def _without_row_numbers(
    path: Path, columns: Columns, values: NDArray[np.float64]
) -> tuple[Columns, NDArray[np.float64]]:
    """In a table that is sorted by class, a column that numbers the rows would seem the best feature."""
    if len(columns.features) < 2 or len(values) < 3 or not (np.diff(values[:, 0]) == 1).all():
        return columns, values
    first, *others = columns.features
    if plain_name(first) in _ROW_NUMBER_NAMES:
        log.warning(f"{path}: left out {first!r}, which numbers the rows. To use it, give --features.")
        return replace(columns, features=others), values[:, 1:]
    if len(values) > _FEW_ROWS:
        log.warning(f"{path}: {first!r} seems only to number the rows. If so, leave it out of --features.")
    return columns, values


def _refuse_numeric_header(path: Path, layout: Layout, table: Table) -> None:
    """A header such as 0,1,2,label reads as a row, so it would silently add a class."""
    row, cells = layout.first_row
    sizes = np.bincount(table.labels - NO_LABEL)[1:]
    only_of_its_class = len(sizes) > 2 and np.flatnonzero(sizes == 1).tolist() == [table.labels[0]]
    counts_up = len(cells) > 2 and cells == [str(position) for position in range(len(cells))]
    if only_of_its_class or counts_up:
        raise NbnnError(
            f"{path}, row {row} ({', '.join(cells)[:60]}) could be a header or data. "
            f"Give --header or --no-header."
        )
