"""Named columns from a CSV file, as Excel or Notepad saved it."""

import csv
import io
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from nbnn_cli.core.errors import NbnnError, listed
from nbnn_cli.inputs.text import read_text
from nbnn_cli.runtime.csv_files import unescaped

_DELIMITERS = ",;\t|"
_ROWS_ABOVE_HEADER = 20


@dataclass(frozen=True, slots=True)
class Row:
    """One row. A column that the file lacks reads as empty."""

    line: int
    columns: dict[str, int]
    """Each column's position: one dict for all rows."""
    cells: list[str]

    def __getitem__(self, column: str) -> str:
        """The cell without the spaces around it, which are mostly slips."""
        return self.exact(column).strip()

    def exact(self, column: str) -> str:
        """The cell as `write_csv` was given it, for names that really start or end with a space."""
        position = self.columns.get(column, len(self.cells))
        return unescaped(self.cells[position]) if position < len(self.cells) else ""


def line_error(path: Path, line: int, problem: str) -> NbnnError:
    return NbnnError(f"{path}, line {line}: {problem}")


def read_columns(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """The rows below the header, which is the first row that names all `required` columns (lower case)."""
    text = read_text(path)
    delimiter, header_line, header = _find_header(path, text, required)
    for name in (*required, *optional):
        if header.count(name) > 1:
            raise line_error(path, header_line, f"two columns are named {name!r}. Rename one.")
    columns = {name: header.index(name) for name in (*required, *optional) if name in header}
    rows = []
    for line, cells in _records(path, text, delimiter, strict=True):
        if line <= header_line or _names(cells) == header:  # Joined files repeat their header.
            continue
        if any(cell.strip() for cell in cells[len(header) :]):
            raise line_error(
                path,
                line,
                f"{len(cells)} cells, where the header has {len(header)}. "
                f"Put double quotes around a name that contains {delimiter!r}.",
            )
        rows.append(Row(line, columns, cells))
    return rows


def has_columns(path: Path, names: Sequence[str]) -> bool:
    """Whether the file is a table whose header names all of these columns (lower case)."""
    try:
        _find_header(path, read_text(path), names)
    except NbnnError:
        return False
    return True


def _find_header(path: Path, text: str, required: Sequence[str]) -> tuple[str, int, list[str]]:
    """The delimiter, line and names of the header. Titles and Excel's `sep=` line lie above it."""
    first_row = ""
    for delimiter in _DELIMITERS:
        for line, cells in itertools.islice(_records(path, text, delimiter), _ROWS_ABOVE_HEADER):
            if set(required) <= set(_names(cells)):
                return delimiter, line, _names(cells)
            first_row = first_row or listed(cells)[:80]
    found = f"It starts with {first_row!r}" if first_row else "It is empty"
    raise NbnnError(f"{path} has no header row with {listed(map(repr, required))}. {found}: add that row.")


def _records(path: Path, text: str, delimiter: str, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, each with the line on which it starts."""
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise line_error(path, line, f"this is not valid CSV ({error}). Check the double quotes.") from error


def _names(cells: list[str]) -> list[str]:
    return [cell.lstrip("\ufeff").strip().casefold() for cell in cells]
