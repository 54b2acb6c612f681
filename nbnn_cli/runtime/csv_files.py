"""Writing CSV files in which every name stays text, in a spreadsheet and when read back."""

import csv
import itertools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from nbnn_cli.runtime.outputs import replacing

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
        replacing(path, layout=",".join(header[:_TELLING_COLUMNS])) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream,
    ):
        plain = csv.writer(stream, lineterminator="\n")
        quoted = csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
        for row in itertools.chain([header], rows):
            cells = [escaped(cell) if isinstance(cell, str) else cell for cell in row]
            fragile = any(isinstance(cell, str) and _NEEDS_QUOTES.search(cell) for cell in cells)
            (quoted if fragile else plain).writerow(cells)
    return path
