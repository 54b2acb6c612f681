"""Safe writing of the outputs that a user names.

The rule is that nbnn only ever discards its own unedited output of the same kind.

- `check_outputs` refuses, before any work, to overwrite an input or a file of another kind.
- `publish` backs up any other existing file as NAME.1.bak, with a warning.
- `-` and /dev/stdout mean the standard output.
"""

import contextlib
import errno
import filecmp
import itertools
import json
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from nbnn_cli.core.errors import NbnnError, listed
from nbnn_cli.runtime.atomic import is_scratch, move_into_place, overwriting, scratch, short_name, write_error
from nbnn_cli.runtime.file_kinds import HDF5, PICTURE, TEXT, FileKind, head_of
from nbnn_cli.runtime.output_record import Record, make_output_folder
from nbnn_cli.runtime.progress import log

AnyPath = str | os.PathLike[str]
"""The type of the path arguments of public functions."""

SIGNATURE = "by nbnn"
"""Text near the start of a drawing or an export, which identifies it as nbnn's even after a move."""

_NETWORK_FILES = ("model.safetensors", "config.json")
_OTHER_STREAMS = re.compile(r"/dev/(null|stderr|fd/\d+)|/proc/self/fd/\d+")


def as_paths(paths: AnyPath | Iterable[AnyPath]) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]


def is_standard_output(target: Path) -> bool:
    """Whether `target` is `-`, /dev/stdout (on any platform), or another path to the standard output."""
    with contextlib.suppress(OSError):
        return target.as_posix() in ("-", "/dev/stdout") or os.path.samestat(os.fstat(1), target.stat())
    return False


def is_stream(target: Path) -> bool:
    """Whether `target` is the standard output, /dev/null, /dev/stderr or an open file descriptor."""
    return is_standard_output(target) or _OTHER_STREAMS.fullmatch(str(target)) is not None


def check_outputs(
    outputs: Iterable[tuple[AnyPath | None, FileKind] | AnyPath | None], inputs: Iterable[AnyPath | None]
) -> None:
    """Raise NbnnError if an output is unwritable, or would overwrite an input or a file of another kind.

    Commands call this before they start work. Each output is a pair of a path and its kind. A bare path means
    a text file of any format, and None is ignored.
    """
    pairs = (each if isinstance(each, tuple) else (each, TEXT) for each in outputs)
    named = [(Path(path), kind) for path, kind in pairs if path is not None]
    for target, kind in named:
        _require_writable(target, kind)
    places = ["-" if is_standard_output(target) else target.resolve() for target, _ in named]
    for (target, _), place in zip(named, places, strict=True):
        if places.count(place) > 1:
            raise NbnnError(f"{target} is named for two outputs. Give each its own name.")
    existing = {target: kind for target, kind in named if not is_stream(target) and target.exists()}
    for source in inputs if existing else ():
        for target in existing:
            if source is not None and os.access(source, os.F_OK) and target.samefile(source):
                raise NbnnError(f"{target} is both an input and an output. Give the output another name.")
    for target, kind in existing.items():
        _require_same_kind(target, kind)


def _require_writable(target: Path, kind: FileKind) -> None:
    if is_stream(target):
        if HDF5 in kind.formats:
            raise NbnnError(f"{target} is a stream, and {kind.name} must be a file. Give it a file name.")
        return
    try:
        with contextlib.suppress(FileNotFoundError):
            if not stat.S_ISREG(target.stat().st_mode):
                raise NbnnError(f"{target} is not a regular file. Give the output a file name.")
            head_of(target)  # An unreadable file could not be backed up.
        folder = next(parent for parent in target.resolve().parents if parent.exists())
        if not os.access(folder, os.W_OK):
            raise PermissionError(errno.EACCES, f"the folder {folder} is read-only")
    except OSError as error:
        raise write_error(target, error) from error


def _require_same_kind(target: Path, kind: FileKind) -> None:
    if target.name in _NETWORK_FILES and target.with_name(_NETWORK_FILES[0]).exists():
        raise NbnnError(f"{target} is part of a network. Give the output another name.")
    place = target.resolve()
    if target.stat().st_size and (other := kind.other_kind(target, Record(place.parent).lists(place))):
        hint = "Was the output's own name left out? " if other == PICTURE else ""
        raise NbnnError(
            f"{target} is {other}, and this output, {kind.name}, would replace it. {hint}Give the output "
            "another name, or delete that file."
        )


@contextlib.contextmanager
def replacing(target: Path, layout: str = "") -> Iterator[Path]:
    """Yield a temporary path to write to, and publish it as the output `target` if the block succeeds.

    `layout` distinguishes outputs of the same format, such as a CSV of labels and a CSV of counts. An
    existing file that was written with another layout is backed up.
    """
    if is_scratch(target):  # The caller's own temporary file, which the caller will put in place.
        target.parent.mkdir(parents=True, exist_ok=True)
        yield target
    elif is_stream(target):
        with scratch(Path(tempfile.gettempdir(), "nbnn-output")) as temporary:
            yield temporary
            _send(temporary, target)
    else:
        with scratch(target) as temporary:
            yield temporary
            _publish_recorded(temporary, target.resolve() if target.is_symlink() else target, None, layout)


