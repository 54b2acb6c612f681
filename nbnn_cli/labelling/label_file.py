"""The CSV of labels and guesses. It is the only record of the labels, and is always replaced whole."""

import contextlib
import os
import posixpath
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import Album, clean_name
from nbnn_cli.inputs.columns import Row
from nbnn_cli.inputs.photo_lists import MODEL, USER, Entry, list_entries
from nbnn_cli.inputs.text import line_error
from nbnn_cli.runtime.atomic import overwriting
from nbnn_cli.runtime.csv_files import unescaped, write_csv

SKIPPED = ""
"""The label of a photo that the user has set aside."""

_COLUMNS = ("path", "label", "source")
_QUIET_SECONDS, _QUIET_TRIES = 0.2, 10


def names_in(csv: Path, album: Album, sources: Sequence[Path]) -> list[str]:
    """Each photo's path from the CSV's folder. It goes through a linked folder if the user's own path did."""
    home, routes = csv.parent.resolve(), {}
    for source in sources:
        route = os.path.relpath(source, csv.parent)
        if source.is_dir() and Path(os.path.normpath(home / route)).resolve() == source.resolve():
            routes[source.resolve()] = route

    def name_of(file: Path) -> str:
        start = next((folder for folder in routes if file.is_relative_to(folder)), home)
        name = os.path.join(routes.get(start, ""), os.path.relpath(file, start))  # noqa: PTH118
        return posixpath.normpath(name.replace(os.sep, "/"))

    return [_as_text(name_of(photo.location(album.folder))) for photo in album.photos]


class LabelFile:
    """Rows are known by their path. Other columns, and rows about other photos, are kept as they are."""

    def __init__(self, path: Path, album: Album, names: Sequence[str]) -> None:
        self.path = path
        self.guesses: dict[str, str] = {}
        """Those in the file."""
        self.others: dict[str, dict[str, str]] = {}
        """The other cells of each row that the file had, by column."""
        self._album, self._names = album, names
        self._other_columns: list[str] = []
        self._seen = _signature(self.path)

    def exists(self) -> bool:
        """An empty file is as good as none."""
        return self.path.is_file() and self.path.stat().st_size > 0

    def was_changed(self) -> bool:
        """By another program, since it was last read or written."""
        return _signature(self.path) != self._seen

    def wait_for_other_writer(self) -> None:
        """A program that saves the file may first empty or delete it. This waits until it is done."""
        for _ in range(_QUIET_TRIES):
            before = _signature(self.path)
            time.sleep(_QUIET_SECONDS)
            if _signature(self.path) == before:
                return

    def read(self) -> dict[str, str]:
        """A person's labels and skips. A row with a label and no source is a person's."""
        seen = _signature(self.path)
        entries = list_entries(self.path, [self.path.parent, self._album.folder]) if self.exists() else []
        columns = _other_columns(self.path, entries[0].row) if entries else {}
        labels: dict[str, str] = {}
        guesses: dict[str, str] = {}
        others: dict[str, dict[str, str]] = {}
        for (row, _, label, _), name in zip(entries, self._names_of(entries), strict=True):
            source = _source_of(self.path, row)
            if source == MODEL:
                guesses[name] = label
            elif label and labels.get(name) not in (None, SKIPPED, label):
                raise line_error(self.path, row.line, f"{name} already has another label. Delete one row.")
            elif label or source:
                labels[name] = label or labels.get(name, SKIPPED)
            cells = {
                column: unescaped(row.cells[at]) for column, at in columns.items() if at < len(row.cells)
            }
            others[name] = others.get(name, {}) | {column: cell for column, cell in cells.items() if cell}
        self.guesses, self.others, self._other_columns, self._seen = guesses, others, list(columns), seen
        return labels

    def write(self, labels: Mapping[str, str], guesses: Mapping[str, str]) -> None:
        """When this returns, the file is on the disk."""
        guesses = {name: guess for name, guess in guesses.items() if guess and name not in labels}

        def cells_of(name: str) -> list[str]:
            source = USER if name in labels else MODEL if name in guesses else ""
            others = (self.others.get(name, {}).get(column, "") for column in self._other_columns)
            return [name, labels.get(name, guesses.get(name, "")), source, *others]

        names = sorted({*labels, *guesses, *self.others})
        with overwriting(self.path) as temporary:
            write_csv(temporary, [*_COLUMNS, *self._other_columns], map(cells_of, names))
            written = _signature(temporary)
            if self.was_changed():  # Asked last, to leave another program the least time to slip in.
                raise NbnnError(f"Another program is writing {self.path}. Try again.")
        _sync(self.path.resolve().parent)
        self.guesses, self._seen = guesses, written

    def _names_of(self, entries: Sequence[Entry]) -> list[str]:
        """However a row spells the path of one of the pile's photos, it gets that photo's name."""
        known, spelt = set(self._names), [entry.row.exact("path") for entry in entries]
        if known.issuperset(spelt):
            return spelt
        files = (photo.location(self._album.folder) for photo in self._album.photos)
        by_file = dict(zip(map(_identity, files), self._names, strict=True))
        return [
            name if name in known else by_file.get(_identity(Path(entry.place)), name)
            for name, entry in zip(spelt, entries, strict=True)
        ]


def _signature(path: Path) -> tuple[int, int, int] | None:
    with contextlib.suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None


def _sync(folder: Path) -> None:
    """Make a rename outlast a power cut. Windows and some network disks cannot."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _source_of(path: Path, row: Row) -> str:
    if "source" not in row.columns and {"probability", "status"} <= set(row.header):
        raise NbnnError(
            f"{path} is a table from `nbnn predict`, whose guesses would pass for your labels. Add a column "
            f"`source`, with {USER} in the rows that you have checked and {MODEL} in the others."
        )
    if (source := row["source"].casefold()) not in (USER, MODEL, ""):
        problem = f"the source is {row['source']!r}, and must be {USER} or {MODEL}."
        raise line_error(path, row.line, f"{problem} If the column means something else, rename it.")
    return source


def _other_columns(path: Path, row: Row) -> dict[str, int]:
    ours = {row.columns.get(name) for name in _COLUMNS}
    names = [(name, at) for at, name in enumerate(row.header) if at not in ours]
    columns = {name or f"column {at + 1}": at for name, at in names}
    if len(columns) < len(names):
        raise NbnnError(f"{path} has two columns of one name, and one of them would be lost. Rename it.")
    return columns


def _identity(file: Path) -> Path:
    """The same however its folder is reached. Two links to one file stay two photos."""
    return file.parent.resolve() / file.name


def _as_text(name: str) -> str:
    """The name as the disk spells it, unless it has bytes that are not UTF-8."""
    return name if name.isprintable() else clean_name(name)
