"""Telling a descriptor file's format from its content."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from nbnn_cli.inputs.descriptor_files import binary_formats, text_formats
from nbnn_cli.inputs.descriptor_files.imported import Imported
from nbnn_cli.inputs.text import read_error

_HEAD_BYTES = 512

# The counts alone could be anyone's notes, so a line of numbers must follow. Where nothing follows, they
# must be those of a file without points, or of one that was cut off after its header.
_POINT = rb"\s*[\r\n]\s*(?:[-+.\deE]+[ \t]+){3}\S"
_LOWE = re.compile(rb"\d+[ \t]+\d+" + _POINT + rb"|(0[ \t]+\d+|\d+[ \t]+128)\s*\Z")
_OXFORD = re.compile(rb"(?![01]\b)\d+(\.0*)?[ \t]*[\r\n]\s*\d+(" + _POINT + rb"|\s*\Z)")


class Format(NamedTuple):
    name: str
    """As `--format` spells it."""
    read: Callable[[Path], Imported] | None
    """None for hloc's files, which hold many photos, and which only `storage` can open."""


def format_of(path: Path) -> Format | None:
    """None if it is no descriptor file."""
    try:
        with path.open("rb") as stream:
            head = stream.read(_HEAD_BYTES)
    except OSError as error:
        raise read_error(path, error) from error
    if head.startswith(b"BINDESC1"):
        return Format("bindesc1", binary_formats.read_bindesc1)
    if head.startswith(b"\x89HDF"):
        return Format("hloc", None)
    if head.startswith(b"\x93NUMPY"):
        return Format("numpy", binary_formats.read_npy)
    if head.startswith(b"PK\x03\x04"):
        return Format("numpy", binary_formats.read_npz) if binary_formats.holds_descriptors(path) else None
    # The text formats open in ASCII, which every encoding spells alike but for a mark and zero bytes.
    opening = head.translate(None, b"\x00\xef\xbb\xbf\xff\xfe").lstrip()
    if opening.startswith(b"KOEN1"):
        return Format("koen1", text_formats.read_koen1)
    if _LOWE.match(opening) or (path.suffix.lower() == ".key" and re.match(rb"\d+[ \t]+\d+\s", opening)):
        return Format("lowe", text_formats.read_lowe)
    if _OXFORD.match(opening):
        return Format("oxford", text_formats.read_oxford)
    return None
