"""Detecting the layout of a text table: its delimiter, any title lines, its header and its first row."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nbnn_cli.bayes.declared_tables import declared
from nbnn_cli.bayes.settings import DELIMITERS, LABEL_NAMES, TableSettings
from nbnn_cli.bayes.table_numbers import is_missing, is_number, word
from nbnn_cli.core.errors import NbnnError, listed
from nbnn_cli.inputs.sheets import SPACES, Record, Sheet, read_sheet
from nbnn_cli.runtime.progress import log

# A leading #, unless it starts a spreadsheet error such as #DIV/0!.
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")
_NEARLY_A_NUMBER = re.compile(r"\W*\d")  # Such as <0.1 or 12 kg.


@dataclass(frozen=True)
class Layout:
    """The detected layout of a table. `width` is its number of columns."""

    sheet: Sheet
    width: int
    header: list[str] | None
    first_row: Record
    nominal: Collection[int] = ()
    """The indices of the columns that the file declares categorical, even if they look like numbers."""
    label: str | None = None
    """The column that the file declares to be the label."""

    def rows(self) -> Iterator[Record]:
        return _trimmed(self.sheet.records(self.first_row.line, strict=False))


@dataclass(frozen=True)
class _Body:
    """The typical shape of the data rows, estimated from the start of the table."""

    width: int
    numeric: list[int]
    """The indices of the columns that mostly hold numbers."""

    @classmethod
    def of(cls, rows: Sequence[list[str]]) -> "_Body":
        widths = Counter(map(len, rows))
        width = max(widths, key=lambda width: (widths[width], width))
        regular = [cells for cells in rows if len(cells) == width]
        counts = [sum(is_number(cells[at]) for cells in regular) for at in range(width)]
        return cls(width, [at for at in range(width) if 2 * counts[at] > len(regular)])

    def is_data(self, cells: list[str], rows: Sequence[Record]) -> bool:
        """Whether a row looks like data, rather than like a title or a header.

        It must have a number in a numeric column or, if there are no such columns, repeat another row's word.
        """
        if not self.numeric:
            return len(cells) == self.width and self.shared_words(cells, rows) > 0
        found = [is_number(cells[at]) for at in self.numeric if at < len(cells)]
        if len(cells) == self.width and not _COMMENT.match(cells[0]):
            return any(found) or all(is_missing(cells[at]) for at in self.numeric)
        return bool(found) and found[0]

    def has_nearly_numbers(self, cells: list[str]) -> bool:
        return any(_NEARLY_A_NUMBER.match(cells[at]) for at in self.numeric if at < len(cells))

    def shared_words(self, cells: list[str], rows: Sequence[Record]) -> int:
        """Count the row's text cells, such as its label, that also occur in the same column of other
        `rows`."""
        numeric, others = set(self.numeric), [row.cells for row in rows if row.cells != cells]
        words = [(at, cell) for at, cell in enumerate(cells) if at not in numeric and cell]
        return sum(any(other[at : at + 1] == [cell] for other in others) for at, cell in words)


def read_layout(path: Path, settings: TableSettings, expected: Collection[str] = ()) -> Layout:
    """Detect a table's layout from its first rows. A row with all the `expected` names is the header."""
    sheet = _read(path, settings)
    if stated := declared(sheet):
        first_row = next(stated.sheet.records(stated.first_line), None)
        if first_row is None:
            raise NbnnError(f"{path} has a header and no rows. Add the data.")
        return Layout(stated.sheet, len(stated.names), stated.names, first_row, stated.nominal, stated.label)
    if not settings.delimiter:
        sheet = _prefer_spaces(sheet)
    rows = list(_trimmed(sheet.head))
    if sheet.delimiter == SPACES:  # NumPy's savetxt starts the header with "# ".
        rows = [Record(line, cells[1:] if cells[0] == "#" and cells[1:] else cells) for line, cells in rows]
    if not rows:
        raise NbnnError(f"{path} has no rows. Give a text table: CSV, TSV, ARFF or separated by spaces.")
    numeric = [cells for _, cells in rows if any(map(is_number, cells))]
    is_numeric = 2 * len(numeric) >= len(rows) or any(len(cells) > 1 for cells in numeric)
    body = _Body.of(numeric if is_numeric else [cells for _, cells in rows])
    start = next(
        (at for at, (_, cells) in enumerate(rows) if body.is_data(cells, rows)), int(not body.numeric)
    )
    # The header is wider than most rows if the last columns are mostly empty.
    widths = {body.width} if sheet.delimiter == SPACES else {body.width, body.width + 1}
    widths |= {
        len(cells) for _, cells in rows[start:] if len(cells) > body.width and sheet.delimiter != SPACES
    }
    full = [at for at in range(start) if len(rows[at].cells) in widths]
    wanted = set(map(word, expected))
    named = [at for at, row in enumerate(rows[: start + 1]) if wanted and wanted <= set(map(word, row.cells))]

    header, titles = None, min(full, default=start)
    if settings.header is not False:
        titles, header = _header(sheet, rows, start, full, body, settings)
        if named and (header is None or not wanted <= set(map(word, header))):
            titles, header = named[0], [cell.strip() for cell in rows[named[0]].cells]
    start = titles + (header is not None)
    if start >= len(rows):
        raise NbnnError(f"{path} has a header and no rows. If its one row is data, give --no-header.")
    if titles:
        log.info(f"{path}: skipped the title, which ends at row {rows[titles - 1].line}.")
    if header and _is_units_row(rows[start].cells, rows[start + 1 :], body):
        log.warning(
            f"{path}, row {rows[start].line}: skipped {listed(map(repr, rows[start].cells))}, which seems to "
            "give the units of the header above it. If it is data, correct it."
        )
        start += 1
    width = max(body.width, len(header or ()))
    header = header and header + [""] * (width - len(header))
    return Layout(sheet, width, header, rows[start])


