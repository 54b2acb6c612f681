"""Writing CSV files in which every name stays text, in a spreadsheet and when read back."""

import csv
import itertools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from nbnn_cli.runtime.atomic import scratch
from nbnn_cli.runtime.output_record import Record
from nbnn_cli.runtime.outputs import publish, replacing

# Apostrophes that a name has of its own count too, or reading could not tell them from ours.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
# What the csv module leaves bare, but a reader would trim or split at.
_NEEDS_QUOTES = re.compile(r"^ |[;\t\r]")
_TELLING_COLUMNS = 3
"""The first columns tell which command wrote a table. Its options change only later ones."""


def escaped(text: str) -> str:
    """The text with a leading apostrophe, if a spreadsheet would run it as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def unescaped(cell: str) -> str:
    """The inverse of `escaped`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> Path:
    """Write rows as they come, in UTF-8. None is an empty cell."""
    with (
        replacing(path, _layout(header)) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream,
    ):
        write_rows(stream, itertools.chain([header], rows))
    return path


def write_rows(
    stream: TextIO, rows: Iterable[Sequence[object]], delimiter: str = ",", ending: str = "\n"
) -> None:
    plain = csv.writer(stream, delimiter=delimiter, lineterminator=ending)
    quoted = csv.writer(stream, delimiter=delimiter, lineterminator=ending, quoting=csv.QUOTE_NONNUMERIC)
    for row in rows:
        cells = [escaped(cell) if isinstance(cell, str) else cell for cell in row]
        fragile = any(isinstance(cell, str) and _NEEDS_QUOTES.search(cell) for cell in cells)
        (quoted if fragile else plain).writerow(cells)


def write_extended(path: Path, header: Sequence[str], content: bytes) -> None:
    """Replace a table by one that holds all of it, so no copy is kept. An edited one stays edited."""
    path = path.resolve()
    with scratch(path) as temporary:
        temporary.write_bytes(content)
        if (record := Record(path.parent)).is_unedited(path, _layout(header)):
            record.add(path, temporary, _layout(header))
        publish(temporary, path, None)


def _layout(header: Sequence[str]) -> str:
    return ",".join(header[:_TELLING_COLUMNS])
