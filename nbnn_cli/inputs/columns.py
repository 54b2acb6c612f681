"""Reading named columns from CSV files, including those that Excel or Notepad saved."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nbnn_cli.core.errors import NbnnError, listed
from nbnn_cli.inputs.sheets import Record, Sheet, read_sheet
from nbnn_cli.inputs.text import line_error
from nbnn_cli.runtime.csv_files import unescaped

PATH_NAMES = (
    *("path", "filepath", "imagepath", "imgpath", "filename", "file", "fname", "imagename", "imagefile"),
    *("image", "img", "photo", "picture", "imageid", "imgid", "photoid", "id", "idcode", "name"),
)
"""The usual names of the photo column, normalised by `plain_name`, in order of preference."""

LABEL_NAMES = (
    *("label", "labels", "labelname", "class", "classname", "category", "categoryname", "species", "breed"),
    *("kind", "diagnosis", "target", "classid", "categoryid", "labelid", "type"),
)
"""The same for the label column."""


@dataclass(frozen=True, slots=True)
class Row:
    """One row of a CSV file, indexed by column name. A column that the file lacks reads as ""."""

    line: int
    columns: dict[str, int]
    """The index of each requested column. All rows of a file share this dictionary."""
    cells: list[str]
    header: list[str]
    """The names of all columns, as the file spells them."""

    def __getitem__(self, column: str) -> str:
        """The cell in the named column, without surrounding spaces, which are usually accidental."""
        return self.exact(column).strip()

    def exact(self, column: str) -> str:
        """The cell with its surrounding spaces, for names that really start or end with a space."""
        return self.at(self.columns.get(column, len(self.cells)))

    def at(self, position: int) -> str:
        """The cell at an index, with the formula escaping of `write_csv` undone."""
        return unescaped(self.cells[position]) if position < len(self.cells) else ""


def read_columns(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """Read the rows below the header, which is the first row that has all the `required` columns.

    Column names must be given in lower case.
    """
    sheet, header = _with_header(path, required)
    if header is None:
        raise no_header(sheet, required)
    names = _names(header.cells)
    wanted = [name for name in (*required, *optional) if name in names]
    return rows_below(sheet, header, {name: names.index(name) for name in wanted})


def has_columns(path: Path, names: Sequence[str]) -> bool:
    """Whether the file is a table whose header has all the columns `names`, given in lower case."""
    try:
        return _with_header(path, names)[1] is not None
    except NbnnError:
        return False


def rows_below(sheet: Sheet, header: Record, columns: dict[str, int]) -> list[Row]:
    """Read the rows below `header`. `columns` maps the names by which rows are indexed to positions."""
    names = _names(header.cells)
    for position in columns.values():
        if names[position] and names.count(names[position]) > 1:
            raise line_error(
                sheet.path, header.line, f"two columns are named {names[position]!r}. Rename one."
            )
    rows = []
    for line, cells in sheet.records(max(header.line, 1)):
        if _names(cells) == names:  # A repeated header, from files that were concatenated.
            continue
        if any(cell.strip() for cell in cells[len(names) :]):
            raise line_error(
                sheet.path,
                line,
                f"{len(cells)} cells, where the header has {len(names)}. "
                f"Put double quotes around a name that contains {sheet.delimiter!r}.",
            )
        rows.append(Row(line, columns, cells, header.cells))
    return rows


def no_header(sheet: Sheet, required: Sequence[str]) -> NbnnError:
    """The error for a table that lacks the `required` columns."""
    first = next((line.strip() for line in sheet.lines if line.strip()), "")
    found = f"It starts with {first[:80]!r}" if first else "It is empty"
    return NbnnError(
        f"{sheet.path} has no header row with {listed(map(repr, required))}. {found}: add that row."
    )


def plain_name(cell: str) -> str:
    """Normalise a column name, so that `File Name`, `file_name` and `filename` are equal."""
    return re.sub(r"[\s_.#-]", "", cell.casefold())


def position_of(cells: Sequence[str], names: Sequence[str]) -> int | None:
    """The index in the header `cells` of the first of `names` that occurs. `names` are plain names."""
    plain = [plain_name(cell) for cell in cells]
    return next((plain.index(name) for name in names if name in plain), None)


def _with_header(path: Path, required: Sequence[str]) -> tuple[Sheet, Record | None]:
    def header_of(sheet: Sheet) -> Record | None:
        return next((record for record in sheet.head if set(required) <= set(_names(record.cells))), None)

    sheet = read_sheet(path, lambda sheet: (header := header_of(sheet)) is not None and len(header.cells) > 1)
    return sheet, header_of(sheet)


def _names(cells: list[str]) -> list[str]:
    return [cell.strip().casefold() for cell in cells]
