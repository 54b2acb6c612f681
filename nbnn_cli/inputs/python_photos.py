"""The photo arguments of the Python API: paths, PIL images, arrays, bytes, open files, or lists of those."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.inputs.pictures import PhotoSource

_BYTES = bytes, bytearray, memoryview


def photo_list(photos: Any) -> list[Any]:
    """Wrap one photo in a list, or convert several to one. A numeric array is a batch only if it is 4-D."""
    if isinstance(photos, (str, os.PathLike, Image.Image, *_BYTES)) or hasattr(photos, "read"):
        return [photos]
    if hasattr(photos, "__array__"):  # NumPy's arrays, and pandas' Series and DataFrames.
        array = np.asarray(photos)
        if array.dtype.kind not in "OUS" and array.size:
            return list(array) if array.ndim == 4 else [array]
        if array.shape[1:] not in ((), (1,)):
            raise NbnnError(f"The photos are a table of shape {array.shape}. Give only the column of photos.")
        return array.ravel().tolist()
    return list(photos) if isinstance(photos, Iterable) and not isinstance(photos, Mapping) else [photos]


def name_of(photo: Any) -> str:
    """The path that a photo came from, or "" if it has none."""
    is_path = isinstance(photo, str | os.PathLike)
    name = photo if is_path else getattr(photo, "filename", None) or getattr(photo, "name", None)
    return os.fsdecode(name) if isinstance(name, str | os.PathLike) else ""


def source_of(photo: Any) -> PhotoSource:
    """Convert a photo argument for `read_picture`. An open file is read whole, and keeps its position."""
    if isinstance(photo, str | os.PathLike):
        if os.path.isdir(photo):  # noqa: PTH112 (Path.is_dir raises for a name that is too long)
            raise NbnnError(f"{photo} is a folder. Give its photos in a list, or use the function `predict`.")
        return Path(photo)
    if isinstance(photo, Image.Image):
        return photo
    if isinstance(photo, _BYTES):
        return bytes(photo)
    if hasattr(photo, "read"):
        return _content(photo)
    if hasattr(photo, "__array__"):
        return np.asarray(photo)
    raise NbnnError(
        f"{photo!r:.60} is not a photo. Give a path, a PIL image, an array of pixels, bytes or an open file."
    )


def can_seek(file: Any) -> bool:
    return not getattr(file, "closed", False) and hasattr(file, "seekable") and file.seekable()


def _content(file: Any) -> bytes:
    if getattr(file, "closed", False) or not isinstance(file.read(0), bytes):
        raise NbnnError(
            f'{name_of(file) or "A file"} is closed, or open as text. Open it with the mode "rb".'
        )
    if not can_seek(file):
        return file.read()
    position = file.tell()
    file.seek(0)
    content = file.read()
    file.seek(position)
    return content
