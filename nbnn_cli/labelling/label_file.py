"""Reading and writing the CSV of labels and guesses. It is always replaced as a whole."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import Album, clean_name
from nbnn_cli.inputs.columns import Row
from nbnn_cli.inputs.photo_lists import MODEL, USER, Entry, list_entries
from nbnn_cli.inputs.stamps import STAMP_COLUMN, Stamp, content_of, stamp_position
from nbnn_cli.inputs.text import line_error
from nbnn_cli.labelling.shared_csv import SharedCsv
from nbnn_cli.runtime.paths import path_from

SKIPPED = ""
"""The label of a photo that the user has skipped."""

_COLUMNS = ("path", "label", "source")
_ADD_SOURCES = (
    f"its guesses would pass for your labels. Add a column `source`, with {USER} in the rows that you have "
    f"checked and {MODEL} in the others."
)


class LabelRow(NamedTuple):
    """What the CSV says about one photo."""

    label: str
    source: str
    """USER for a person's label or skip, MODEL for a guess, and "" for neither."""
    stamp: Stamp | None
    """The record of what `nbnn label` last wrote in the row, or None if that is missing or damaged."""


def names_in(csv: Path, album: Album, sources: Sequence[Path]) -> list[str]:
    """Each photo's name in the CSV, which is its path from the CSV's folder.

    If the user gave a folder through a symbolic link, the names go through that link too.
    """
    home, routes = csv.parent.resolve(), {}
    for source in sources:
        route = path_from(csv.parent, source)
        if source.is_dir() and Path(os.path.normpath(home / route)).resolve() == source.resolve():
            routes[source.resolve()] = route

    def name_of(file: Path) -> str:
        start = next((folder for folder in routes if file.is_relative_to(folder)), home)
        return posixpath.normpath(posixpath.join(routes.get(start, ""), path_from(start, file)))

    return [_as_text(name_of(photo.location(album.folder))) for photo in album.photos]


class LabelFile(SharedCsv):
    """The CSV with a row per photo. The user's own columns, and rows about other photos, are preserved."""

    def __init__(self, path: Path, album: Album, names: Sequence[str]) -> None:
        super().__init__(path)
        self.others: dict[str, dict[str, str]] = {}
        """The cells in the user's own columns, by photo and then by column."""
        self._album, self._names = album, names
        self._other_columns: list[str] = []

    def read(self, guessed: Collection[str]) -> dict[str, LabelRow]:
        """Each photo's row, by name. Of several rows for one photo, a person's label wins over a guess.

        `guessed` names the photos that had guesses when the file was last written. If the file no longer
        shows that those are guesses, it is refused.
        """
        seen = self.signature()
        entries = list_entries(self.path, [self.path.parent, self._album.folder]) if self.exists() else []
        columns = _other_columns(self.path, entries[0].row) if entries else {}
        stamp_column = stamp_position(entries[0].row.header) if entries else None
        stamps = ["" if stamp_column is None else entry.row.at(stamp_column).strip() for entry in entries]
        has_sources = any(entry.row["source"] for entry in entries)
        rows: dict[str, LabelRow] = {}
        others: dict[str, dict[str, str]] = {}
        for entry, name, stamp in zip(entries, self._names_of(entries, stamps), stamps, strict=True):
            row = _label_row(self.path, entry, Stamp.parse(stamp, name), has_sources)
            first = rows.get(name, row)
            if first.source == row.source == USER and SKIPPED != first.label != row.label != SKIPPED:
                raise line_error(
                    self.path, entry.row.line, f"{name} already has another label. Delete one row."
                )
            rows[name] = max(first, row, key=lambda each: (each.source == USER, bool(each.label)))
            cells = {column: entry.row.at(at) for column, at in columns.items()}
            others[name] = others.get(name, {}) | {column: cell for column, cell in cells.items() if cell}
        unstamped = {name for name, row in rows.items() if row.label and not row.stamp}
        if guessed and not has_sources and unstamped.issuperset(guessed):
            raise NbnnError(f"{self.path} has lost its sources and stamps, so {_ADD_SOURCES}")
        self.others, self._other_columns, self._seen = others, list(columns), seen
        return rows

    def write(
        self, labels: Mapping[str, str], guesses: Mapping[str, str], versions: Mapping[str, int], latest: int
    ) -> None:
        """Write the file and flush it to disk.

        `versions` gives the version at which each photo was decided, for its stamp. Guesses get the version
        `latest`.
        """

        def cells_of(name: str) -> list[str]:
            label = labels.get(name, guesses.get(name, ""))
            source = USER if name in labels else MODEL if label else ""
            stamp = Stamp(versions.get(name, 0) if name in labels else latest, content_of(label, source))
            others = (self.others.get(name, {}).get(column, "") for column in self._other_columns)
            return [name, label, source, *others, stamp.text(name)]

        names = sorted({*labels, *guesses, *self.others, *(name for name in self._names if name in versions)})
        self.replace([*_COLUMNS, *self._other_columns, STAMP_COLUMN], map(cells_of, names))

    def _names_of(self, entries: Sequence[Entry], stamps: Sequence[str]) -> list[str]:
        """The name of each entry's photo in the pile, however its row spells the path."""
        known, spelt = set(self._names), [entry.row.exact("path") for entry in entries]
        if known.issuperset(spelt):
            return spelt
        files = (photo.location(self._album.folder) for photo in self._album.photos)
        by_file = dict(zip(map(_identity, files), self._names, strict=True))
        alike = defaultdict(list)
        for name in self._names:
            alike[without_unicode(name)].append(name)

        def name_of(name: str, entry: Entry, stamp: str) -> str:
            # If a spreadsheet has replaced some characters by ?, the stamp's checksum still tells the photo.
            stamped = (other for other in alike[without_unicode(name)] if Stamp.parse(stamp, other))
            return by_file.get(_identity(Path(entry.place))) or next(stamped, name)

        return [
            row[0] if row[0] in known else name_of(*row) for row in zip(spelt, entries, stamps, strict=True)
        ]


