"""The network on ONNX Runtime: in float32, and in 8 bits wherever the kernel of native.py cannot run."""

import functools
import os
from collections.abc import Sequence

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from nbnn_cli.core.network_weights import NetworkWeights
from nbnn_cli.network.graph import Model, layers_model, output_model
from nbnn_cli.network.pixels import cut_into_patches, standardised
from nbnn_cli.network.positions import GRIDS_KEPT, resized_positions

DEPTHS = 1 / 3, 1 / 2, 2 / 3
"""Where tokens can be taken before the last layer, as shares of the layers."""

# The package sets this variable on import. ONNX Runtime's older Windows back end ignores it, and so does
# a runtime that the host program loaded first.
if os.environ.get("ORT_DISABLE_TELEMETRY") != "0":
    onnxruntime.disable_telemetry_events()


class OnnxRunner:
    """Runs one photo at a time, on the caller's thread, so a result depends on no batch or thread count."""

    def __init__(self, weights: NetworkWeights) -> None:
        architecture = weights.architecture
        self.patch_size, self.width = architecture.patch_size, architecture.width
        self._layer_at = {depth: int(depth * architecture.layers) for depth in (*DEPTHS, 1)}
        self._taken = sorted(set(self._layer_at.values()))
        self._layers, self._output = (
            _session(layers_model(weights, self._taken)),
            _session(output_model(weights)),
        )
        self._places = functools.lru_cache(GRIDS_KEPT)(
            functools.partial(
                resized_positions, weights.arrays["positions"], antialias=architecture.antialias
            )
        )

    def tokens(self, pixels: NDArray[np.uint8], depths: Sequence[float] = ()) -> list[NDArray[np.float32]]:
        patches = cut_into_patches(standardised(pixels), self.patch_size)
        rows, columns = patches.shape[:2]
        inputs = {"patches": patches.reshape(rows * columns, -1), "places": self._places(rows, columns)}
        states = dict(zip(self._taken, self._layers.run(None, inputs), strict=True))
        return [
            self._output.run(None, {"tokens": states[self._layer_at[each]]})[0][0] for each in (1, *depths)
        ]


def _session(model: Model) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # The graph is fused as it stands. The optimiser would add SkipLayerNormalization, which is far slower.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # A plan of memory is made for each shape of input, and photos have many.
    options.enable_mem_pattern = False
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in model.arrays.values()]
    options.add_external_initializers(list(model.arrays), values)
    return onnxruntime.InferenceSession(model.graph, options, ["CPUExecutionProvider"])
