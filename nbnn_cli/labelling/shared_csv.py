"""A CSV file that the page rewrites as a whole, and that another program may edit at any time."""

import contextlib
import os
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.runtime.atomic import overwriting
from nbnn_cli.runtime.csv_files import write_csv

_QUIET_SECONDS, _QUIET_TRIES = 0.2, 10
"""Another program counts as done once the file is unchanged for 0.2 s. That is checked up to ten times."""


class SharedCsv:
    """Notices other programs' changes to a file by its signature: its inode, size and modification time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._seen = self.signature()
        """The signature when last read or written. A reader must take it before it starts to read."""

    def signature(self) -> object:
        return _signature(self.path)

    def exists(self) -> bool:
        """Whether the file exists and is not empty."""
        return self.path.is_file() and self.path.stat().st_size > 0

    def was_changed(self) -> bool:
        """Whether another program has changed the file since it was last read or written here."""
        return _signature(self.path) != self._seen

    def wait_for_other_writer(self) -> None:
        """Wait until the file stops changing. A program that saves it may first empty or delete it."""
        for _ in range(_QUIET_TRIES):
            before = _signature(self.path)
            time.sleep(_QUIET_SECONDS)
            if _signature(self.path) == before:
                return

    def replace(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Replace the file atomically and flush it to disk, unless another program has changed it."""
        with overwriting(self.path) as temporary:
            write_csv(temporary, header, rows)
            written = _signature(temporary)
            if self.was_changed():  # Check as late as possible, to keep the window for a race short.
                raise NbnnError(f"Another program is writing {self.path}. Try again.")
        _sync(self.path.resolve().parent)
        self._seen = written


def _signature(path: Path) -> tuple[int, int, int] | None:
    with contextlib.suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None


def _sync(folder: Path) -> None:
    """Flush a folder, so that a rename in it survives a power cut. Windows and some network disks cannot."""
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
