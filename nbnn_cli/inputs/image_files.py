"""Opening an image file with Pillow, without changing any of Pillow's settings, and saying why it fails."""

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from PIL import Image, ImageFile, UnidentifiedImageError

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.limits import MAX_PIXELS

# Pillow would otherwise try formats that are no photos, and hand one of them to Ghostscript.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000")

_PNG = b"\x89PNG\r\n\x1a\n"
_PNG_NOTES = (b"tEXt", b"zTXt", b"iTXt", b"iCCP")
_SHORT_NOTE = 1000
"""Pillow refuses a PNG with a note that unpacks to over a megabyte, which one of this length cannot."""
_PLAIN_XMP = b"iTXtXML:com.adobe.xmp\0\0"


class UnreadablePhoto(NbnnError):
    """A file that cannot be decoded. Commands skip it, unless they are strict."""


@contextlib.contextmanager
def opened(file: Path | bytes) -> Iterator[ImageFile.ImageFile]:
    """Open a photo. Whatever goes wrong with it inside the block becomes UnreadablePhoto."""
    with (
        explaining("an image's bytes" if isinstance(file, bytes) else file),
        io.BytesIO(file) if isinstance(file, bytes) else file.open("rb") as stream,
        _identified(stream) as image,
    ):
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        yield image


@contextlib.contextmanager
def explaining(name: object) -> Iterator[None]:
    """Whatever a decoder raises inside the block becomes UnreadablePhoto."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # The decoders raise a dozen types for damaged files.
        raise UnreadablePhoto(f"Cannot read {name}: {_cause(error)}.") from error


def _identified(stream: IO[bytes]) -> ImageFile.ImageFile:
    """Like `Image.open`, whose size limit is below what phones save, and is not a library's to change.

    A stream also keeps Pillow from mapping the file into memory, which scrambles turned TIFFs.
    """
    prefix = stream.read(16)
    if prefix.startswith(_PNG):
        stream = _without_long_notes(stream)
    Image.preinit()
    for name in _FORMATS:
        if name not in Image.OPEN:
            Image.init()
        factory, accepts = Image.OPEN.get(name, (None, None))
        stream.seek(0)
        if factory and accepts and accepts(prefix):
            with contextlib.suppress(SyntaxError):  # By which Pillow says that the format is another.
                return factory(stream, "")
    if prefix[4:8] == b"ftyp":
        from pillow_heif import HeifImageFile

        stream.seek(0)
        return HeifImageFile(stream, "")
    raise UnidentifiedImageError


def _without_long_notes(png: IO[bytes]) -> IO[bytes]:
    """The file less its long texts and colour profile, but with those that may hold its orientation."""
    png.seek(len(_PNG))
    rest, kept = memoryview(png.read()), io.BytesIO()
    kept.write(_PNG)
    while rest:
        length, kind, start = int.from_bytes(rest[:4]), bytes(rest[4:8]), bytes(rest[8:40])
        orients = b"exif" in start.lower() or ((kind + start).startswith(_PLAIN_XMP) and length < 1 << 20)
        if kind not in _PNG_NOTES or length <= _SHORT_NOTE or orients:
            kept.write(rest[: length + 12])
        rest = rest[length + 12 :] if kind.isalpha() and kind != b"IEND" else rest[:0]
    return kept


def _cause(error: Exception) -> str:
    if isinstance(error, Image.DecompressionBombError):
        return f"it has more than {MAX_PIXELS // 10**6} megapixels. Shrink it first"
    if isinstance(error, UnidentifiedImageError):
        return "it is not an image in a known format"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return f"it is damaged or truncated ({' '.join(str(error).split()).rstrip('.')})"
