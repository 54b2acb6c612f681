"""Atomic file writing: a path always holds either the complete old file or the complete new one.

These functions replace an existing file without asking, so they are meant for nbnn's own working files.
Outputs that a user names go through `outputs.py`, which first decides whether to back up the old file.
"""

import contextlib
import errno
import glob
import os
import secrets
import shutil
import socket
import time
from collections.abc import Iterator
from pathlib import Path

import filelock

from nbnn_cli.core.errors import NbnnError

# A temporary file of another host counts as abandoned once nothing has been written to it for this long.
_ABANDONED_AFTER_SECONDS = 24 * 3600
# On Windows a rename fails while another program has the file open, so it is retried after these pauses.
# Virus scanners and sync clients release a file within a second or two.
_RENAME_PAUSES_SECONDS = (0.1, 0.3, 0.6, 1.0)

_unfinished: set[Path] = set()
"""The temporary files, folders and locks that this process is using."""


@contextlib.contextmanager
def overwriting(target: Path) -> Iterator[Path]:
    """Yield a temporary path beside `target`, and rename it to `target` if the block succeeds."""
    with scratch(target) as temporary:
        yield temporary
        move_into_place(temporary, target)


def overwrite_text(target: Path, text: str) -> Path:
    with overwriting(target) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")
    return target


@contextlib.contextmanager
def scratch(target: Path) -> Iterator[Path]:
    """Yield an unused path beside `target`, for a file or a folder that is removed after the block."""
    place = target.resolve()
    prefix = f".{short_name(place)}."
    temporary = place.with_name(f"{prefix}{socket.gethostname()}~{os.getpid()}~{secrets.token_hex(4)}.tmp")
    _unfinished.add(temporary)
    try:
        place.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(place.parent, prefix)
        yield temporary
    except OSError as error:
        # A broken pipe is not a write error. Inside another temporary folder, leave the report to the outer
        # block, which has the path that the user knows.
        if isinstance(error, BrokenPipeError) or not _unfinished.isdisjoint(place.parents):
            raise
        raise write_error(target, error) from error
    finally:
        _remove(temporary)
        _unfinished.discard(temporary)


def is_scratch(path: Path) -> bool:
    """Whether `path` is one of this process's temporary paths, or lies inside one."""
    return not _unfinished.isdisjoint([path, *path.parents])


def move_into_place(temporary: Path, target: Path) -> None:
    """Rename a finished file to `target`, with the permissions of the file that it replaces."""
    with temporary.open("r+b") as written:
        os.fsync(written.fileno())
    place = target.resolve()  # An output that is a symlink is written through, not replaced.
    with contextlib.suppress(OSError):  # There may be no old file, or no permissions on this file system.
        old, new = place.stat(), temporary.stat()
        shutil.copystat(place, temporary)  # Copies the access control list, but also the old file's times.
        os.utime(temporary, ns=(new.st_atime_ns, new.st_mtime_ns))
        if os.name == "posix":
            os.chown(temporary, old.st_uid if os.geteuid() == 0 else -1, old.st_gid)
    for pause in _RENAME_PAUSES_SECONDS:
        with contextlib.suppress(PermissionError):
            temporary.replace(place)
            return
        time.sleep(pause)
    temporary.replace(place)


@contextlib.contextmanager
def locked(target: Path, patience: float = -1) -> Iterator[None]:
    """Hold an inter-process lock on `target` for the duration of the block.

    Raises TimeoutError after waiting `patience` seconds. The default waits forever.
    """
    place = target.resolve()
    lock = place.with_name(f".{short_name(place)}.lock")
    with filelock.FileLock(lock, timeout=patience):
        _unfinished.add(lock)
        try:
            yield
        finally:
            _unfinished.discard(lock)
            _remove(lock)


def short_name(path: Path) -> str:
    """The file's name cut to 100 bytes, so that a suffix can be added within the file system's limit."""
    return os.fsencode(path.name)[:100].decode(errors="ignore")


def write_error(target: Path, error: OSError) -> NbnnError:
    """Turn a failed write into an error message with advice that suits its cause."""
    full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    advice = "Make room, or choose another place." if full else "Choose another place."
    if isinstance(error, PermissionError) and os.path.isfile(target):  # noqa: PTH113 (Path's may raise)
        advice = "Close it if another program has it open, or choose another place."
    return NbnnError(f"Cannot write {target}: {error.strerror or error}. {advice}")


def remove_unfinished() -> None:
    """Remove this process's temporary files. The signal handler calls this just before exiting."""
    for temporary in list(_unfinished):
        _remove(temporary)


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with contextlib.suppress(OSError):
        path.unlink()


def _remove_abandoned(folder: Path, prefix: str) -> None:
    """Remove the temporary files that killed processes left behind while writing the same target."""
    for leftover in folder.glob(glob.escape(prefix) + "*~*~*.tmp"):
        with contextlib.suppress(OSError, ValueError):
            host, process, _ = leftover.name.removeprefix(prefix).split("~")
            stale = time.time() - leftover.stat().st_mtime > _ABANDONED_AFTER_SECONDS
            if stale or (host == socket.gethostname() and not _is_running(int(process))):
                _remove(leftover)


def _is_running(process: int) -> bool:
    if os.name != "posix":  # On Windows, signal 0 is not a harmless probe.
        return True
    try:
        os.kill(process, 0)
    except ProcessLookupError:
        return False
    return True
