"""The 8-bit network on the C code in kernel/, with its weights packed the way that code reads them."""

import ctypes
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.network_weights import Architecture, NetworkWeights
from nbnn_cli.network.graph import GELU_ZERO, NORMED_ZERO
from nbnn_cli.network.pixels import DEVIATION, MEAN, cut_into_patches
from nbnn_cli.network.positions import GRIDS_KEPT, resized_positions
from nbnn_cli.network.weights import PRODUCTS
from nbnn_cli.runtime.kernels import Kernel

KERNEL = Kernel("network", 1, ("avx512", "avxvnni", "avx512bw", "avx2"), "onnxruntime", "NBNN_NETWORK_KERNEL")

_GROUP = 8
_LARGEST_SHORT = 32767
_LARGEST_VALUE = 4000
"""Of attention's values. kernel.h allows 4095, and rounding a token to bytes can lengthen it by 1.6%."""
_MID_GREY = 128


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


# kernel.h describes these four.
class _Matrix(ctypes.Structure):
    _fields_ = (
        *_fields(ctypes.c_int64, "rows depth stride shorts"),
        *_fields(ctypes.c_void_p, "words offsets steps bias"),
    )


class _Layer(ctypes.Structure):
    _fields_ = (*_fields(_Matrix, "qkv mix up down"), ("value_steps", ctypes.c_void_p))


class _Network(ctypes.Structure):
    _fields_ = (
        *_fields(ctypes.c_int64, "width heads layer_count"),
        ("epsilon", ctypes.c_double),
        *_fields(_Matrix, "patch output"),
        ("layers", ctypes.POINTER(_Layer)),
    )


class _Photo(ctypes.Structure):
    _fields_ = (("tokens", ctypes.c_int64), *_fields(ctypes.c_void_p, "patches start outputs"))


def fits_kernel(weights: NetworkWeights) -> bool:
    """Whether the weights have 8 bits, and sizes that fill the kernel's words and groups of rows."""
    architecture, arrays = weights.architecture, weights.arrays
    return (
        "0.up.step" in arrays
        and architecture.width % (architecture.heads * _GROUP) == 0
        and len(arrays["0.up.step"]) % _GROUP == 0
        and architecture.patch_size % 2 == 0
    )


