"""Binary descriptor files: van de Sande's BINDESC1, and NumPy's .npy and .npz."""

import contextlib
import math
import struct
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.inputs.descriptor_files.imported import SIFT_WIDTH, Imported, check_claim, checked
from nbnn_cli.inputs.descriptor_files.named_arrays import from_arrays

_BINDESC_HEADER = struct.Struct("<16x4I")
"""After 16 bytes of magic text: values per keypoint, descriptor dimensions, points, and bytes per value."""
_DAMAGE = (
    *(OSError, ValueError, EOFError, RuntimeError, SyntaxError, TypeError),
    *(struct.error, tokenize.TokenError, zipfile.BadZipFile, zlib.error),
)


def read_bindesc1(path: Path) -> Imported:
    with _reporting_damage(path), path.open("rb") as stream:
        leading, dimensions, count, itemsize = _BINDESC_HEADER.unpack(stream.read(_BINDESC_HEADER.size))
        if not count:
            return Imported(np.empty((0, 0)))
        if itemsize not in (4, 8) or leading < 3:
            raise ValueError(f"its header gives {leading} values per point, of {itemsize} bytes each")
        dtype, room = np.dtype(f"<f{itemsize}"), path.stat().st_size - _BINDESC_HEADER.size
        check_claim(str(path), (count, leading + dimensions), dtype, room)
        points, vectors = (_values(stream, (count, width), dtype) for width in (leading, dimensions))
        if stream.read(1):
            raise ValueError(f"it is longer than its {count:,} points need")
    with np.errstate(all="ignore"):  # `checked` reports NaN and infinity.
        found = checked(str(path), vectors, points[:, :2] - 0.5, points[:, 2] * SIFT_WIDTH)
    return replace(found, unused=("orientations", "cornerness")[: leading - 3])


def read_npy(path: Path) -> Imported:
    with _reporting_damage(path), path.open("rb") as stream:
        return checked(str(path), _array(str(path), stream, path.stat().st_size))


def read_npz(path: Path, ending: str = "") -> Imported:
    def load(name: str) -> NDArray[Any]:
        member = archive.getinfo(f"{name}.npy")
        with archive.open(member) as stream:
            return _array(f"`{name}` in {path}", stream, member.file_size)

    with _reporting_damage(path), zipfile.ZipFile(path) as archive:
        return from_arrays(str(path), _names(archive), load, ending, by_column=False)


def npz_names(path: Path) -> list[str]:
    """The names of the arrays in a zip file. A damaged file is an error only if its suffix is .npz."""
    if path.suffix.lower() != ".npz" and not zipfile.is_zipfile(path):
        return []
    with _reporting_damage(path), zipfile.ZipFile(path) as archive:
        return _names(archive)


def _names(archive: zipfile.ZipFile) -> list[str]:
    return [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]


def _array(origin: str, stream: IO[bytes], room: int) -> NDArray[Any]:
    """Like `np.load`, but check the header against `room`, the file's size, before allocating memory."""
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, fortran_order, dtype = read_header(stream)
    check_claim(origin, shape, dtype, room - stream.tell())
    return _values(stream, shape[::-1], dtype).T if fortran_order else _values(stream, shape, dtype)


def _values(stream: IO[bytes], shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    return np.frombuffer(stream.read(math.prod(shape) * dtype.itemsize), dtype).reshape(shape)


@contextlib.contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        cause = " ".join(str(error).split())[:100]
        raise NbnnError(f"{path} is damaged or truncated ({cause}). Write it again.") from error
