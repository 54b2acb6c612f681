"""Opening an image file with Pillow, without changing any of Pillow's settings, and saying why it fails."""

import contextlib
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING

from PIL import Image, ImageFile, UnidentifiedImageError

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.limits import MAX_PIXELS
from nbnn_cli.inputs.other_formats import VIDEO, OtherFormat, other_format

if TYPE_CHECKING:
    from nbnn_cli.inputs.tiffs import ScientificTiff

# Pillow would otherwise try formats that are no photos, and hand one of them to Ghostscript.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000")

_TIFF = b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"
_VIDEO_START = re.compile(rb"....ftyp(iso|mp4|avc1|qt  |M4V|3g)|RIFF....AVI |\x1a\x45\xdf\xa3", re.DOTALL)
_PNG = b"\x89PNG\r\n\x1a\n"
_PNG_NOTES = (b"tEXt", b"zTXt", b"iTXt", b"iCCP")
_SHORT_NOTE = 1000
"""Pillow refuses a PNG with a note that unpacks to over a megabyte, which one of this length cannot."""
_PLAIN_XMP = b"iTXtXML:com.adobe.xmp\0\0"


class UnreadablePhoto(NbnnError):
    """A file that cannot be decoded. Commands skip it, unless they are strict."""


@contextlib.contextmanager
def opened(file: Path | bytes, all_planes: bool = True) -> Iterator[ImageFile.ImageFile]:
    """Open a photo. Whatever goes wrong with it inside the block becomes UnreadablePhoto.

    Without `all_planes`, a scientific TIFF is opened as Pillow shows it, wherever Pillow can.
    """
    with (
        explaining(file_name(file)),
        io.BytesIO(file) if isinstance(file, bytes) else file.open("rb") as stream,
        _identified(stream, file_name(file), all_planes) as image,
    ):
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        yield image


def file_name(file: Path | bytes) -> str:
    return "an image's bytes" if isinstance(file, bytes) else str(file)


@contextlib.contextmanager
def explaining(name: object) -> Iterator[None]:
    """Whatever a decoder raises inside the block becomes UnreadablePhoto."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # The decoders raise a dozen types for damaged files.
        raise UnreadablePhoto(f"Cannot read {name}: {_cause(error)}.") from error


def _identified(stream: IO[bytes], name: str, all_planes: bool) -> ImageFile.ImageFile:
    """Like `Image.open`, whose size limit is below what phones save, and is not a library's to change.

    A stream also keeps Pillow from mapping the file into memory, which scrambles turned TIFFs.
    """
    prefix = stream.read(16)
    # Many RAW files are TIFFs, in which a decoder would find only the small preview.
    if not prefix.startswith((_PNG, b"\xff\xd8")) and (other := other_format(name) or _video(prefix)):
        raise OSError(0, f"nbnn does not read {other.name} files. {other.advice}")
    scientific = _scientific_tiff(stream) if prefix.startswith(_TIFF) else None
    if scientific and (all_planes or scientific.is_deep_planar):
        return scientific
    if prefix.startswith(_PNG):
        stream = _without_long_notes(stream)
    Image.preinit()
    for format_name in _FORMATS:
        if format_name not in Image.OPEN:
            Image.init()
        factory, accepts = Image.OPEN.get(format_name, (None, None))
        stream.seek(0)
        if factory and accepts and accepts(prefix):
            with contextlib.suppress(SyntaxError):  # By which Pillow says that the format is another.
                return factory(stream, "")
    if prefix[4:8] == b"ftyp":
        from pillow_heif import HeifImageFile

        stream.seek(0)
        return HeifImageFile(stream, "")
    if scientific:
        return scientific
    raise UnidentifiedImageError


def _video(prefix: bytes) -> OtherFormat | None:
    return VIDEO if _VIDEO_START.match(prefix) else None


def _scientific_tiff(stream: IO[bytes]) -> "ScientificTiff | None":
    from nbnn_cli.inputs.tiffs import ScientificTiff

    stream.seek(0)
    with contextlib.suppress(SyntaxError, ValueError):  # Then Pillow reads it, or says what is damaged.
        tiff = ScientificTiff(stream, "")
        return None if tiff.is_plain else tiff
    return None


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