def without_unicode(text: str) -> bytes:
    """The text with ? for each character outside ASCII, to match names saved in a legacy encoding."""
    return text.encode("ascii", "replace")


def _label_row(path: Path, entry: Entry, stamp: Stamp | None, has_sources: bool) -> LabelRow:
    """Parse one row. A label without a source counts as a person's.

    The exception is a file in which no row has a source any more: the stamps then tell which labels were
    guesses.
    """
    row, label = entry.row, entry.label
    if "source" not in row.columns and {"probability", "status"} <= set(row.header):
        raise NbnnError(f"{path} is a table from `nbnn predict`, and {_ADD_SOURCES}")
    if (source := row["source"].casefold()) not in (USER, MODEL, ""):
        problem = f"the source is {row['source']!r}, and must be {USER} or {MODEL}."
        raise line_error(path, row.line, f"{problem} If the column means something else, rename it.")
    if stamp and not has_sources:
        source = next((each for each in (USER, MODEL) if stamp.content[0] == each[0]), "")
    return LabelRow(label, (source or USER) if label else USER if source == USER else "", stamp)


def _other_columns(path: Path, row: Row) -> dict[str, int]:
    """The position of each column that the user has added, by its name."""
    ours = {row.columns.get(name) for name in _COLUMNS} | {stamp_position(row.header)}
    names = [(name, at) for at, name in enumerate(row.header) if at not in ours]
    columns = {name or f"column {at + 1}": at for name, at in names}
    if len(columns) < len(names):
        raise NbnnError(f"{path} has two columns of one name, and one of them would be lost. Rename it.")
    return columns


def _identity(file: Path) -> Path:
    """A path that is the same however the file's folder is reached. Two links to one file stay different."""
    return file.parent.resolve() / file.name


def _as_text(name: str) -> str:
    """The name as the file system spells it, unless it is not printable, as with bytes that are not UTF-8."""
    return name if name.isprintable() else clean_name(name)
