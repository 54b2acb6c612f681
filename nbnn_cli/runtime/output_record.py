"""The hidden files by which nbnn knows its own outputs: a record of digests, and a mark on whole folders."""

import contextlib
import json
import os
from collections import defaultdict
from pathlib import Path

from nbnn_cli.runtime.atomic import overwrite_text
from nbnn_cli.runtime.digests import digest_of, file_digest

FOLDER_MARK = ".nbnn-output"
"""A folder that holds this file is passed over when a folder above it is read."""

_RECORD = ".nbnn-digests"
_VERSIONS_KEPT = 2
"""A digest is recorded before its file is renamed, so after a kill the file may be the version before."""
_LEAST_STAMPED_BYTES = 1 << 23
"""A smaller file is read in milliseconds, and could be edited within one tick of the file system's clock."""
_SPARE_LINES = 100
"""The record is rewritten without its outdated lines once it has this many, or more than current ones."""


class Record:
    """The digests of the files that nbnn wrote in and below a folder, as JSON lines of name and digest.

    Jobs that share a folder only append, and need no lock. A line that is lost costs a needless kept copy.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._file = folder, folder / _RECORD
        self._digests: dict[str, list[str]] = defaultdict(list)
        self._lines = 0
        with contextlib.suppress(OSError):
            for line in self._file.read_bytes().splitlines():
                with contextlib.suppress(ValueError, TypeError):  # A full disk may have cut a line short.
                    self._note(*json.loads(line))

    def files(self) -> list[Path]:
        return [self._folder / name for name in self._digests]

    def lists(self, file: Path) -> bool:
        """Whether nbnn has ever written a file of this name."""
        return self._name(file) in self._digests

    def is_unedited(self, file: Path, layout: str = "") -> bool:
        return digest_of([layout, file_digest(file)]) in self._digests.get(self._name(file), ())

    def add(self, file: Path, content: Path, layout: str = "") -> None:
        """Record that `file` is about to get the bytes of `content`."""
        self._append(self._name(file), digest_of([layout, file_digest(content)]))

    def sources(self, table: Path) -> list[Path]:
        """The folders at which the paths in a table of photos start."""
        *_, routes = "[]", *self._digests[self._name(table / "sources")]
        return [(self._folder / route).resolve() for route in json.loads(routes)]

    def set_sources(self, table: Path, routes: list[str]) -> None:
        """`routes` lead from the table's folder to those folders."""
        self._append(self._name(table / "sources"), json.dumps(routes))

    def stamp(self, file: Path) -> None:
        """Record a large file's size and time, which show that it is unedited without reading it."""
        if stamp := _stamp_of(file):
            self._append(self._name(file), stamp)

    def is_stamped(self, file: Path) -> bool:
        return _stamp_of(file) in self._digests.get(self._name(file), ())

    def add_seed(self, file: Path, seed: int) -> None:
        """Record the seed that drew a split, whose CSV has no place for it."""
        self._append(f"{self._name(file)}/seed", f"{file_digest(file)} {seed}")

    def seed_of(self, file: Path) -> int | None:
        """None for a file that nbnn did not draw, or that has changed since."""
        digest, _, seed = self._digests.get(f"{self._name(file)}/seed", [""])[-1].partition(" ")
        return int(seed) if seed and digest == file_digest(file) else None

    def _append(self, name: str, digest: str) -> None:
        if self._digests[name][-1:] == [digest]:
            return
        self._note(name, digest)
        with contextlib.suppress(PermissionError):  # In a shared folder, the record may be another user's.
            if self._lines > 2 * _VERSIONS_KEPT * len(self._digests) + _SPARE_LINES:
                self._rewrite()
            else:
                with self._file.open("a") as stream:
                    stream.write(json.dumps([name, digest]) + "\n")

    def _note(self, name: str, digest: str) -> None:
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
    """Make a folder and mark it as an output. One that already holds files may be the user's, and is not."""
    folder.mkdir(parents=True, exist_ok=True)
    if all(name.startswith(".") for name in os.listdir(folder)):  # noqa: PTH208
        (folder / FOLDER_MARK).touch()
