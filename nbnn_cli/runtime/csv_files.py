"""CSV writing that is safe against formula injection, and that reads back to the same strings."""

import csv
import itertools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from nbnn_cli.runtime.atomic import scratch
from nbnn_cli.runtime.output_record import Record
from nbnn_cli.runtime.outputs import publish, replacing

# Text that a spreadsheet would run as a formula. Leading apostrophes are matched too, so that a name such as
# "'=x" gets a second one and `unescaped` restores it exactly.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
# Text that the csv module leaves unquoted, but that a reader might trim or split.
_NEEDS_QUOTES = re.compile(r"^ |[;\t\r]")
_IDENTIFYING_COLUMNS = 3
"""The number of leading columns that identify which command wrote a table. Options only affect later ones."""


def escaped(text: str) -> str:
    """Prefix the text with an apostrophe if a spreadsheet would run it as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unescaped(cell: str) -> str:
    """The inverse of `escaped`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> Path:
    """Write a UTF-8 CSV file as an output, streaming the rows. None becomes an empty cell."""
    with (
        replacing(path, _layout(header)) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream,
    ):
        write_rows(stream, itertools.chain([header], rows))
    return path


def write_rows(
    stream: TextIO, rows: Iterable[Sequence[object]], delimiter: str = ",", ending: str = "\n"
) -> None:
    """Write rows to an open stream, escaping formulas and quoting the rows that a reader could misparse."""
    plain = csv.writer(stream, delimiter=delimiter, lineterminator=ending)
    quoted = csv.writer(stream, delimiter=delimiter, lineterminator=ending, quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        cells = [escaped(cell) if isinstance(cell, str) else cell for cell in row]
        needs_quotes = any(isinstance(cell, str) and _NEEDS_QUOTES.search(cell) for cell in cells)
        (quoted if needs_quotes else plain).writerow(cells)


def write_extended(path: Path, header: Sequence[str], content: bytes) -> None:
    """Replace a CSV file by `content`, which must contain everything that the old file did.

    Nothing is lost, so no backup is made. If the user had edited the old file, the new one counts as edited
    too.
    """
    path = path.resolve()
    with scratch(path) as temporary:
        temporary.write_bytes(content)
        if (record := Record(path.parent)).is_unedited(path, _layout(header)):
            record.add(path, temporary, _layout(header))
        publish(temporary, path, None)


def _layout(header: Sequence[str]) -> str:
    return ",".join(header[:_IDENTIFYING_COLUMNS])
