"""The reader of all delimited text files: photo lists, splits, box tables and tables of features.

The csv module splits the rows. The delimiter is not guessed statistically. Instead the caller supplies a
test, such as "has a header with `path`", and the first delimiter that passes is used. `csv.Sniffer` and
CleverCSV lack that knowledge, and split cells such as `1,5` and `red wine` in two.
"""

import contextlib
import csv
import functools
import io
import itertools
import re
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.inputs.text import line_error, read_text

SPACES = " "
"""The delimiter that stands for any run of spaces and tabs."""

_OTHER_TABLES = {
    **dict.fromkeys((".xlsx", ".xls", ".ods", ".numbers"), "a workbook"),
    **dict.fromkeys((".zip", ".gz", ".bz2", ".xz"), "an archive"),
    **{".json": "JSON", ".jsonl": "JSON", ".parquet": "a Parquet file", ".mat": "a MATLAB file"},
}

_HEAD_ROWS = 100
# Lines to ignore: Excel's `sep=;` hint, and the fence around a table that was copied from Markdown.
_NOT_A_ROW = re.compile(r'("?sep=."?|```\w*)\s*')


class Record(NamedTuple):
    """One row of a file."""

    line: int
    """The number of the line on which the row starts, counted from 1."""
    cells: list[str]


@dataclass(frozen=True)
class Sheet:
    """The lines of a text file, and the delimiter with which to split them."""

    path: Path
    lines: list[str]
    delimiter: str

    def records(self, start: int = 1, strict: bool = True) -> Iterator[Record]:
        """Yield the non-blank rows from line `start` on.

        An unclosed quote that swallows other rows is always an error. If `strict`, so is any other stray
        quote.
        """
        for record, end in self._parsed(start, strict):
            if end > record.line and self._are_rows(self.lines[record.line - 1 : end]):
                raise line_error(
                    self.path,
                    record.line,
                    f"a double quote opens a cell that runs on to line {end}, and swallows the rows up to "
                    "there. Remove the quote, or if the cell is meant so, remove its line breaks.",
                )
            yield record

    @functools.cached_property
    def head(self) -> list[Record]:
        """The first rows of the file, from which its header and layout are detected."""
        found: list[Record] = []
        with contextlib.suppress(NbnnError):  # With the wrong delimiter, a quote may appear to be unclosed.
            found.extend(record for record, _ in itertools.islice(self._parsed(1, False), _HEAD_ROWS))
        return found

    def _parsed(self, start: int, strict: bool) -> Iterator[tuple[Record, int]]:
        """Yield each non-blank row, with the number of the line on which it ends."""
        lines: Iterable[str] = itertools.islice(self.lines, start - 1, None)
        if self.delimiter == SPACES:
            lines = (line.replace("\t", " ") for line in lines)
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=strict)
        line = start
        try:
            for cells in reader:
                if any(map(str.strip, cells)):
                    yield Record(line, cells), start + reader.line_num - 1
                line = start + reader.line_num
        except csv.Error as error:
            problem = f"this is not valid CSV ({error}). Check the double quotes."
            raise line_error(self.path, line, problem) from error

    def _are_rows(self, lines: Sequence[str]) -> bool:
        """Whether a multi-line record looks like several rows joined by a stray quote, not like a long
        cell."""
        usual = statistics.mode(len(cells) for _, cells in self.head or [Record(0, [])])
        spaced = f"{self.delimiter} "
        if spaced not in lines[0].partition('"')[0]:  # A comma followed by a space is then punctuation.
            lines = [lines[0], *(line.replace(spaced, " ") for line in lines[1:])]
        splitter = None if self.delimiter == SPACES else self.delimiter
        first, *others = (len(line.split(splitter)) for line in lines if line.strip())
        return first >= usual and any(width in (usual, first) for width in others)


def refuse_other_tables(path: Path) -> None:
    """Raise NbnnError, with advice, if the suffix is that of a workbook or another non-text table."""
    if kind := _OTHER_TABLES.get(path.suffix.lower()):
        raise NbnnError(f"{path} is {kind}. {'Unpack it' if kind == 'an archive' else 'Save it as CSV'}.")


def read_sheet(path: Path, fits: Callable[[Sheet], bool], delimiters: Sequence[str] = ",;\t|") -> Sheet:
    """Read a file with the first of `delimiters` for which `fits` is true, or else with the very first."""
    refuse_other_tables(path)
    text = read_text(path).replace("\ufeff", "")  # Concatenated files may each have a byte order mark.
    lines = io.StringIO(text, newline="").readlines()
    for edge in (slice(3), slice(-3, None)):
        lines[edge] = ["\n" if _NOT_A_ROW.fullmatch(line) else line for line in lines[edge]]
    sheets = [Sheet(path, lines, delimiter) for delimiter in delimiters]
    return next(filter(fits, sheets), sheets[0])