class NativeRunner:
    """Runs one photo at a time, on the caller's thread, so a result depends on no batch or thread count."""

    def __init__(self, weights: NetworkWeights, path: str) -> None:
        library = KERNEL.library
        assert library is not None
        self._library, self._path, self._weights = library, path.encode(), weights.arrays
        self._architecture = architecture = weights.architecture
        self.patch_size, self.width = architecture.patch_size, architecture.width
        self._held: list[NDArray[Any]] = []
        """The arrays that the structures point to."""

        # The kernel reads pixels minus mid-grey, so their standardisation moves into the first matrix.
        mean, deviation = (np.tile(each, self.patch_size**2) for each in (MEAN, DEVIATION))
        projection = self._array("patch.matrix", len(mean), self.width)
        grey = np.einsum("p,pw->w", (_MID_GREY / 255 - mean) / deviation, projection)
        self._start = functools.lru_cache(GRIDS_KEPT)(
            functools.partial(
                _start, weights.arrays, architecture, self._array("patch.bias", self.width) + grey
            )
        )
        self._network = _Network(
            self.width,
            architecture.heads,
            architecture.layers,
            architecture.epsilon,
            self._shorts(projection / (255 * deviation[:, None]), np.zeros(self.width)),
            self._product("output", self.width, self.width),
            (_Layer * architecture.layers)(*map(self._layer, range(architecture.layers))),
        )

    def tokens(self, pixels: NDArray[np.uint8], depths: Sequence[float] = ()) -> list[NDArray[np.float32]]:
        grid = cut_into_patches(pixels, self.patch_size)
        start = self._start(*grid.shape[:2])
        patches = np.zeros((len(start), 3 * self.patch_size**2), np.int16)
        of_photo = patches[len(self._weights["prefix"]) :].reshape(grid.shape)
        np.subtract(grid, _MID_GREY, out=of_photo, dtype=np.int16)

        layers = [int(depth * self._architecture.layers) for depth in (1, *depths)]
        found = {layer: np.empty((len(start), self.width), np.float32) for layer in layers}
        outputs = np.zeros(self._architecture.layers + 1, np.uintp)
        outputs[list(found)] = [each.ctypes.data for each in found.values()]
        photo = _Photo(len(start), patches.ctypes.data, start.ctypes.data, outputs.ctypes.data)
        # ctypes releases the GIL for the length of the call.
        if self._library.nbnn_forward(self._path, ctypes.byref(self._network), ctypes.byref(photo)):
            raise MemoryError
        return [found[layer] for layer in layers]

    def _layer(self, layer: int) -> _Layer:
        width, hidden = self.width, len(self._weights["0.up.step"])
        qkv, mix, up, down = (f"{layer}.{name}" for name in PRODUCTS)
        words, sums, squares = self._packed(self._array(f"{qkv}.matrix", width, 3 * width))
        steps, bias = (self._array(f"{qkv}.{part}", 3 * width) for part in ("step", "bias"))
        # A normed token has a norm of √width, which bounds each value by Cauchy-Schwarz.
        bounds = steps * np.sqrt(squares * float(width)) + np.abs(bias)
        value_steps = np.maximum(bounds[2 * width :] / _LARGEST_VALUE, 1e-20)
        query_scale = math.log2(math.e) / math.sqrt(width / self._architecture.heads)
        scales = np.concatenate([np.full(width, query_scale), np.ones(width), 1 / value_steps])
        return _Layer(
            self._matrix(words, steps * scales, bias * scales, -int(NORMED_ZERO) * sums),
            self._product(mix, width, width),
            self._product(up, width, hidden),
            self._product(down, hidden, width, GELU_ZERO),
            self._hold(value_steps, np.float32),
        )

    def _product(self, name: str, inputs: int, outputs: int, zero: int = int(NORMED_ZERO)) -> _Matrix:
        """The matrix of that name. One of bytes multiplies inputs that have this zero point."""
        matrix, bias = self._array(f"{name}.matrix", inputs, outputs), self._array(f"{name}.bias", outputs)
        if f"{name}.step" not in self._weights:
            return self._shorts(matrix, bias)
        words, sums, _ = self._packed(matrix)
        return self._matrix(words, self._array(f"{name}.step", outputs), bias, -zero * sums)

    def _shorts(self, matrix: NDArray[Any], bias: NDArray[Any]) -> _Matrix:
        """A float matrix (inputs, outputs), with the weights of each output scaled to the largest norm."""
        steps = np.maximum(np.linalg.norm(matrix, axis=0) / _LARGEST_SHORT, 1e-20)
        shorts = np.rint(matrix / steps).astype(np.int16).reshape(len(matrix) // 2, 2, -1, _GROUP)
        words = np.ascontiguousarray(shorts.transpose(2, 0, 3, 1)).view(np.int32)[..., 0]
        return self._matrix(words, steps, bias, None)

    def _packed(self, matrix: NDArray[Any]) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.int32]]:
        """The words of a byte matrix (inputs, outputs), and each column's sum and sum of squares."""
        matrix = np.ascontiguousarray(matrix.astype(np.int8, casting="equiv", copy=False))
        depth, rows = len(matrix) // 4, matrix.shape[1]
        words = np.empty((rows // _GROUP, depth, _GROUP), np.int32)
        sums, squares = np.empty((2, rows), np.int32)
        sizes = ctypes.c_int64(rows), ctypes.c_int64(depth)
        self._library.nbnn_pack(matrix.ctypes, *sizes, words.ctypes, sums.ctypes, squares.ctypes)
        return words, sums, squares

    def _matrix(
        self, words: NDArray[np.int32], steps: NDArray[Any], bias: NDArray[Any], offsets: NDArray[Any] | None
    ) -> _Matrix:
        """Only a matrix of bytes has `offsets`."""
        depth = words.shape[1]
        return _Matrix(
            len(steps),
            depth,
            depth * _GROUP,
            offsets is None,
            self._hold(words, np.int32),
            None if offsets is None else self._hold(offsets, np.int32),
            self._hold(steps, np.float32),
            self._hold(bias, np.float32),
        )

    def _hold(self, array: NDArray[Any], dtype: type) -> int:
        self._held.append(np.ascontiguousarray(array, dtype))
        return self._held[-1].ctypes.data

    def _array(self, name: str, *shape: int) -> NDArray[Any]:
        """The kernel checks no sizes, and the arrays may come from a damaged file."""
        array = self._weights[name]
        if array.shape != shape or not array.size:
            raise ValueError(f"{name} has the shape {array.shape}, and not {shape}")
        return array


def _start(
    arrays: dict[str, NDArray[Any]], architecture: Architecture, bias: NDArray[Any], rows: int, columns: int
) -> NDArray[np.float32]:
    """The tokens of a mid-grey photo before the first layer. Shape (tokens, width)."""
    places = resized_positions(arrays["positions"], rows, columns, architecture.antialias)
    return np.vstack([arrays["prefix"], places.reshape(rows * columns, len(bias)) + bias], dtype=np.float32)
