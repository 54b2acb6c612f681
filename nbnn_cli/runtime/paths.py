"""Path helpers that also work across Windows drives, between which no relative path exists."""

import os
from collections.abc import Sequence

from nbnn_cli.runtime.outputs import AnyPath


def path_from(start: AnyPath, target: AnyPath) -> str:
    """The path of `target` relative to `start`, with forward slashes. Absolute if on another drive."""
    try:
        route = os.path.relpath(target, start)
    except ValueError:
        route = os.path.abspath(target)  # noqa: PTH100 (links stay as they are)
    return route.replace(os.path.sep, "/")


def common_folder(paths: Sequence[AnyPath]) -> str:
    """The deepest folder that contains all the absolute `paths`, ignoring those not on the first's drive."""
    drives = [os.path.normcase(os.path.splitdrive(path)[0]) for path in paths]
    return os.path.commonpath([path for path, drive in zip(paths, drives, strict=True) if drive == drives[0]])


def without_drive(path: str) -> str:
    """Make a result of `path_from` relative: `E:/DCIM/a.jpg` becomes `E/DCIM/a.jpg`."""
    drive, rest = os.path.splitdrive(path)
    return drive.strip("/:") + rest