def _header(
    sheet: Sheet, rows: list[Record], start: int, full: list[int], body: _Body, settings: TableSettings
) -> tuple[int, list[str] | None]:
    """Return the number of title rows, and the header's names or None if there is no header.

    `start` is the index of the first data row. `full` holds the indices of the full-width rows above it,
    which are the candidates for the header.
    """
    data = rows[start:] or rows[-1:]
    label_names = [settings.label.casefold()] if settings.label else LABEL_NAMES

    def merit(at: int) -> tuple[int, ...]:
        """Rank a candidate for the header. Higher is better.

        A header shares no words with the data, names the label, has many distinct cells (titles, column
        groups and units repeat theirs), and has no blank line between it and the data.
        """
        line, cells = rows[at]
        return (
            not body.shared_words(cells, data),
            any(cell.strip().casefold() in label_names for cell in cells),
            len(set(cells) - {""}),
            start - at == data[0].line - line,
            -at,
        )

    at = max(full, key=merit, default=start)
    cells = rows[at].cells
    if not full and start and _is_r_header(sheet, rows[start - 1], data, body):
        at, cells = start - 1, ["", *rows[start - 1].cells]
    elif not settings.header and (
        not full or body.shared_words(cells, data) >= (1 if body.has_nearly_numbers(cells) else 2)
    ):
        return min(full, default=start), None
    return at, [cells[0].strip().removeprefix("# "), *map(str.strip, cells[1:])]


def _is_r_header(sheet: Sheet, above: Record, data: Sequence[Record], body: _Body) -> bool:
    """Whether `above` is a header from R's `write.table`, which has no cell for the column of row names."""
    firsts = [cells[0].strip() for _, cells in data]
    return (
        2 <= len(above.cells) == body.width - 1
        and above.line + 1 == data[0].line
        and not sheet.lines[above.line - 1].rstrip(" \r\n").endswith(sheet.delimiter)
        and len(set(firsts)) == len(firsts)
        and all(first.isdigit() or not is_number(first) for first in firsts)
        and (
            sheet.lines[data[0].line - 1].startswith('"') or 0 not in body.numeric or firsts[0] in ("0", "1")
        )
    )


def _is_units_row(cells: list[str], below: Sequence[Record], body: _Body) -> bool:
    """Whether the row below the header gives units, such as "cm", rather than data."""
    found = [cells[at].strip() for at in body.numeric if at < len(cells)]
    has_units = any(cell == "-" or not is_missing(cell) for cell in found)  # A dash stands for no unit.
    is_data = body.has_nearly_numbers(cells) or any(map(is_number, cells)) or body.shared_words(cells, below)
    return has_units and bool(below) and not is_data


def _trimmed(records: Iterable[Record]) -> Iterator[Record]:
    """Remove the empty cells at the end of each row."""
    for record in records:
        while not record.cells[-1].strip():
            record.cells.pop()
        yield record


def _read(path: Path, settings: TableSettings) -> Sheet:
    """Read the file with the given delimiter, or the one that separates numbers or gives regular rows."""
    if settings.delimiter:
        return read_sheet(path, _separates_numbers, DELIMITERS[settings.delimiter])
    sheet = read_sheet(path, _separates_numbers, list(DELIMITERS.values()))
    if _separates_numbers(sheet):
        return sheet
    return max((replace(sheet, delimiter=each) for each in DELIMITERS.values()), key=_regular_rows)


def _prefer_spaces(sheet: Sheet) -> Sheet:
    """Switch to whitespace as the delimiter if tabs only align the columns.

    Raises NbnnError if commas could be either delimiters or decimal marks.
    """
    by_spaces = replace(sheet, delimiter=SPACES)
    if sheet.delimiter not in "\t," or not _separates_numbers(by_spaces):
        return sheet
    rows, spaced = _rows_with_numbers(sheet), _rows_with_numbers(by_spaces)
    if sheet.delimiter == "\t":  # Aligned by hand, with runs of tabs or with spaces among them.
        return by_spaces if len(set(map(len, spaced))) == 1 < len(set(map(len, rows))) else sheet
    if all(is_number(cell) and cell[-1] != "," for cells in spaced for cell in cells if "," in cell):
        raise NbnnError(
            f"{sheet.path}: the commas in {' '.join(spaced[-1])[:60]!r} could be decimal marks or could "
            "separate the cells. Give --delimiter space or --delimiter comma."
        )
    return sheet


def _regular_rows(sheet: Sheet) -> int:
    """The largest number of initial rows that split into the same number of cells, which must exceed one."""
    return max(Counter(len(cells) for _, cells in sheet.head if len(cells) > 1).values(), default=0)


def _rows_with_numbers(sheet: Sheet) -> list[list[str]]:
    return [cells for _, cells in _trimmed(sheet.head) if len(cells) > 1 and any(map(is_number, cells))]


def _separates_numbers(sheet: Sheet) -> bool:
    """Whether the delimiter splits at least half the initial lines with digits into cells with a number."""
    with_digits = sum(any(map(str.isdigit, "".join(cells))) for _, cells in sheet.head)
    return 2 * len(_rows_with_numbers(sheet)) >= max(with_digits, 1)
