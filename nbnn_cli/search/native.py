"""Exact search on the C code in kernel/, with the references packed the way it reads them."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.runtime.kernels import Kernel
from nbnn_cli.search.vectors import NOT_FOUND, Neighbours, Vectors

BLAS = "blas"
MAX_BYTES = 4096
"""The longest vector, from MAX_QUADS in kernel.h. It keeps every distance between bytes below NOT_FOUND."""

KERNEL = Kernel("search", 2, ("avx512", "avx512bw", "avx2", "neon"), BLAS, "NBNN_KERNEL")
available_paths, active_path = KERNEL.available_paths, KERNEL.active_path

_BLOCK = 16
_QUAD = 4
_WIDE, _NARROW, _SHORTS = range(3)

Problem = dict[str, Any]
"""The fields of `Search` in kernel.h: integers, arrays and None."""


class Search(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int64) for name in ("quads", "cells", "queries", "probes", "k")),
        *((name, ctypes.c_void_p) for name in ("blocks", "cell_starts", "norms", "places", "groups", "rows")),
        ("mode", ctypes.c_int64),
        ("signed_norms", ctypes.c_void_p),
        *((f"query_{name}", ctypes.c_void_p) for name in ("bytes", "places", "groups", "cells")),
        *((name, ctypes.c_void_p) for name in ("distances", "matches")),
    )


def _run_in_process(problem: Problem) -> None:
    fields = {
        key: value.ctypes.data if isinstance(value, np.ndarray) else value for key, value in problem.items()
    }
    library = KERNEL.library
    assert library is not None
    if library.nbnn_search(active_path().encode(), ctypes.byref(Search(**fields))):
        raise MemoryError


class NativeCells:
    """References in cells, scanned by the kernel. The tests pass a `run` that emulates another CPU."""

    def __init__(
        self,
        references: Vectors,
        order: NDArray[Any],
        sizes: NDArray[Any],
        run: Callable[[Problem], None] = _run_in_process,
    ) -> None:
        self._run = run
        cell_starts = np.concatenate([[0], np.cumsum(-(-sizes // _BLOCK))]).astype(np.int64)
        slots = np.arange(len(order)) + np.repeat(
            cell_starts[:-1] * _BLOCK - (np.cumsum(sizes) - sizes), sizes
        )
        slot_of = np.empty_like(slots)
        slot_of[order] = slots

        def in_slots(column: NDArray[Any], padding: int) -> NDArray[np.int32]:
            padded = np.full(cell_starts[-1] * _BLOCK, padding, np.int32)
            padded[slot_of] = column
            return padded

        quads = _as_quads(references.values)
        blocks = _aligned_zeros((int(cell_starts[-1]), quads.shape[1], _BLOCK))
        blocks[slot_of // _BLOCK, :, slot_of % _BLOCK] = quads
        values = references.values
        norms = in_slots(np.einsum("nd,nd->n", values, values, dtype=np.int32), NOT_FOUND)
        largest = norms[slot_of].max(initial=0)
        narrow, signed_norms = values.max(initial=0) <= 127 and largest < 1 << 16, None
        if values.dtype == np.int8:  # The kernel reads them with 128 added, and so the padding too.
            blocks.view(np.uint8)[...] ^= 128
            narrow, signed_norms = largest < 1 << 15, norms
            sums = in_slots(values.sum(axis=1, dtype=np.int32), 0)
            norms = norms + 2 * 128 * sums + 128**2 * quads.shape[1] * _QUAD
        self._problem: Problem = {
            "quads": quads.shape[1],
            "cells": len(sizes),
            "blocks": blocks,
            "cell_starts": cell_starts,
            "norms": norms,
            "signed_norms": signed_norms,
            "places": None if references.places is None else in_slots(_as_pairs(references.places), 0),
            "groups": in_slots(references.groups, 0),
            "rows": in_slots(np.arange(len(references)), -1),
            "mode": _SHORTS if values.itemsize == 2 else _NARROW if narrow else _WIDE,
        }

    def scan(self, queries: Vectors, cells: NDArray[np.int32], k: int) -> Neighbours:
        found = Neighbours(*np.empty((2, len(queries), k), np.int32))
        self._run(
            self._problem
            | {
                "queries": len(queries),
                "probes": cells.shape[1],
                "k": k,
                "query_bytes": _as_quads(queries.values),
                "query_places": None if queries.places is None else _as_pairs(queries.places),
                "query_groups": np.ascontiguousarray(queries.groups, np.int32),
                "query_cells": np.ascontiguousarray(cells, np.int32),
                "distances": found.distances,
                "matches": found.rows,
            }
        )
        return found


def _as_quads(values: NDArray[Any]) -> NDArray[np.int32]:
    if spare := -values.shape[1] % (_QUAD // values.itemsize):
        values = np.pad(values, ((0, 0), (0, spare)))
    return np.ascontiguousarray(values).view(np.int32)


def _as_pairs(places: NDArray[np.int16]) -> NDArray[np.int32]:
    return np.ascontiguousarray(places, np.int16).view(np.int32)[:, 0]


def _aligned_zeros(shape: tuple[int, int, int]) -> NDArray[np.int32]:
    """Zeros that start on a cache line, so that no row of a block straddles two."""
    size = int(np.prod(shape))
    spare = np.zeros(size + _BLOCK, np.int32)
    start = -spare.ctypes.data % (_BLOCK * _QUAD) // _QUAD
    return spare[start : start + size].reshape(shape)
