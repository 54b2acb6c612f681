"""Decoding photos to upright 8-bit RGB, as an image viewer shows them.

Pillow decodes ordinary photos, and `tiffs.py` scientific TIFFs. `tones.py` converts *deep* photos, those with
more than 8 bits per value.
"""

import calendar
import contextlib
import hashlib
import threading
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from nbnn_cli.core.descriptors import Decoder
from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import Picture
from nbnn_cli.inputs.image_files import UnreadablePhoto, explaining, file_name, opened
from nbnn_cli.inputs.jpeg_ends import with_two_endings
from nbnn_cli.inputs.tones import NARROW, DeepPixels, flattened, old_eight_bit_grey, shared_levels, stretched
from nbnn_cli.runtime.digests import DIGEST_LENGTH

SMALLEST_DRAFT = 1000
"""Large JPEGs are decoded at reduced size, but never with a longer side below this. So a photo's digest is
the same for every usual --max-side."""
_STRIP_PIXELS = 1 << 22
"""Photos are converted to RGB in strips of this many pixels, to avoid a full-size temporary copy."""

# The operation that undoes each EXIF orientation.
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
"""A file's path, a file's contents, a PIL image, or an array of pixels."""

_LOADING = threading.Lock()
"""Pillow decodes an image lazily on first use, which is not thread-safe."""


def read_picture(source: PhotoSource, max_side: int, decoder: Decoder = Decoder()) -> Picture:
    """Decode a photo to upright RGB.

    A large JPEG file is decoded at a reduced size, with a longer side of at least `max_side`. Raises
    UnreadablePhoto on failure.
    """
    if isinstance(source, np.ndarray):
        return picture_from_array(source, decoder)
    if isinstance(source, Image.Image):
        with explaining(getattr(source, "filename", "") or "an image"):
            with _LOADING:
                source.load()
                orientation = _orientation(source)
            return _picture(source, orientation, _upright_size(source, orientation), decoder)
    try:
        return _read_file(source, max_side, decoder)
    except UnreadablePhoto:
        with contextlib.suppress(UnreadablePhoto, OSError, ValueError):
            endings = with_two_endings(_content(source)) if _is_jpeg(source) else []
            pictures = [_read_file(content, max_side, decoder) for content in endings]
            if len({picture.digest for picture in pictures}) == 1:
                return pictures[0]
        raise


def decoder_for(sources: Iterable[PhotoSource]) -> Decoder:
    """A decoder whose black and white levels cover all the deep photos in `sources` that can be read."""

    def deep_photos() -> Iterator[DeepPixels | None]:
        for source in sources:
            with contextlib.suppress(UnreadablePhoto):
                if isinstance(source, Image.Image):
                    with explaining("an image"):
                        yield _deep_pixels(source)
                elif not isinstance(source, np.ndarray):
                    with opened(source) as image:
                        yield _deep_pixels(image, source)

    return Decoder(levels=shared_levels(filter(None, deep_photos())))


def picture_from_array(array: NDArray[Any], decoder: Decoder = Decoder()) -> Picture:
    """Convert a `uint8` array: grey of shape (rows, columns), or RGB(A) of shape (rows, columns, 3 or 4)."""
    array = np.asarray(array)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)) or not array.size:
        raise NbnnError(
            "An image array must be uint8, of shape (rows, columns) or (rows, columns, 3 or 4), not "
            f"{array.dtype} of shape {array.shape}. Scale it to 0-255, with the colours last."
        )
    return _picture(Image.fromarray(array), 1, (array.shape[1], array.shape[0]), decoder)


def photo_size(path: Path) -> tuple[int, int]:
    """The photo's upright (width, height), read from its header without decoding it."""
    with opened(path) as image:
        return _upright_size(image, _orientation(image))


def size_and_orientation(path: Path) -> tuple[tuple[int, int], int]:
    """The photo's upright (width, height), and its EXIF orientation from 1 to 8."""
    with opened(path) as image:
        pending = _orientation(image)
        stated = _tiff_orientation(image) if image.format == "TIFF" else pending
        return _upright_size(image, pending), stated


@contextlib.contextmanager
def upright_image(path: Path) -> Iterator[tuple[Image.Image, str]]:
    """Yield an upright image at full size and in its original mode, and its format's name. For masks."""
    with opened(path, all_planes=False) as image:
        yield _upright(image, _orientation(image)), image.format or ""