def _send(content: Path, target: Path) -> None:
    """Copy a finished file to a stream. It is appended, because the shell may have opened it with >>."""
    is_stdout = is_standard_output(target)
    try:
        with (
            content.open("rb") as source,
            open(1 if is_stdout else target, "ab", closefd=not is_stdout) as sink,
        ):
            shutil.copyfileobj(source, sink)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise write_error(target, error) from error


def _publish_recorded(temporary: Path, target: Path, record: Record | None, layout: str = "") -> None:
    """Publish a file and log its digest. The old file is backed up unless it is nbnn's unedited output."""
    record = record or Record(target.parent)
    is_ours = record.is_unedited(target, layout)
    record.add(target, temporary, layout)
    publish(temporary, target, None if is_ours else "was edited, or not written by this command")


def publish(temporary: Path, target: Path, reason: str | None) -> None:
    """Move the finished file `temporary` to `target`.

    If `reason` is given and `target` has different contents, it is first backed up, with a warning that
    quotes the reason.
    """
    if reason and target.is_file() and target.stat().st_size and not _same_bytes(temporary, target):
        kept = keep_copy(target, target, "bak")
        log.warning(f"{target} {reason}, so the old file is kept as {kept}.", extra={"topic": "kept"})
    try:
        move_into_place(temporary, target)
    except PermissionError as error:
        raise NbnnError(
            f"Cannot replace {target}, which another program may have open. The new result is in "
            f"{keep_copy(temporary, target, 'new')}. Close the old file, and run the command again."
        ) from error


def keep_copy(content: Path, target: Path, suffix: str) -> Path:
    """Copy `content` to the first unused name TARGET.N.SUFFIX, or reuse such a copy if it is identical."""
    # File systems allow 255 bytes in a name, and the ending needs some.
    name = target.name if len(os.fsencode(target.name)) < 240 else short_name(target)
    copies = (target.with_name(f"{name}.{number}.{suffix}") for number in itertools.count(1))
    copy = next(each for each in copies if not os.path.lexists(each) or _same_bytes(content, each))
    with overwriting(copy) as temporary:
        shutil.copyfile(content, temporary)
        with contextlib.suppress(OSError):  # A copy of a private file stays private.
            temporary.chmod(stat.S_IMODE(target.stat().st_mode) | stat.S_IWUSR)
    return copy


def _same_bytes(first: Path, second: Path) -> bool:
    filecmp.clear_cache()  # The cache goes by size and time, which a quick rewrite can leave unchanged.
    return second.is_file() and filecmp.cmp(first, second, shallow=False)


def write_text(target: Path, text: str, layout: str = "") -> Path:
    with replacing(target, layout) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")
    return target


def write_json(target: Path, value: object) -> Path:
    return write_text(target, json.dumps(value, indent=2) + "\n")


def check_folder(folder: Path, option: str) -> None:
    """Raise NbnnError if the output folder given for the flag `option` cannot be created or written to."""
    if is_stream(folder) or (os.path.lexists(folder) and not os.path.isdir(folder)):  # noqa: PTH112
        raise NbnnError(f"{folder} is a file. Give {option} a folder.")
    check_outputs([folder / ".output"], [])


def require_own(folder: Path, targets: Iterable[Path], option: str) -> None:
    """Raise NbnnError if any of `targets` exists and was not written by nbnn.

    This stops drawings and exports from replacing, for example, the user's ground-truth labels.
    """
    record = Record(folder)
    if foreign := [
        target
        for target in targets
        if os.path.lexists(target) and not record.lists(target) and not is_signed(target)
    ]:
        raise NbnnError(
            f"{option} would replace {listed(foreign, 1)}, which nbnn did not write. Give it another place."
        )


def is_signed(file: Path) -> bool:
    """Whether the start of `file` contains `SIGNATURE`."""
    return file.is_file() and os.access(file, os.R_OK) and SIGNATURE.encode() in head_of(file)


@contextlib.contextmanager
def filling_folder(folder: Path) -> Iterator[Callable[[Path, bytes], None]]:
    """Yield a function `save(target, content)` that writes a file into an output folder.

    Existing files are backed up by the same rule as in `replacing`.
    """
    # All files share one temporary name, because each call of `scratch` lists the whole folder.
    with scratch(folder / "output") as temporary:
        make_output_folder(folder)
        record = Record(folder)

        def save(target: Path, content: bytes) -> None:
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                # Do not write through a link: those in a YOLO export point to photos.
                if target.is_symlink():
                    target.unlink()
                temporary.write_bytes(content)
                _publish_recorded(temporary, target, record)
            except OSError as error:
                raise write_error(target, error) from error

        yield save
