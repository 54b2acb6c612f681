"""Decoding photos as a viewer shows them. Pillow is the one decoder, with a plug-in for HEIC."""

import contextlib
import hashlib
import io
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import Picture
from nbnn_cli.runtime.digests import DIGEST_LENGTH

MAX_PIXELS = 250_000_000

# Big JPEGs are never decoded below this, so that their digests are the same for every usual --max-side.
_SMALLEST_DRAFT = 1000

# Pillow would otherwise try formats that are no photos, and hand one of them to Ghostscript.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000")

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


class UnreadablePhoto(NbnnError):
    """A file that cannot be decoded. Commands skip it, unless they are strict."""


def read_picture(source: PhotoSource, max_side: int) -> Picture:
    """The upright photo in RGB. A big JPEG file comes at a reduced size, of at least `max_side`."""
    if isinstance(source, np.ndarray):
        return picture_from_array(source)
    if isinstance(source, Image.Image):
        with _explaining(getattr(source, "filename", "") or "an image"):
            with _LOADING:
                source.load()
                orientation = _orientation(source)
            upright = _upright(_as_rgb(source), orientation)
            return _picture(np.asarray(upright), *upright.size)
    with _opened(source) as image:
        orientation = _orientation(image)
        size = _upright_size(image, orientation)
        side, longest = max(_SMALLEST_DRAFT, max_side), max(size)
        if longest >= 2 * side and image.format in ("JPEG", "MPO"):
            image.draft(None, (max(1, image.width * side // longest), max(1, image.height * side // longest)))
        image.load()
        return _picture(np.asarray(_upright(_as_rgb(image), orientation)), *size)


def picture_from_array(array: NDArray[Any]) -> Picture:
    """A picture from `uint8` pixels: grey (rows, columns), or RGB or RGBA (rows, columns, 3 or 4)."""
    array = np.asarray(array)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)) or not array.size:
        raise NbnnError(
            f"An image array must be uint8, of shape (rows, columns) or (rows, columns, 3 or 4), not "
            f"{array.dtype} of shape {array.shape}. Scale it to 0-255, with the colours last."
        )
    return _picture(np.asarray(_as_rgb(Image.fromarray(array))), array.shape[1], array.shape[0])


def photo_size(path: Path) -> tuple[int, int]:
    """The upright width and height, from the header alone."""
    with _opened(path) as image:
        return _upright_size(image, _orientation(image))


def size_and_orientation(path: Path) -> tuple[tuple[int, int], int]:
    """The upright size, and the EXIF orientation by which the stored pixels differ from the upright ones."""
    with _opened(path) as image:
        pending = _orientation(image)
        stated = image.getexif().get(ExifTags.Base.Orientation, 1) if image.format == "TIFF" else pending
        return _upright_size(image, pending), stated if stated in _UPRIGHT else 1


@contextlib.contextmanager
def upright_image(path: Path) -> Iterator[tuple[Image.Image, str]]:
    """An image in its own mode and at full size, as masks need it, and the name of its format."""
    with _opened(path) as image:
        yield _upright(image, _orientation(image)), image.format or ""


def _picture(pixels: NDArray[np.uint8], width: int, height: int) -> Picture:
    digest = hashlib.sha256(repr(pixels.shape).encode())
    digest.update(pixels.data)
    return Picture(pixels, width, height, digest.hexdigest()[:DIGEST_LENGTH])


@contextlib.contextmanager
def _opened(file: Path | bytes) -> Iterator[Image.Image]:
    """Open a photo. Whatever goes wrong with it inside the block becomes UnreadablePhoto."""
    with (
        _explaining("an image's bytes" if isinstance(file, bytes) else file),
        io.BytesIO(file) if isinstance(file, bytes) else file.open("rb") as stream,
        _identified(stream) as image,
    ):
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        yield image


def _identified(stream: IO[bytes]) -> Image.Image:
    """Like `Image.open`, whose size limit is below what phones save, and is not a library's to change."""
    prefix = stream.read(16)
    stream.seek(0)
    Image.preinit()
    for name in _FORMATS:
        if name not in Image.OPEN:
            Image.init()
        factory, accepts = Image.OPEN.get(name, (None, None))
        if factory and accepts and accepts(prefix):
            with contextlib.suppress(SyntaxError):  # By which Pillow says that the format is another.
                return factory(stream, "")
            stream.seek(0)
    if prefix[4:8] == b"ftyp":
        from pillow_heif import HeifImageFile

        return HeifImageFile(stream, "")
    raise UnidentifiedImageError


@contextlib.contextmanager
def _explaining(name: object) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # The decoders raise a dozen types for damaged files.
        raise UnreadablePhoto(f"Cannot read {name}: {_cause(error)}.") from error


def _cause(error: Exception) -> str:
    if isinstance(error, Image.DecompressionBombError):
        return f"it has more than {MAX_PIXELS // 10**6} megapixels. Shrink it first"
    if isinstance(error, UnidentifiedImageError):
        return "it is not an image in a known format"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return f"it is damaged or truncated ({' '.join(str(error).split()).rstrip('.')})"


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


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = _eight_bit_grey(image)
    if image.mode == "CMYK" and image.info.get("icc_profile"):
        return _through_profile(image)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _eight_bit_grey(image: Image.Image) -> Image.Image:
    """Scale deep grey, which `convert` would clip to white."""
    values = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
    black, white = min(values.min(), 0), max(values.max(), 1 if image.mode == "F" else 65535)
    grey = np.rint((values - black) * (255 / (white - black))).astype(np.uint8)
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey)


def _through_profile(image: Image.Image) -> Image.Image:
    """Inks as their profile says they print. The plain formula makes them garish."""
    from PIL import ImageCms

    with contextlib.suppress(ImageCms.PyCMSError):
        inks = io.BytesIO(image.info["icc_profile"])
        image = (
            ImageCms.profileToProfile(image, inks, ImageCms.createProfile("sRGB"), outputMode="RGB") or image
        )
    return image.convert("RGB")
