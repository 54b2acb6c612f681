"""Reading a table of features and class labels."""

import itertools
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.bayes.identifiers import is_identifier
from nbnn_cli.bayes.settings import DECIMAL_MARKS, LABEL_NAMES, TableSettings
from nbnn_cli.bayes.table_columns import Columns, columns_like, training_columns
from nbnn_cli.bayes.table_layout import Layout, read_layout
from nbnn_cli.bayes.table_numbers import is_missing, is_number, number, word
from nbnn_cli.core.errors import NbnnError, counted, listed
from nbnn_cli.inputs.labels import is_no_label, respellings
from nbnn_cli.inputs.sheets import SPACES
from nbnn_cli.runtime.progress import log

NO_LABEL = -1

_FEW_CATEGORIES = 10
"""A column with at most this many distinct cells, such as 2, 3, 4 and `5more`, may be categorical."""

_MANY_TEXTS = 8
"""A column of codes such as `113` and `PC 17` has at least this many distinct texts, and 1 per 10 numbers."""


class _Cells(NamedTuple):
    """The parsed body of a table, before its labels are normalised."""

    values: NDArray[np.float64]
    words: dict[str, list[str]]
    labels: NDArray[np.intp]
    """Shape (rows,): indices into `spellings`, the distinct texts of the label column."""
    spellings: list[str]


@dataclass(frozen=True)
class Table:
    """A table's feature values and labels."""

    columns: Columns
    values: NDArray[np.float64]
    """Shape (rows, features). NaN is a missing value, and a category is its index in `columns.words`."""
    classes: list[str]
    labels: NDArray[np.intp]
    """Shape (rows,): indices into `classes`. A table that was read for prediction may also hold NO_LABEL."""

    @property
    def nominal(self) -> NDArray[np.bool_]:
        """Shape (features,): which features are categorical."""
        return np.array([name in self.columns.words for name in self.columns.features])


def read_table(path: Path, settings: TableSettings, like: Columns | None = None) -> Table:
    """Read a table for training or, if `like` gives a trained model's columns, for prediction."""
    layout = read_layout(path, settings, like.features if like else ())
    columns = columns_like(path, layout, settings, like) if like else training_columns(path, layout, settings)
    cells = _parse_fast(layout, columns, settings) or _parse_general(
        path, layout, columns, settings, not like
    )

    names = [unicodedata.normalize("NFC", name.strip()) for name in cells.spellings]
    meant = respellings(names)
    names = ["" if is_no_label(name) else meant.get(name, name) for name in names]
    classes = sorted(set(names) - {""})
    positions = {name: position for position, name in enumerate(classes)}
    labels = np.array([positions.get(name, NO_LABEL) for name in names])[cells.labels]
    table = Table(replace(columns, words=cells.words), cells.values, classes, labels)
    if layout.header is None and settings.header is None:
        _refuse_numeric_header(path, layout, table)
    if like is None:
        table = _for_training(path, table, settings, layout)
    if (gaps := np.isnan(table.values)).any():
        where = listed(repr(table.columns.features[at]) for at in np.flatnonzero(gaps.any(axis=0)))
        missing = counted(gaps.sum(), "missing value")
        log.info(f"{path}: {missing} in {where}. Those rows are classified by their other features.")
    return table


def _for_training(path: Path, table: Table, settings: TableSettings, layout: Layout) -> Table:
    """Prepare a table for training.

    Unlabelled rows are dropped, and so are id columns unless the user named the features. Missing values of a
    categorical feature become a category of their own if their frequency depends on the class.
    """
    columns, labelled = table.columns, table.labels != NO_LABEL
    if not labelled.all():
        log.warning(f"{path}: left out {counted((~labelled).sum(), 'row')} with no {columns.label!r}.")
    each = zip(columns.features, table.values.T, table.nominal, strict=True)
    kept = np.array([bool(settings.features) or not is_identifier(*column) for column in each])
    if kept.any() and not kept.all():
        log.warning(
            f"{path}: left out {listed(map(repr, itertools.compress(columns.features, ~kept)))}, which look "
            "like ids or remarks. To use such a column, name it in --features."
        )
    if not kept.any():
        log.warning(f"Every feature of {path} looks like an id, so its scores may be meaningless.")
        kept[:] = True
    features = list(itertools.compress(columns.features, kept))
    words = {name: columns.words[name] for name in features if name in columns.words}
    is_guess = not (layout.label or settings.label or (columns.label or "").casefold() in LABEL_NAMES)
    is_numeric = _positions(columns)[-1] not in layout.nominal and all(map(is_number, table.classes))
    if is_guess and words and is_numeric and len(table.classes) > 2:
        raise NbnnError(
            f"{path}: the label could be the last column, {columns.label!r}, or the words in "
            f"{listed(map(repr, words))}. Name it with --label."
        )
    if is_guess and words:
        log.info(f"{path}: using the last column, {columns.label!r}, as the label. See --label.")
    values, labels = table.values[np.ix_(labelled, kept)], table.labels[labelled]
    for name, column in zip(features, values.T, strict=True):
        if name in words and _depends_on_class(gaps := np.isnan(column), labels):
            log.info(f"{path}: missing values of {name!r} depend on the class, so they form a category.")
            column[gaps], words[name] = len(words[name]), [*words[name], ""]
    return Table(replace(columns, features=features, words=words), values, table.classes, labels)


