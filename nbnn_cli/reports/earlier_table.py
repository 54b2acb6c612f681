"""Appending to a CSV file for `predict --only-new`, in whatever encoding and layout it was saved."""

import codecs
import contextlib
import io
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from nbnn_cli.core.errors import NbnnError, listed
from nbnn_cli.core.photos import clean_name
from nbnn_cli.inputs.photo_lists import MODEL, USER
from nbnn_cli.inputs.sheets import Sheet, read_sheet
from nbnn_cli.runtime.csv_files import unescaped, write_csv, write_extended, write_rows

_BOX_COLUMNS = {"x0", "y0", "x1", "y1"}
_ENCODING_BY_BOM = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class EarlierTable:
    """The table of an earlier run, whose bytes are kept. A missing or empty file is a table with no rows."""

    def __init__(self, path: Path, columns: Sequence[str], classes: Collection[str]) -> None:
        """`columns` and `classes` are what the model writes. The table may have others too."""
        self._path, self._columns = path, columns
        self._content = path.read_bytes() if path.is_file() else b""
        self._sheet = read_sheet(path, _has_paths) if self._content.strip() else Sheet(path, [], ",")
        header, *self._rows = [cells for _, cells in self._sheet.records()] or [list(columns)]
        self._header = [_folded(name) for name in header]
        self.paths = {clean_name(cell) for cell in self._cells("path")}

        labels = list(filter(None, self._cells("label")))
        if missing := [name for name in columns if _folded(name) not in self._header]:
            problem = f"it lacks the columns {listed(missing, 6)}"
        elif set(self._header) - set(columns) >= _BOX_COLUMNS:
            problem = "it has boxes, and this model finds none"
        elif len(labels) > 1 and set(labels).isdisjoint(classes):
            problem = f"none of its labels, such as {labels[0]!r}, is a class of this model"
        else:
            return
        raise NbnnError(
            f"--only-new cannot add to {path}: {problem}. Give the model and the options that made it, or "
            "write to another file."
        )

    def append(self, rows: Iterable[Sequence[object]]) -> None:
        """Add the rows whose photo, in the first cell, the table lacks. The file is replaced atomically."""
        new = (row for row in rows if row[0] not in self.paths)
        if not self._content.strip():
            write_csv(self._path, self._columns, new)
            return
        # If the table has the column `source`, mark the new rows as guesses. An empty cell means a person.
        sources = {cell.casefold() for cell in self._cells("source")} - {""}
        defaults = {"source": MODEL} if sources and sources <= {USER, MODEL} else {}
        decimal_comma = any(re.fullmatch(r"\d,\d+", cell) for cell in self._cells("probability"))

        def arranged(row: Sequence[object]) -> list[object]:
            cells = defaults | dict(zip(map(_folded, self._columns), row, strict=True))
            ordered = (cells.get(name) for name in self._header)
            return [
                str(cell).replace(".", ",") if decimal_comma and isinstance(cell, float) else cell
                for cell in ordered
            ]

        lines, stream = self._sheet.lines, io.StringIO()
        ending = "\r\n" if any(line.endswith("\r\n") for line in lines[:3]) else "\n"
        stream.write("" if lines[-1].endswith(("\n", "\r")) else ending)
        write_rows(stream, map(arranged, new), self._sheet.delimiter, ending)
        write_extended(self._path, self._columns, _extended(self._content, stream.getvalue()))

    def _cells(self, column: str) -> list[str]:
        at = self._header.index(column) if column in self._header else None
        return [unescaped(row[at]) for row in self._rows if at is not None and at < len(row)]


def _folded(column: str) -> str:
    return column.strip().casefold()


def _has_paths(sheet: Sheet) -> bool:
    return any("path" in map(_folded, cells) for _, cells in sheet.head[:1])


def _extended(content: bytes, text: str) -> bytes:
    """The content and then the text, in the content's encoding, or in UTF-8 if that lacks a letter."""
    if encoding := _ENCODING_BY_BOM.get(content[:2]):
        return content + text.encode(encoding)
    with contextlib.suppress(UnicodeDecodeError):
        return (content.decode() + text).encode()
    with contextlib.suppress(UnicodeEncodeError):
        return content + text.encode("cp1252")
    return (content.decode("cp1252") + text).encode("utf-8-sig")
