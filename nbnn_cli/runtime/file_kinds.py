"""File type detection, used to stop an output from overwriting a file of another type."""

import mimetypes
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

PICTURE, HDF5 = "a photo or a video", "an HDF5 file"
_PLAIN, _JSON, _HTML, _XML = "a text file", "a JSON file", "a web page", "an XML file"

_BLANK = rb"(\xef\xbb\xbf)?\s*"
# Patterns for the first bytes of each format. The first match wins.
_FORMATS = {
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....WEBP": PICTURE,
    rb"II[*+U]\0|IIRO|MM\0[*+]|FUJIFILM": PICTURE,  # TIFF and most raw formats.
    rb"\0\0..(ftyp|jP  )": PICTURE,  # HEIC, AVIF, JPEG 2000 and videos.
    rb"\x89HDF": HDF5,
    rb"\xff\xfe|\xfe\xff": _PLAIN,  # UTF-16, as spreadsheets save it.
    rb"PK\x03\x04|%PDF|\xd0\xcf\x11\xe0|\{\\rtf": "a document or an archive",
    rb".*\0": "a binary file",
    _BLANK + rb"(?i:<!doctype html|<html)": _HTML,
    _BLANK + rb"<": _XML,
    _BLANK + rb"[{\[]": _JSON,
}
_HEAD_BYTES = 1024
_GENERIC_SUFFIXES = ("", ".txt", ".out", ".dat", ".tmp")


def head_of(file: Path) -> bytes:
    """Read as much of the start of a file as is needed to detect its format."""
    with file.open("rb") as stream:
        return stream.read(_HEAD_BYTES)


def format_of(file: Path) -> str:
    """Detect a file's format, and return it as a phrase for messages, such as "a JSON file".

    Images and videos that nbnn cannot decode, such as raw camera files, are recognised as pictures too.
    """
    head = head_of(file)
    found = next((name for start, name in _FORMATS.items() if re.match(start, head, re.DOTALL)), _PLAIN)
    types = [mimetypes.guess_type(f"file{path.suffix}")[0] or "" for path in (file, file.resolve())]
    named_as_picture = any(each.startswith(("image/", "video/")) for each in types)
    return PICTURE if named_as_picture and found not in (HDF5, _XML) else found  # An SVG plot is XML.


class FileKind(NamedTuple):
    """A type of output file, with the rules that say which existing files it may replace."""

    name: str
    """A phrase for messages, such as "a table"."""
    formats: tuple[str, ...]
    """The results of `identify` that a file of this kind can have, even after editing."""
    suffixes: tuple[str, ...] = ()
    """If given, a file with another suffix (a script, say) is of another kind, unless nbnn wrote it."""
    identify: Callable[[Path], str] = format_of

    def other_kind(self, file: Path, written_by_us: bool) -> str | None:
        """Return a phrase that describes `file` if it is clearly of another kind, and otherwise None."""
        if (found := self.identify(file)) not in self.formats:
            return found
        fits = not self.suffixes or file.suffix.lower() in (*self.suffixes, *_GENERIC_SUFFIXES)
        return None if fits or written_by_us else f"a {file.suffix} file"


CSV = FileKind("a table", (_PLAIN,), (".csv", ".tsv"))
JSON = FileKind(_JSON, (_JSON,), (".json",))
HTML = FileKind(_HTML, (_HTML,))
TEXT = FileKind("text", (_PLAIN, _JSON, _HTML, _XML))
IMAGE = FileKind("a picture", (PICTURE,))