def _depends_on_class(gaps: NDArray[np.bool_], labels: NDArray[np.intp]) -> bool:
    """Whether the fraction of missing values differs between classes, by a chi-squared test at p < 0.0001."""
    from scipy.stats import chi2_contingency

    counts = np.array([np.bincount(labels, each) for each in (gaps, ~gaps)])
    return bool(counts.any(axis=1).all() and chi2_contingency(counts).pvalue < 1e-4)


def _positions(columns: Columns) -> list[int]:
    """The column indices of the features, then of the label (one past the last column if there is none)."""
    positions = {name: position for position, name in enumerate(columns.names)}
    label = len(columns.names) if columns.label is None else positions[columns.label]
    return [*(positions[name] for name in columns.features), label]


def _numbering() -> dict[str, int]:
    """A dictionary that numbers its keys 0, 1, 2, … in the order in which they are first looked up."""
    return defaultdict(itertools.count().__next__)


def _parse_fast(layout: Layout, columns: Columns, settings: TableSettings) -> _Cells | None:
    """Parse a regular numeric table with `np.loadtxt`. Returns None if it needs `_parse_general`."""
    if columns.label is None or settings.decimal == "comma" or _commas_are_likely(layout, settings):
        return None
    spelt, (*features, label) = _numbering(), _positions(columns)
    if columns.words or not set(layout.nominal).isdisjoint(features):
        return None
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
    # A stray quote would join several lines into one row.
    shape = sum(1 for line in lines if line.strip()), layout.width
    if any('"' in name for name in spelt) or cells.shape != shape or not np.isfinite(cells).all():
        return None
    return _Cells(cells[:, features], {}, cells[:, label].astype(np.intp), list(spelt))


def _commas_are_likely(layout: Layout, settings: TableSettings) -> bool:
    """Whether a decimal comma is likely: spreadsheets then use semicolons, and 1.234 means 1234."""
    return layout.sheet.delimiter == ";" and settings.decimal is None


def _parse_general(
    path: Path, layout: Layout, columns: Columns, settings: TableSettings, training: bool
) -> _Cells:
    """Parse any table, with errors that name the row and the column. Each distinct text is parsed once."""
    *features, label = _positions(columns)
    texts, spelt = _numbering(), _numbering()
    rows, cell_codes, label_codes = [], [], []
    for row, cells in layout.rows():
        if cells == layout.header:  # A repeated header, from tables that were concatenated.
            continue
        if len(cells) > layout.width or (layout.sheet.delimiter == SPACES and len(cells) < layout.width):
            raise NbnnError(
                f"{path}, row {row} has {counted(len(cells), 'cell')}, and the table has "
                f"{counted(layout.width, 'column')}. Correct it, or quote cells that hold the delimiter."
            )
        cells += [""] * (layout.width + 1 - len(cells))
        if "\n" in cells[label].strip():
            raise NbnnError(f"{path}, row {row}: the label spans several lines. Look for an unclosed quote.")
        rows.append(row)
        cell_codes += [texts[cells[position]] for position in features]
        label_codes.append(spelt[cells[label]])
    if not rows:
        raise NbnnError(f"{path} has a header and no rows. Add the data.")
    codes = np.reshape(cell_codes, (len(rows), len(features)))

    if not training and (
        skipped := sum(not line.strip(' ",;|\t\r\n') for line in layout.sheet.lines[rows[0] : rows[-1]])
    ):
        log.warning(f"{path}: skipped {counted(skipped, 'empty row')}, which the results do not count.")
    cells, values, words = list(texts), np.empty(codes.shape), {}
    has_number = np.array([is_number(cell) for cell in cells])
    is_text = ~has_number & [not is_missing(cell) for cell in cells]
    numeric = []
    for at, (name, column) in enumerate(zip(columns.features, codes.T, strict=True)):
        if name in columns.words or (
            training and (features[at] in layout.nominal or _is_categorical(is_text, has_number, column))
        ):
            distinct, column = np.unique(column, return_inverse=True)
            found = [word(cells[code]) for code in distinct]
            words[name] = columns.words.get(name) or sorted(set(found) - {""})
            numbers = {each: position for position, each in enumerate(words[name])}
            values[:, at] = np.array([numbers.get(each, np.nan) for each in found])[column]
            if new := sorted(set(found) - {"", *numbers}):
                unseen = listed(map(repr, new))
                log.warning(f"{path}: {name!r} was never {unseen} in training, so that counts as missing.")
        else:
            numeric.append(at)
    distinct = np.flatnonzero(np.bincount(codes[:, numeric].ravel(), minlength=len(cells)))

    def place(position: int) -> str:
        row, feature = np.argwhere(codes[:, numeric] == distinct[position])[0]
        return f"{path}, row {rows[row]}, column {columns.features[numeric[feature]]!r}"

    by_code = np.empty(len(cells))
    by_code[distinct] = _parse_numbers([cells[code] for code in distinct], place, layout, settings)
    values[:, numeric] = by_code[codes[:, numeric]]
    return _Cells(values, words, np.array(label_codes), list(spelt))


