"""Pixels in, tokens out."""

import functools
from typing import NamedTuple

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from nbnn_cli.core.network_weights import NetworkWeights
from nbnn_cli.network.graph import onnx_model
from nbnn_cli.network.positions import resized_positions

# ImageNet's, with which every DINOv2 model was trained.
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


class Tokens(NamedTuple):
    """Each has a row for the class token, for any registers, and then for the patches in reading order."""

    last: NDArray[np.float32]
    middle: NDArray[np.float32]
    """After half of the layers, and through the same final norm."""


def standardised(pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
    return ((pixels / np.float32(255) - _MEAN) / _DEVIATION).astype(np.float32, copy=False)


class OnnxRunner:
    """Runs one photo at a time, on the thread that calls it. Several threads may do so at once."""

    def __init__(self, weights: NetworkWeights) -> None:
        self.patch_size = weights.architecture.patch_size
        self.width = weights.architecture.width
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(onnx_model(weights), options, ["CPUExecutionProvider"])
        resize = functools.partial(
            resized_positions, weights.arrays["positions"], antialias=weights.architecture.antialias
        )
        self._places = functools.lru_cache(32)(resize)

    def tokens(self, pixels: NDArray[np.uint8]) -> Tokens:
        size = self.patch_size
        rows, columns = pixels.shape[0] // size, pixels.shape[1] // size
        patches = standardised(pixels).reshape(rows, size, columns, -1).swapaxes(1, 2)
        inputs = {"patches": patches.reshape(rows * columns, -1), "places": self._places(rows, columns)}
        return Tokens(*(output[0] for output in self._session.run(None, inputs)))
