"""The hidden files with which nbnn recognises its own outputs: a log of digests, and a folder marker."""

import contextlib
import json
import os
from collections import defaultdict
from pathlib import Path

from nbnn_cli.runtime.atomic import overwrite_text
from nbnn_cli.runtime.digests import digest_of, file_digest

FOLDER_MARK = ".nbnn-output"
"""Marks a folder as an output, so that it is skipped when a parent folder is searched for photos."""

_RECORD = ".nbnn-digests"
_VERSIONS_KEPT = 2
"""Digests remembered per file. A digest is logged before the new file is renamed into place, so a killed
process may leave the previous version on disk.
"""
_LEAST_STAMPED_BYTES = 1 << 23
"""Smaller files are always hashed. That is quick, and their modification time could miss a quick edit."""
_SPARE_LINES = 100
"""The log is compacted when it has this many lines more than twice the number that can be current."""


class Record:
    """The log of the files that nbnn wrote in a folder and its subfolders, as JSON lines of [name, digest].

    It shows whether an existing file is nbnn's unedited output, and so can be replaced without a backup.
    Facts about a file that the file cannot hold are logged under the names `FILE/sources` and `FILE/seed`.

    Concurrent jobs append to it without a lock: at worst a lost line causes one unnecessary backup.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._file = folder, folder / _RECORD
        self._digests: dict[str, list[str]] = defaultdict(list)
        self._lines = 0
        with contextlib.suppress(OSError):
            for line in self._file.read_bytes().splitlines():
                with contextlib.suppress(ValueError, TypeError):  # A full disk may have cut a line short.
                    self._remember(*json.loads(line))

    def files(self) -> list[Path]:
        """Every path that has an entry in the log."""
        return [self._folder / name for name in self._digests]

    def lists(self, file: Path) -> bool:
        """Whether nbnn has ever written a file of this name."""
        return self._name(file) in self._digests

    def is_unedited(self, file: Path, layout: str = "") -> bool:
        """Whether `file` still has the bytes that nbnn wrote with this `layout` (see `outputs.replacing`)."""
        return digest_of([layout, file_digest(file)]) in self._digests.get(self._name(file), ())

    def add(self, file: Path, content: Path, layout: str = "") -> None:
        """Record that `file` is about to get the bytes of `content`."""
        self._append(self._name(file), digest_of([layout, file_digest(content)]))

    def sources(self, table: Path) -> list[Path]:
        """The folders that the photo paths in the CSV file `table` are relative to."""
        *_, routes = "[]", *self._digests[self._name(table / "sources")]
        return [(self._folder / route).resolve() for route in json.loads(routes)]

    def set_sources(self, table: Path, routes: list[str]) -> None:
        """Record those folders, as `routes`: their paths relative to the folder of `table`."""
        self._append(self._name(table / "sources"), json.dumps(routes))

    def stamp(self, file: Path) -> None:
        """Record a large file's size and modification time, so that `is_stamped` need not read it."""
        if stamp := _stamp_of(file):
            self._append(self._name(file), stamp)

    def is_stamped(self, file: Path) -> bool:
        """Whether `file` has the size and modification time that `stamp` recorded."""
        return _stamp_of(file) in self._digests.get(self._name(file), ())

    def add_seed(self, file: Path, seed: int) -> None:
        """Record the random seed of a split, because the split's CSV file has no column for it."""
        self._append(f"{self._name(file)}/seed", f"{file_digest(file)} {seed}")

    def seed_of(self, file: Path) -> int | None:
        """The recorded seed of a split, or None if nbnn did not write the file or it has changed since."""
        digest, _, seed = self._digests.get(f"{self._name(file)}/seed", [""])[-1].partition(" ")
        return int(seed) if seed and digest == file_digest(file) else None

    def _append(self, name: str, digest: str) -> None:
        if self._digests[name][-1:] == [digest]:
            return
        self._remember(name, digest)
        with contextlib.suppress(PermissionError):  # In a shared folder, the record may be another user's.
            if self._lines > 2 * _VERSIONS_KEPT * len(self._digests) + _SPARE_LINES:
                self._rewrite()
            else:
                with self._file.open("a") as stream:
                    stream.write(json.dumps([name, digest]) + "\n")

    def _remember(self, name: str, digest: str) -> None:
        self._digests[name] = [*self._digests[name], digest][-_VERSIONS_KEPT:]
        self._lines += 1

    def _rewrite(self) -> None:
        lines = [json.dumps([name, each]) + "\n" for name, some in self._digests.items() for each in some]
        overwrite_text(self._file, "".join(lines))
        self._lines = len(lines)

    def _name(self, file: Path) -> str:
        return file.relative_to(self._folder).as_posix()


def _stamp_of(file: Path) -> str:
    status = file.stat()
    return digest_of([status.st_size, status.st_mtime_ns]) if status.st_size >= _LEAST_STAMPED_BYTES else ""


def make_output_folder(folder: Path) -> None:
    """Create a folder and mark it as an output, unless it already holds files, which may be the user's."""
    folder.mkdir(parents=True, exist_ok=True)
    if all(name.startswith(".") for name in os.listdir(folder)):  # noqa: PTH208
        (folder / FOLDER_MARK).touch()
