"""How a table is laid out: its delimiter, its header, and the line at which its rows begin."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from nbnn_cli.bayes.settings import DELIMITERS, TableSettings
from nbnn_cli.bayes.table_numbers import MISSING, is_number
from nbnn_cli.core.errors import NbnnError
from nbnn_cli.runtime.progress import log

_SAMPLE_ROWS = 100
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # Not a spreadsheet's error, such as #DIV/0!.

Row = tuple[int, list[str]]
"""A line number, from 1, and the cells of the row that ends on that line."""


@dataclass(frozen=True)
class Layout:
    delimiter: str
    width: int
    header: list[str] | None
    first_row: Row
    preamble: int
    """How many lines come before the data."""
    worded: set[int]
    """The positions of the columns whose first rows hold text and no number."""


def split_rows(lines: Iterable[str], delimiter: str, before: int = 0) -> Iterator[Row]:
    """The rows that are not blank, without their empty cells at the end. Raises csv.Error."""
    if delimiter == " ":
        lines = (line.replace("\t", " ") for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield before + reader.line_num, cells


def find_layout(path: Path, lines: Sequence[str], settings: TableSettings) -> Layout:
    """Judge the layout by the first rows."""
    delimiter = DELIMITERS[settings.delimiter] if settings.delimiter else _delimiter(path, lines)
    rows = _sample(lines, delimiter)
    numeric = [cells for _, cells in rows if any(map(is_number, cells))]
    if not numeric:
        raise NbnnError(f"{path} has no rows of numbers. Give a text table: CSV, TSV or separated by spaces.")
    width = _usual_width(numeric)
    regular = [cells for cells in numeric if len(cells) == width]
    columns = [i for i in range(width) if 2 * sum(is_number(cells[i]) for cells in regular) > len(regular)]

    # Rows with a number where numbers belong are data, even if damaged: they must not pass for a title.
    def is_data(cells: list[str]) -> bool:
        found = [is_number(cells[i]) for i in columns if i < len(cells)]
        if len(cells) == width and not _COMMENT.match(cells[0]):
            return any(found) or all(cells[i].strip().lower() in MISSING for i in columns)
        return bool(found) and found[0]

    def could_name_columns(cells: list[str]) -> bool:
        return len(cells) == width or (delimiter != " " and len(cells) == width + 1)

    if delimiter == " ":  # As NumPy writes a header.
        rows = [(line, cells[1:] if cells[0] == "#" and len(cells) > 1 else cells) for line, cells in rows]
    start = next((at for at, (_, cells) in enumerate(rows) if is_data(cells)), 0)
    fitting = [at for at in range(start) if could_name_columns(rows[at][1])]
    header = None
    if settings.header is False:
        start = min(fitting, default=start)
    elif fitting or settings.header:
        # Of a title, a header and a row of units, the header has the most distinct names.
        at = max(reversed(fitting), key=lambda at: len(set(rows[at][1]) - {""}), default=start)
        header = [cell.strip() for cell in rows[at][1]]
        header[0] = header[0].removeprefix("# ")
        start, width = at + 1, max(width, len(header))
        header += [""] * (width - len(header))
    if start == len(rows):
        raise NbnnError(f"{path} has a header and no rows. If its one row is data, give --no-header.")
    if titles := rows[: start - (header is not None)]:
        log.info("%s: skipped the title, which ends at row %d.", path, titles[-1][0])
    preamble = rows[start - 1][0] if start else 0
    return Layout(delimiter, width, header, rows[start], preamble, _worded(rows[start:]))


def _worded(rows: Sequence[Row]) -> set[int]:
    columns = itertools.zip_longest(*(cells for _, cells in rows), fillvalue="")
    return {
        position
        for position, cells in enumerate(columns)
        if not any(map(is_number, cells)) and any(cell.strip().lower() not in MISSING for cell in cells)
    }


def _sample(lines: Sequence[str], delimiter: str) -> list[Row]:
    return list(itertools.islice(split_rows(lines, delimiter), _SAMPLE_ROWS))


def _usual_width(rows: list[list[str]]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width))


def _delimiter(path: Path, lines: Sequence[str]) -> str:
    """The first delimiter that splits most lines with digits into several cells, a number among them."""
    splits = {}
    for delimiter in DELIMITERS.values():
        try:
            rows = [cells for _, cells in _sample(lines, delimiter) if any(map(str.isdigit, "".join(cells)))]
        except csv.Error:  # With the wrong delimiter, a quote can seem never to close.
            continue
        split = [cells for cells in rows if len(cells) > 1 and any(map(is_number, cells))]
        if split and 2 * len(split) >= len(rows):
            splits[delimiter] = split
    first = next(iter(splits), ",")
    if first == "\t" and " " in splits:  # Aligned by hand, with runs of tabs or with spaces among them.
        aligned = len({len(cells) for cells in splits[" "]}) == 1
        if aligned and len({len(cells) for cells in splits["\t"]}) > 1:
            return " "
    if first == "," and "," in splits and " " in splits:
        with_commas = [cell for cells in splits[" "] for cell in cells if "," in cell]
        if all(map(is_number, with_commas)):
            raise NbnnError(
                f"{path}: the commas in {' '.join(splits[' '][-1])[:60]!r} could be decimal marks or "
                f"could separate the cells. Give --delimiter space or --delimiter comma."
            )
    return first
