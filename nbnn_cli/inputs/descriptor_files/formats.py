"""Detecting the format of a descriptor file from its first bytes."""

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from nbnn_cli.inputs.descriptor_files import binary_formats, text_formats
from nbnn_cli.inputs.descriptor_files.imported import Imported
from nbnn_cli.inputs.descriptor_files.named_arrays import descriptor_arrays
from nbnn_cli.inputs.folders import is_photo
from nbnn_cli.inputs.text import read_error

_HEAD_BYTES = 2048

# A header of two counts could be any text file, so a line of numbers must follow it. If nothing follows, the
# counts must suit a file with no points, or one that was cut off after its header.
_POINT = rb"\s*[\r\n]\s*(?:[-+.\deE]+[ \t]+){3}\S"
_LOWE = re.compile(rb"\d+[ \t]+\d+" + _POINT + rb"|(0[ \t]+\d+|\d+[ \t]+128)\s*\Z")
_WRAPPED = re.compile(rb"(\S+\s+){5}\S+[ \t]*[\r\n]")
_OXFORD = re.compile(rb"(?![01]\b)\d+(\.0*)?[ \t]*[\r\n]\s*\d+(" + _POINT + rb"|\s*\Z)")
# Plain rows: a line of at least 16 numbers, or 16 lines of one. YOLO polygons look similar, and are excluded.
_NUMBER = rb"[-+]?[.\d]+(?:[eE][-+]?\d+)?"
_ROWS = re.compile(
    rb"(?:#.*\s+)*[,;]?(?:(?:%s[ \t,;]+){15}|(?:%s[ \t]*[\r\n]\s*){15})%s" % (_NUMBER, _NUMBER, _NUMBER)
)
_YOLO = re.compile(rb"\d+( [01]?\.\d+| [01]){2}( [01]?\.\d+)")

UNREAD_FORMATS = {
    **dict.fromkeys((".pt", ".pth"), "PyTorch files"),
    **dict.fromkeys((".pkl", ".pickle"), "pickle files"),
    **dict.fromkeys((".h5", ".hdf5"), "HDF5 files but hloc's"),
    **{".safetensors": "safetensors files", ".mat": "MATLAB files", ".db": "COLMAP databases"},
    **{".gz": "gzip files", ".yml": "OpenCV YAML files", ".parquet": "Parquet files"},
    ".npz": ".npz files of several arrays, unless one is called `descriptors` or `tokens`",
}
"""Formats that may hold descriptors but are not supported, by suffix. For error messages."""


class Format(NamedTuple):
    name: str
    """The format's name in `--format`."""
    readers: dict[str, Callable[[Path], Imported]]
    """A reader for each descriptor kind in the file, by the suffix of the kind's name ("" or "-global").

    Empty for hloc's files, which are HDF5 and are read by `storage`.
    """


def format_of(path: Path, asked: str | None = None) -> Format | None:
    """Detect a file's format, or return None if it is not a descriptor file.

    `asked` is the value of `--format`. It settles Lowe's format against COLMAP's, which look alike.
    """
    try:
        with path.open("rb") as stream:
            head = stream.read(_HEAD_BYTES)
    except OSError as error:
        raise read_error(path, error) from error
    if head.startswith(b"BINDESC1"):
        return Format("bindesc1", {"": binary_formats.read_bindesc1})
    if head.startswith(b"\x89HDF"):
        return Format("hloc", {})
    if head.startswith(b"\x93NUMPY"):
        return Format("numpy", {"": binary_formats.read_npy})
    if head.startswith(b"PK\x03\x04"):
        endings = descriptor_arrays(binary_formats.npz_names(path))
        readers = {end: functools.partial(binary_formats.read_npz, ending=end) for end in endings}
        return Format("numpy", dict(readers)) if readers else None
    # The text formats start in ASCII, so removing byte order marks and zero bytes handles every encoding.
    opening = head.translate(None, b"\x00\xef\xbb\xbf\xff\xfe").lstrip()
    if opening.startswith(b"KOEN1"):
        return Format("koen1", {"": text_formats.read_koen1})
    if _LOWE.match(opening) or (path.suffix.lower() == ".key" and re.match(rb"\d+[ \t]+\d+\s", opening)):
        # COLMAP's files are called PHOTO.jpg.txt, and have each point on one line.
        is_colmap = is_photo(path.stem) and path.suffix.lower() == ".txt" and not _WRAPPED.match(opening)
        name = asked if asked in ("lowe", "colmap") else ("lowe", "colmap")[is_colmap]
        return Format(name, {"": functools.partial(text_formats.read_lowe, colmap=name == "colmap")})
    if _OXFORD.match(opening):
        return Format("oxford", {"": text_formats.read_oxford})
    if _ROWS.match(opening) and not _YOLO.match(opening):
        return Format("text", {"": text_formats.read_rows})
    return None
