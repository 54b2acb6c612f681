"""hloc's feature files: one HDF5 group per image, with `keypoints` N×2 and `descriptors` D×N."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.inputs.descriptor_files.imported import SIFT_WIDTH, Imported, check_claim, checked
from nbnn_cli.storage.container import open_hdf5

_BEST_COMPRESSION = 1100  # Deflate cannot exceed 1032 to 1.


def hloc_images(path: Path) -> list[str]:
    """The images that have local descriptors. Other HDF5 files, such as hloc's matches, have none."""
    names = []

    def note(name: str, item: object) -> None:
        if isinstance(item, h5py.Dataset) and name.endswith("/descriptors"):
            names.append(name.removesuffix("/descriptors"))

    with _opened(path) as file:
        file.visititems(note)
    return names


def read_hloc(path: Path, image: str) -> Imported:
    origin = f"{image} in {path}"
    with _opened(path) as file:
        group = file[image]
        vectors = _array(origin, group["descriptors"]).T
        xy, scales, size = (
            _array(origin, group[name]) if name in group else None
            for name in ("keypoints", "scales", "image_size")
        )
    # hloc puts the first pixel's centre at (0, 0), and float16 cannot hold the half beyond 1024.
    return checked(
        origin,
        vectors,
        None if xy is None else xy.astype(np.float64) + 0.5,
        None if scales is None else scales.astype(np.float64) * SIFT_WIDTH,
        size,
    )


def _array(origin: str, dataset: h5py.Dataset) -> NDArray[Any]:
    room = dataset.id.get_storage_size() * _BEST_COMPRESSION
    check_claim(f"`{dataset.name.rpartition('/')[2]}` of {origin}", dataset.shape, dataset.dtype, room)
    return np.asarray(dataset[()])


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    with open_hdf5(path) as file:
        try:
            yield file
        except (OSError, KeyError, RuntimeError, ValueError, TypeError, AttributeError) as error:
            raise NbnnError(f"{path} is damaged, or not laid out as hloc does. Write it again.") from error