def _is_categorical(
    is_text: NDArray[np.bool_], has_number: NDArray[np.bool_], codes: NDArray[np.intp]
) -> bool:
    """Whether a column is categorical. In a numeric column, text such as `<0.1` is reported as an error.

    `codes` numbers the text of each of the column's cells, and indexes the masks `is_text` and `has_number`.
    """
    if not is_text[codes].any():
        return False
    distinct, counts = np.unique(codes, return_counts=True)
    is_repeated = len(distinct) <= _FEW_CATEGORIES and 2 * len(distinct) <= len(codes)
    texts, numbers = is_text[distinct].sum(), has_number[distinct].sum()
    are_codes = texts >= _MANY_TEXTS and 10 * texts > numbers
    return bool(texts > numbers or are_codes or (is_repeated and counts[is_text[distinct]].max() > 1))


def _parse_numbers(
    texts: list[str], place: Callable[[int], str], layout: Layout, settings: TableSettings
) -> NDArray[np.float64]:
    """Parse the distinct texts of the numeric columns, using one decimal mark for the whole table.

    `place(i)` describes where `texts[i]` first occurs, for error messages.
    """
    marks = [settings.decimal] if settings.decimal else DECIMAL_MARKS
    parsed = {mark: np.array([number(text, mark) for text in texts]) for mark in marks}
    mark = min(parsed, key=lambda mark: np.isnan(parsed[mark]).sum())
    values = parsed[mark]
    known = np.array([not is_missing(text) for text in texts], bool)
    if np.isnan(values[known]).any():
        code = int((np.isnan(values) & known).argmax())
        text = texts[code].strip()
        if is_number(text):
            raise NbnnError(
                f"{place(code)}: {text!r} is not written with a decimal {mark}. Use one throughout."
            )
        raise NbnnError(
            f"{place(code)}: {text[:40]!r} is not a number. Correct it, empty the cell, or if the column "
            "is not a feature, choose the columns with --features and --label."
        )
    if len(parsed) > 1 and not any(np.isnan(other[known]).any() for other in parsed.values()):
        for code in np.flatnonzero((parsed["point"] != parsed["comma"]) & known).tolist():
            if "," in texts[code] or _commas_are_likely(layout, settings):
                raise NbnnError(
                    f"{place(code)}: {texts[code].strip()!r} is {parsed['point'][code]:g} with "
                    f"--decimal point and {parsed['comma'][code]:g} with --decimal comma. Give one."
                )
    return values


def _refuse_numeric_header(path: Path, layout: Layout, table: Table) -> None:
    """Raise NbnnError if the first row may be a header such as 0,1,2,label, which would add a bogus class."""
    row, cells = layout.first_row
    sizes = np.bincount(table.labels - NO_LABEL)[1:]
    only_of_its_class = len(sizes) > 2 and np.flatnonzero(sizes == 1).tolist() == [table.labels[0]]
    counts_up = len(cells) > 2 and cells == [str(position) for position in range(len(cells))]
    if only_of_its_class or counts_up:
        raise NbnnError(
            f"{path}, row {row} ({', '.join(cells)[:60]}) could be a header or data. "
            "Give --header or --no-header."
        )
