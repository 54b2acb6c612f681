"""Picking one photo's descriptors out of named arrays, as in an .npz file or an hloc group."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.inputs.descriptor_files.imported import SIFT_WIDTH, Imported, checked

GLOBAL = "-global"
"""The suffix of the name of a descriptor kind that describes the whole photo."""

# The usual names of the arrays of local and of global descriptors, in order of preference.
_DESCRIPTOR_NAMES = {
    "": "descriptors descriptor desc descs des tokens patch_tokens x_norm_patchtokens last_hidden_state "
    "features feats",
    GLOBAL: "global_descriptor class_token cls_token cls x_norm_clstoken embedding",
}
_LISTS_OF_PHOTOS = {"names", "paths", "filenames", "files", "images"}


def descriptor_arrays(names: Collection[str]) -> dict[str, str]:
    """Map each kind suffix ("" or GLOBAL) to the name of its array. A single array may have any name."""
    found = {
        end: name for end, usual in _DESCRIPTOR_NAMES.items() for name in usual.split()[::-1] if name in names
    }
    return found or ({"": next(iter(names))} if len(names) == 1 else {})


def from_arrays(
    origin: str, names: Collection[str], load: Callable[[str], NDArray[Any]], ending: str, by_column: bool
) -> Imported:
    """Load the descriptors of the kind with the suffix `ending`, with their positions and photo size.

    `by_column` says that the array has shape (dimensions, points). If there are positions, their number
    overrides it.
    """
    if _LISTS_OF_PHOTOS.intersection(names):
        raise matrix_error(origin)
    arrays = descriptor_arrays(names)
    unused = set(names) - set(arrays.values())

    def take(*spellings: str) -> NDArray[Any] | None:
        name = next((name for name in spellings if name in names), "")
        unused.discard(name)
        return load(name) if name else None

    vectors, size = load(arrays[ending]), take("size", "image_size")
    xy, scale = take("xy"), take("scale")
    if xy is None and (points := take("keypoints", "kpts")) is not None:
        # These tools put the first pixel's centre at (0, 0). Convert to float64 first, because float16 cannot
        # represent halves above 1024.
        xy = np.atleast_2d(points)[..., :2].astype(np.float64) + 0.5
        unused |= {"the keypoints' further columns"} if points.size > xy.size else set()
    if scale is None and (scales := take("scales")) is not None:
        scale = scales.astype(np.float64) * SIFT_WIDTH
    if ending == GLOBAL:
        vectors, xy, scale = vectors.squeeze(), None, None
    elif xy is not None and xy.ndim > 1:
        xy = xy.reshape(-1, 2) if xy.shape[-1] == 2 else xy
        if vectors.shape.count(len(xy)) == 1:
            by_column = vectors.shape[-1] == len(xy)
    if by_column and vectors.ndim > 1:
        vectors = vectors.swapaxes(-1, -2)
    scale = None if scale is None else scale.ravel()
    return replace(checked(origin, vectors, xy, scale, size), unused=tuple(sorted(unused)))


def matrix_error(origin: object) -> NbnnError:
    return NbnnError(
        f"{origin} seems to hold many photos, one in each row. Save a file per photo instead, in its class's "
        'folder: `for name, row in zip(names, matrix): np.save(f"{name}.npy", row)`.'
    )
