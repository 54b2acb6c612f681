"""Opening image files with Pillow, with clear errors, and without changing Pillow's global settings."""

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

# Only photo formats are tried. Pillow knows many others, and would run Ghostscript for EPS.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000")

_TIFF = b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"
_VIDEO_START = re.compile(rb"....ftyp(iso|mp4|avc1|qt  |M4V|3g)|RIFF....AVI |\x1a\x45\xdf\xa3", re.DOTALL)
_PNG = b"\x89PNG\r\n\x1a\n"
_PNG_METADATA = (b"tEXt", b"zTXt", b"iTXt", b"iCCP")
_SHORT_METADATA = 1000
"""Pillow rejects a PNG whose metadata decompresses to over 1 MB. A chunk of this many bytes cannot."""
_PLAIN_XMP = b"iTXtXML:com.adobe.xmp\0\0"


class UnreadablePhoto(NbnnError):
    """A file that cannot be decoded. Commands skip it with a warning, unless `--strict` is given."""


@contextlib.contextmanager
def opened(file: Path | bytes, all_planes: bool = True) -> Iterator[ImageFile.ImageFile]:
    """Open an image file or its bytes. Any error inside the block is raised as UnreadablePhoto.

    A TIFF with more than 8 bits or with extra planes is opened as a `ScientificTiff`. If `all_planes` is
    false, Pillow opens it instead wherever it can.
    """
    with (
        explaining(file_name(file)),
        io.BytesIO(file) if isinstance(file, bytes) else file.open("rb") as stream,
        _open_image(stream, file_name(file), all_planes) as image,
    ):
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        yield image


def file_name(file: Path | bytes) -> str:
    return "an image's bytes" if isinstance(file, bytes) else str(file)


@contextlib.contextmanager
def explaining(name: object) -> Iterator[None]:
    """Convert any decoding error inside the block to UnreadablePhoto. `name` is for the message."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # Decoders raise many different exception types for damaged files.
        raise UnreadablePhoto(f"Cannot read {name}: {_cause(error)}.") from error


def _open_image(stream: IO[bytes], name: str, all_planes: bool) -> ImageFile.ImageFile:
    """Like `Image.open`, but without its size limit.

    That limit is below the size of some phones' photos, and it is a global setting, which a library should
    not change. Reading from a stream also stops Pillow from memory-mapping the file, which scrambles rotated
    TIFFs.
    """
    prefix = stream.read(16)
    # Check the suffix first: many RAW files are valid TIFFs, of which only a small preview would be decoded.
    if not prefix.startswith((_PNG, b"\xff\xd8")) and (other := other_format(name) or _video(prefix)):
        raise OSError(0, f"nbnn does not read {other.name} files. {other.advice}")
    scientific = _scientific_tiff(stream) if prefix.startswith(_TIFF) else None
    if scientific and (all_planes or scientific.is_deep_planar):
        return scientific
    if prefix.startswith(_PNG):
        stream = _without_long_metadata(stream)
    Image.preinit()
    for format_name in _FORMATS:
        if format_name not in Image.OPEN:
            Image.init()
        factory, accepts = Image.OPEN.get(format_name, (None, None))
        stream.seek(0)
        if factory and accepts and accepts(prefix):
            with contextlib.suppress(SyntaxError):  # Pillow's way of saying that the format does not match.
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
    """Open a TIFF with tifffile, or return None if it is an ordinary one that Pillow should read."""
    from nbnn_cli.inputs.tiffs import ScientificTiff

    stream.seek(0)
    with contextlib.suppress(SyntaxError, ValueError):  # Leave it to Pillow to read, or to report.
        tiff = ScientificTiff(stream, "")
        return None if tiff.is_plain else tiff
    return None


def _without_long_metadata(png: IO[bytes]) -> IO[bytes]:
    """Copy a PNG without its long text and colour profile chunks, except those that may hold EXIF data."""
    png.seek(len(_PNG))
    rest, kept = memoryview(png.read()), io.BytesIO()
    kept.write(_PNG)
    while rest:
        length, kind, start = int.from_bytes(rest[:4]), bytes(rest[4:8]), bytes(rest[8:40])
        orients = b"exif" in start.lower() or ((kind + start).startswith(_PLAIN_XMP) and length < 1 << 20)
        if kind not in _PNG_METADATA or length <= _SHORT_METADATA or orients:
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
