"""hloc's feature files: a group per image, with `keypoints` N×2 and `descriptors` D×N, or a global one."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.inputs.descriptor_files.imported import Imported, check_claim
from nbnn_cli.inputs.descriptor_files.named_arrays import GLOBAL, from_arrays
from nbnn_cli.storage.container import open_hdf5

_BEST_COMPRESSION = 1100  # Deflate cannot exceed 1032 to 1.


def hloc_images(path: Path) -> list[tuple[str, str]]:
    """Each image, with the ending of each kind that it has. Other HDF5 files, such as matches, have none."""
    found = []

    def note(name: str, item: object) -> None:
        image, _, array = name.rpartition("/")
        if isinstance(item, h5py.Dataset) and image and array in ("descriptors", "global_descriptor"):
            found.append((image, "" if array == "descriptors" else GLOBAL))

    with _opened(path) as file:
        file.visititems(note)
    return found


def read_hloc(path: Path, image: str, ending: str) -> Imported:
    origin = f"{image} in {path}"
    with _opened(path) as file:
        group = file[image]
        return from_arrays(origin, list(group), lambda name: _array(origin, group[name]), ending, True)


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
