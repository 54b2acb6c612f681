"""Writing a file so that its path always holds the complete old one or the complete new one."""

import contextlib
import errno
import glob
import json
import mimetypes
import os
import re
import secrets
import shutil
import socket
import stat
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from nbnn_cli.core.errors import NbnnError

# A temporary file of another host counts as abandoned once nothing has been written to it for this long.
_ABANDONED_AFTER_SECONDS = 24 * 3600

_NETWORK_FILES = ("model.safetensors", "config.json")

# JPEG, PNG, GIF, TIFF and most raw formats, WebP, and the boxes of HEIC, AVIF, JPEG 2000 and videos.
_PICTURE_START = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|II[*+U]\0|IIRO|MM\0[*+]|FUJIFILM|RIFF....WEBP|\0\0..(ftyp|jP  )",
    re.DOTALL,
)

AnyPath = str | os.PathLike[str]
"""What the public functions take."""

_unfinished: set[Path] = set()


def as_paths(paths: AnyPath | Iterable[AnyPath]) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]


def check_outputs(
    outputs: Iterable[AnyPath | None], inputs: Iterable[AnyPath | None], pictures: bool = False
) -> None:
    """Refuse, before any work, outputs that cannot be written, or would replace a photo or an input.

    With `pictures`, the outputs are images themselves, and the caller answers for those that they replace.
    """
    targets = [Path(path) for path in outputs if path is not None]
    for target in targets:
        try:
            _require_writable(target)
        except OSError as error:
            raise write_error(target, error) from error
    places = [path.resolve() for path in targets]
    for target, place in zip(targets, places, strict=True):
        if places.count(place) > 1:
            raise NbnnError(f"{target} is named for two outputs. Give each its own name.")
    existing = [target for target in targets if target.exists()]
    for source in inputs if existing else ():
        for target in existing:
            if source is not None and os.access(source, os.F_OK) and target.samefile(source):
                raise NbnnError(f"{target} is both an input and an output. Give the output another name.")
    for target in existing:
        if target.name in _NETWORK_FILES and target.with_name(_NETWORK_FILES[0]).exists():
            raise NbnnError(f"{target} is part of a network. Give the output another name.")
        if not pictures and _is_picture(target):
            raise NbnnError(
                f"{target} is a photo or a video, and this output would replace it. Was the output's own "
                "name left out? Give it a name of its own."
            )


def _is_picture(file: Path) -> bool:
    """By its name or its first bytes. Camera files that nbnn cannot read count too."""
    for name in (file.name, file.resolve().name):
        kind = mimetypes.guess_type(f"file{Path(name).suffix}")[0] or ""
        if kind.startswith(("image/", "video/")):
            return True
    with contextlib.suppress(OSError), file.open("rb") as stream:
        return _PICTURE_START.match(stream.read(16)) is not None
    return False


def _require_writable(target: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        if not stat.S_ISREG(target.stat().st_mode):
            raise NbnnError(f"{target} is not a regular file. Give the output a file name.")
    folder = next(parent for parent in target.resolve().parents if parent.exists())
    if not os.access(folder, os.W_OK):
        raise PermissionError(errno.EACCES, f"the folder {folder} is read-only")


@contextlib.contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a temporary path beside `target`, and rename it to `target` if the block succeeds."""
    # A target that is itself temporary is written directly. A second temporary name would be derived from
    # the first, random one, so no later run could find it and clean it up after a kill.
    if target in _unfinished:
        yield target
        return
    with scratch(target) as temporary:
        yield temporary
        publish(temporary, target)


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
        if not _unfinished.isdisjoint(place.parents):
            raise  # Within a scratch folder, whose own block has the name that the user knows.
        raise write_error(target, error) from error
    finally:
        _remove(temporary)
        _unfinished.discard(temporary)


def publish(temporary: Path, target: Path) -> None:
    with temporary.open("r+b") as written:
        os.fsync(written.fileno())
    temporary.replace(target.resolve())  # An output that is a symlink is written through, not replaced.


def short_name(path: Path) -> str:
    """As much of a file's name as leaves room for an ending."""
    return os.fsencode(path.name)[:100].decode(errors="ignore")


def write_error(target: Path, error: OSError) -> NbnnError:
    full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    advice = "Make room, or choose another place." if full else "Choose another place."
    return NbnnError(f"Cannot write {target}: {error.strerror or error}. {advice}")


def write_text(target: Path, text: str) -> Path:
    with replacing(target) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")
    return target


def write_json(target: Path, value: object) -> Path:
    return write_text(target, json.dumps(value, indent=2) + "\n")


def remove_unfinished() -> None:
    """Remove this process's temporary files. For a signal handler, just before it exits."""
    for temporary in list(_unfinished):
        _remove(temporary)


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with contextlib.suppress(OSError):
        path.unlink()


def _remove_abandoned(folder: Path, prefix: str) -> None:
    """Remove what killed writers of the same target left behind."""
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
