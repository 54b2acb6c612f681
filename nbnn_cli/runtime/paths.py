"""Paths that may lie on different Windows drives, where no relative path joins them."""

import os
from collections.abc import Sequence

from nbnn_cli.runtime.outputs import AnyPath


def path_from(start: AnyPath, target: AnyPath) -> str:
    """The way from a folder to `target`, with forward slashes. It is absolute if that is on another drive."""
    try:
        route = os.path.relpath(target, start)
    except ValueError:
        route = os.path.abspath(target)  # noqa: PTH100 (links stay as they are)
    return route.replace(os.path.sep, "/")


def common_folder(paths: Sequence[AnyPath]) -> str:
    """The nearest folder that holds all the absolute paths, or those on the drive of the first."""
    drives = [os.path.normcase(os.path.splitdrive(path)[0]) for path in paths]
    return os.path.commonpath([path for path, drive in zip(paths, drives, strict=True) if drive == drives[0]])


def without_drive(path: str) -> str:
    """A relative name for what `path_from` gave: `E:/DCIM/a.jpg` becomes `E/DCIM/a.jpg`."""
    drive, rest = os.path.splitdrive(path)
    return drive.strip("/:") + rest
