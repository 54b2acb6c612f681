"""VLFeat's dense SIFT, from the system's libvl (Debian: libvlfeat-dev)."""

import ctypes
import ctypes.util
from ctypes import POINTER, c_double, c_float, c_int, c_void_p

import numpy as np
from numpy.typing import NDArray


class _Filter(ctypes.Structure):
    """The start of VlDsiftFilter. Its accessors are inline, so the library does not export them."""

    _fields_ = (
        ("size_and_steps", c_int * 4),
        ("bounds", c_int * 4),
        ("geometry", c_int * 5),
        ("flat_window", c_int),
        ("window_size", c_double),
        ("count", c_int),
        ("dimensions", c_int),
        ("frames", c_void_p),
        ("descriptors", POINTER(c_float)),
    )


def load() -> ctypes.CDLL | None:
    name = ctypes.util.find_library("vl")
    if name is None:
        return None
    library = ctypes.CDLL(name)
    library.vl_dsift_new_basic.restype = POINTER(_Filter)
    return library


def dense_sift(library: ctypes.CDLL, grey: NDArray[np.float32], step: int, cell: int) -> NDArray[np.float32]:
    """In its fast mode, the flat window. The bounds keep whole patches inside the photo, as nbnn does."""
    height, width = grey.shape
    dsift = library.vl_dsift_new_basic(width, height, step, cell)
    fields = dsift.contents
    fields.flat_window = 1
    fields.bounds[:] = cell // 2, cell // 2, width - 1 - cell // 2, height - 1 - cell // 2
    library.vl_dsift_process(dsift, c_void_p(grey.ctypes.data))
    descriptors = np.ctypeslib.as_array(fields.descriptors, (fields.count, fields.dimensions)).copy()
    library.vl_dsift_delete(dsift)
    return descriptors
