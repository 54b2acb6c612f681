"""Decoding photos as a viewer shows them. Pillow decodes them, with a plug-in for HEIC."""

import contextlib
import hashlib
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from nbnn_cli.core.descriptors import READING
from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import Picture
from nbnn_cli.inputs.image_files import explaining, opened
from nbnn_cli.inputs.tones import NARROW, as_rgb, eight_bits, has_two_readings
from nbnn_cli.runtime.digests import DIGEST_LENGTH

# Big JPEGs are never decoded below this, so that their digests are the same for every usual --max-side.
SMALLEST_DRAFT = 1000

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

PhotoSource = Path | bytes | Image.Image | NDArray[Any]
"""A file, a file's content, an open image, or pixels."""

_LOADING = threading.Lock()
"""Pillow decodes an open image when it is first used, which two threads must not do at once."""


def read_picture(source: PhotoSource, max_side: int, reading: int = READING) -> Picture:
    """The upright photo in RGB. A big JPEG file comes at a reduced size, of at least `max_side`.

    `reading` says how deep and transparent photos are shown: see tones.py.
    """
    if isinstance(source, np.ndarray):
        return picture_from_array(source, reading)
    if isinstance(source, Image.Image):
        with explaining(getattr(source, "filename", "") or "an image"):
            with _LOADING:
                source.load()
                orientation = _orientation(source)
            return _picture(source, orientation, _upright_size(source, orientation), reading)
    with opened(source) as image:
        orientation = _orientation(image)
        size = _upright_size(image, orientation)
        side, longest = max(SMALLEST_DRAFT, max_side), max(size)
        if longest >= 2 * side and image.format in ("JPEG", "MPO"):
            image.draft(None, (max(1, image.width * side // longest), max(1, image.height * side // longest)))
        deep_colour = image.mode == "RGB" and image.format in ("PNG", "TIFF") and ";16" in str(image.tile[:1])
        image.load()
        if deep_colour and np.ptp(np.percentile(np.asarray(image), (1, 99))) < 255 * NARROW:
            return _picture(image, orientation, size, reading, _from_all_bits(source))
        return _picture(image, orientation, size, reading)


def picture_from_array(array: NDArray[Any], reading: int = READING) -> Picture:
    """A picture from `uint8` pixels: grey (rows, columns), or RGB or RGBA (rows, columns, 3 or 4)."""
    array = np.asarray(array)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)) or not array.size:
        raise NbnnError(
            f"An image array must be uint8, of shape (rows, columns) or (rows, columns, 3 or 4), not "
            f"{array.dtype} of shape {array.shape}. Scale it to 0-255, with the colours last."
        )
    return _picture(Image.fromarray(array), 1, (array.shape[1], array.shape[0]), reading)


def photo_size(path: Path) -> tuple[int, int]:
    """The upright width and height, from the header alone."""
    with opened(path) as image:
        return _upright_size(image, _orientation(image))


def size_and_orientation(path: Path) -> tuple[tuple[int, int], int]:
    """The upright size, and the EXIF orientation by which the stored pixels differ from the upright ones."""
    with opened(path) as image:
        pending = _orientation(image)
        stated = image.getexif().get(ExifTags.Base.Orientation, 1) if image.format == "TIFF" else pending
        return _upright_size(image, pending), stated if stated in _UPRIGHT else 1


@contextlib.contextmanager
def upright_image(path: Path) -> Iterator[tuple[Image.Image, str]]:
    """An image in its own mode and at full size, as masks need it, and the name of its format."""
    with opened(path) as image:
        yield _upright(image, _orientation(image)), image.format or ""


def _picture(
    image: Image.Image,
    orientation: int,
    size: tuple[int, int],
    reading: int,
    finer: Image.Image | None = None,
) -> Picture:
    """`finer` is the image from more bits than Pillow keeps, which reading 1 did not use."""
    first = second = as_rgb(image, 1)
    if finer or has_two_readings(image):
        second = finer or as_rgb(image, 2)
    pixels = np.asarray(_upright(first if reading == 1 else second, orientation))
    digest = hashlib.sha256(repr(pixels.shape).encode())
    digest.update(pixels.data)
    retoned = first is not second and first.tobytes() != second.tobytes()
    return Picture(pixels, *size, digest.hexdigest()[:DIGEST_LENGTH], retoned)


def _from_all_bits(file: Path | bytes) -> Image.Image | None:
    """A 16-bit colour photo. Pillow keeps only its high bytes, in which a narrow range is flat."""
    content = np.frombuffer(file if isinstance(file, bytes) else file.read_bytes(), np.uint8)
    values = cv2.imdecode(content, cv2.IMREAD_UNCHANGED)
    return None if values is None else Image.fromarray(eight_bits(values[:, :, 2::-1]))


def _orientation(image: Image.Image) -> int:
    """The EXIF orientation that is still to be applied."""
    if image.format == "TIFF":  # Pillow turns these by itself.
        return 1
    try:
        # The base method, since PNG's own decodes all pixels to look for metadata behind them.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    except Exception:  # A viewer shows a photo whose metadata is broken.
        return 1
    return orientation if orientation in _UPRIGHT else 1


def _upright_size(image: Image.Image, orientation: int) -> tuple[int, int]:
    return (image.height, image.width) if orientation >= 5 else image.size


def _upright(image: Image.Image, orientation: int) -> Image.Image:
    return image if orientation == 1 else image.transpose(_UPRIGHT[orientation])
