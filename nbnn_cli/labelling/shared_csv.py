"""A CSV file that the page replaces whole, and that another program may edit meanwhile."""

import contextlib
import os
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.runtime.atomic import overwriting
from nbnn_cli.runtime.csv_files import write_csv

_QUIET_SECONDS, _QUIET_TRIES = 0.2, 10


class SharedCsv:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._seen = self.signature()
        """A subclass that reads the file sets this to the signature from before it began."""

    def signature(self) -> object:
        return _signature(self.path)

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

    def replace(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """When this returns, the file is on the disk."""
        with overwriting(self.path) as temporary:
            write_csv(temporary, header, rows)
            written = _signature(temporary)
            if self.was_changed():  # Asked last, to leave another program the least time to slip in.
                raise NbnnError(f"Another program is writing {self.path}. Try again.")
        _sync(self.path.resolve().parent)
        self._seen = written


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