def _read_file(file: Path | bytes, max_side: int, decoder: Decoder) -> Picture:
    with opened(file, all_planes=decoder.version > 2) as image:
        orientation = _orientation(image)
        size = _upright_size(image, orientation)
        side, longest = max(SMALLEST_DRAFT, max_side), max(size)
        if longest >= 2 * side and image.format in ("JPEG", "MPO"):
            image.draft(None, (max(1, image.width * side // longest), max(1, image.height * side // longest)))
        return _picture(image, orientation, size, decoder, file)


def _picture(
    image: Image.Image, orientation: int, size: tuple[int, int], decoder: Decoder, file: Path | bytes = b""
) -> Picture:
    taken = _time_taken(image)
    is_scientific, has_more_planes = hasattr(image, "pixels"), getattr(image, "has_more_planes", False)
    deep = _deep_pixels(image, file) if decoder.version > 2 or is_scientific else None
    if deep:
        orientation = _tiff_orientation(image) if is_scientific else orientation
        image = deep.scaled(decoder.levels)
    elif _is_deep_grey(image):
        image = old_eight_bit_grey(image, decoder.version)
    elif decoder.version == 2 and image.mode == "RGB" and _is_deep_colour(image, file):
        is_narrow = np.ptp(np.percentile(np.asarray(image), (1, 99))) < 255 * NARROW
        image = Image.fromarray(stretched(_read_16_bit_colour(file).values)) if is_narrow else image
    image, vanishes = flattened(image, decoder.version)
    pixels = _rgb_array(_upright(image, orientation))
    # Hash a deep photo's original values, so that its digest does not depend on the decoder's levels.
    has_levels = deep is not None and deep.as_bytes() is None
    hashed = np.ascontiguousarray(deep.values, np.float32) if deep and has_levels else pixels
    digest = hashlib.sha256(repr(pixels.shape).encode())
    digest.update(hashed.data)
    retoned = vanishes or has_levels or has_more_planes
    return Picture(pixels, *size, digest.hexdigest()[:DIGEST_LENGTH], retoned, taken)


def _rgb_array(image: Image.Image) -> NDArray[np.uint8]:
    image.load()
    pixels, step = np.empty((image.height, image.width, 3), np.uint8), _STRIP_PIXELS // image.width + 1
    for top in range(0, image.height, step):
        strip = image.crop((0, top, image.width, min(top + step, image.height)))
        pixels[top : top + step] = np.asarray(strip if strip.mode == "RGB" else strip.convert("RGB"))
    return pixels


def _deep_pixels(image: Image.Image, file: Path | bytes = b"") -> DeepPixels | None:
    """The raw values of a photo with more bits or planes than Pillow keeps, or None for any other photo."""
    if hasattr(image, "pixels"):
        return image.pixels(file_name(file))
    if _is_deep_grey(image):
        values, clear = np.asarray(image), image.info.get("transparency")
        return DeepPixels(values, None if clear is None else values != clear)
    return _read_16_bit_colour(file) if image.format == "PNG" and _is_deep_colour(image, file) else None


def _is_deep_grey(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def _is_deep_colour(image: Image.Image, file: Path | bytes) -> bool:
    return bool(file) and image.format in ("PNG", "TIFF") and ";16" in str(getattr(image, "tile", [])[:1])


def _read_16_bit_colour(file: Path | bytes) -> DeepPixels:
    """Decode a 16-bit colour photo with OpenCV. Pillow keeps only the high bytes, which loses dim detail."""
    values = cv2.imdecode(np.frombuffer(_content(file), np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None:
        raise ValueError("its 16-bit values cannot be decoded")
    return DeepPixels(values[:, :, 2::-1], values[:, :, 3] if values.shape[2] == 4 else None)


def _content(file: Path | bytes) -> bytes:
    return file if isinstance(file, bytes) else file.read_bytes()


def _is_jpeg(file: Path | bytes) -> bool:
    with opened(file) as image:
        return image.format in ("JPEG", "MPO")


def _orientation(image: Image.Image) -> int:
    """The EXIF orientation that Pillow has not already applied."""
    if image.format == "TIFF":  # Pillow rotates TIFFs itself.
        return 1
    try:
        # Call the base class's method, because PNG's override decodes all pixels to find trailing metadata.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    except Exception:  # Like an image viewer, ignore broken metadata.
        return 1
    return orientation if orientation in _UPRIGHT else 1


def _tiff_orientation(image: Image.Image) -> int:
    stated = getattr(image, "orientation", None) or image.getexif().get(ExifTags.Base.Orientation, 1)
    return stated if stated in _UPRIGHT else 1


def _time_taken(image: Image.Image) -> float:
    """The EXIF capture time in seconds, or 0. It has no time zone, so only differences are meaningful."""
    try:
        exif = Image.Image.getexif(image)
        stated = exif.get_ifd(ExifTags.IFD.Exif).get(tag := ExifTags.Base.DateTimeOriginal) or exif.get(tag)
        stated = stated or exif[ExifTags.Base.DateTime]
        return calendar.timegm(time.strptime(stated[:19], "%Y:%m:%d %H:%M:%S"))
    except Exception:  # The metadata may be missing or broken in any way.
        return 0.0


def _upright_size(image: Image.Image, orientation: int) -> tuple[int, int]:
    return (image.height, image.width) if orientation >= 5 else image.size


def _upright(image: Image.Image, orientation: int) -> Image.Image:
    return image if orientation == 1 else image.transpose(_UPRIGHT[orientation])
