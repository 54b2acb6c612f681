"""The one reader of delimited text: photo lists, splits, boxes and tables of numbers.

The csv module splits the rows. The delimiter is not guessed from statistics: the caller knows what it
expects, such as a header with `path`, and gets the first delimiter that yields it. `csv.Sniffer` and
CleverCSV cannot know that, and cut cells such as `1,5` and `red wine` in two.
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
"""As a delimiter, any run of spaces and tabs."""

_OTHER_TABLES = {
    **dict.fromkeys((".xlsx", ".xls", ".ods", ".numbers"), "a workbook"),
    **dict.fromkeys((".zip", ".gz", ".bz2", ".xz"), "an archive"),
    **{".json": "JSON", ".jsonl": "JSON", ".parquet": "a Parquet file", ".mat": "a MATLAB file"},
}

_HEAD_ROWS = 100
# Excel's hint at the delimiter, and the fence around a table that was copied from Markdown.
_NOT_A_ROW = re.compile(r'("?sep=."?|```\w*)\s*')


class Record(NamedTuple):
    line: int
    """On which it starts, from 1."""
    cells: list[str]


@dataclass(frozen=True)
class Sheet:
    path: Path
    lines: list[str]
    delimiter: str

    def records(self, start: int = 1, strict: bool = True) -> Iterator[Record]:
        """The rows that are not blank, from the line `start` on.

        A quote that swallows other rows is always an error. If `strict`, so is any other stray quote.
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
        """The first rows, among which the header is looked for."""
        found: list[Record] = []
        with contextlib.suppress(NbnnError):  # Under a wrong delimiter, a quote can seem never to close.
            found.extend(record for record, _ in itertools.islice(self._parsed(1, False), _HEAD_ROWS))
        return found

    def _parsed(self, start: int, strict: bool) -> Iterator[tuple[Record, int]]:
        """Each row that is not blank, and the line on which it ends."""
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
        """Whether the lines of one record would be whole rows without its quotes, and so are not a note."""
        usual = statistics.mode(len(cells) for _, cells in self.head or [Record(0, [])])
        spaced = f"{self.delimiter} "
        if spaced not in lines[0].partition('"')[0]:  # Then a comma before a space is a sentence's.
            lines = [lines[0], *(line.replace(spaced, " ") for line in lines[1:])]
        splitter = None if self.delimiter == SPACES else self.delimiter
        first, *others = (len(line.split(splitter)) for line in lines if line.strip())
        return first >= usual and any(width in (usual, first) for width in others)


def refuse_other_tables(path: Path) -> None:
    if kind := _OTHER_TABLES.get(path.suffix.lower()):
        raise NbnnError(f"{path} is {kind}. {'Unpack it' if kind == 'an archive' else 'Save it as CSV'}.")


def read_sheet(path: Path, fits: Callable[[Sheet], bool], delimiters: Sequence[str] = ",;\t|") -> Sheet:
    """A file under the first delimiter with which it `fits`. If there is none, under the very first."""
    refuse_other_tables(path)
    text = read_text(path).replace("\ufeff", "")  # Each of several joined files may bring a byte order mark.
    lines = io.StringIO(text, newline="").readlines()
    for edge in (slice(3), slice(-3, None)):
        lines[edge] = ["\n" if _NOT_A_ROW.fullmatch(line) else line for line in lines[edge]]
    sheets = [Sheet(path, lines, delimiter) for delimiter in delimiters]
    return next(filter(fits, sheets), sheets[0])
