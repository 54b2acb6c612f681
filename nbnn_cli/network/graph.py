"""The vision transformer as ONNX graphs. kernel/forward.h has the same layers in C. A layer is

    tokens += mix(attention(qkv(norm(tokens))))
    tokens += down(gelu(up(norm(tokens))))

A matrix of bytes multiplies tokens that are rounded to bytes too. The step, which is the value of one
integer unit, is chosen differently for each of the four matrices, and never depends on another photo.
"""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nbnn_cli.core.network_weights import NetworkWeights
from nbnn_cli.network import onnx_format
from nbnn_cli.network.weights import Arrays

_MICROSOFT = "com.microsoft"

# ONNX Runtime 1.23, the last release for Intel Macs, lacks QuantizeLinear of opset 23. So the graph does
# without that opset's RMSNormalization, and uses the runtime's own SimplifiedLayerNormalization.
_OPSET = 21

# The entries of a normed token are about standard normal: see quantisation.py. Bytes that span four standard
# deviations either way clip one entry in 16,000.
_NORMED_STEP, NORMED_ZERO = np.float32(4 / 127), np.uint8(128)

# GELU never goes below -0.17, so the bytes from 0 to 31 are enough for the negative side.
_GELU_LEAST, GELU_ZERO = -0.17, 32


class Model(NamedTuple):
    graph: bytes
    arrays: Arrays
    """The matrices that the graph names. ONNX Runtime takes them directly, which saves two copies."""


def layers_model(weights: NetworkWeights, outputs: Sequence[int]) -> Model:
    """From `patches` and `places` to the tokens after each of these numbers of layers."""
    graph, layers = _Graph(weights), weights.architecture.layers
    patches = graph.node("Add", graph.float_product("patches", "patch"), "places")
    start = graph.node("Unsqueeze", graph.node("Concat", weights.arrays["prefix"], patches, axis=0), [0])
    states = list(itertools.accumulate(range(layers), graph.layer, initial=start))
    return graph.model({"patches": 2, "places": 2}, [states[each] for each in outputs])


def output_model(weights: NetworkWeights) -> Model:
    """The final norm of `tokens`. After 8-bit layers, it also undoes their rotation."""
    graph = _Graph(weights)
    normed = graph.norm("tokens", "norm")
    rotated = "output.matrix" in weights.arrays
    return graph.model({"tokens": 3}, [graph.float_product(normed, "output") if rotated else normed])


class _Graph:
    """Builds an ONNX graph. Each method adds nodes, and returns the name of their result."""

    def __init__(self, weights: NetworkWeights) -> None:
        self._architecture, self._weights = weights.architecture, weights.arrays
        self._nodes: list[bytes] = []
        self._constants: Arrays = {}

    def layer(self, tokens: str, layer: int) -> str:
        parts = self._after_norm(tokens, f"{layer}.qkv", parts=3)
        heads = self._architecture.heads
        attended = self.node("MultiHeadAttention", *parts, num_heads=heads, domain=_MICROSOFT)
        tokens = self.node("Add", tokens, self._after_attention(attended, f"{layer}.mix"))
        hidden = self.node("Gelu", *self._after_norm(tokens, f"{layer}.up"))
        return self.node("Add", tokens, self._after_gelu(hidden, f"{layer}.down"))

    def norm(self, tokens: str, name: str) -> str:
        epsilon = self._architecture.epsilon
        if f"{name}.gain" in self._weights:
            gain, bias = self._weights[f"{name}.gain"], self._weights[f"{name}.bias"]
            return self.node("LayerNormalization", tokens, gain, bias, epsilon=epsilon)
        ones = np.ones(self._architecture.width, np.float32)
        return self.node("SimplifiedLayerNormalization", tokens, ones, epsilon=epsilon)

    def float_product(self, tokens: str, name: str) -> str:
        product = self.node("MatMul", tokens, self._weights[f"{name}.matrix"])
        return self.node("Add", product, self._weights[f"{name}.bias"])

    def _after_norm(self, tokens: str, name: str, parts: int = 1) -> list[str]:
        """Norm, round with a fixed step, and multiply. Splitting the matrix beats splitting the result."""
        normed = self.norm(tokens, f"{name}.norm")
        matrices, biases = (
            np.split(self._weights[f"{name}.{each}"], parts, -1) for each in ("matrix", "bias")
        )
        if f"{name}.step" not in self._weights:
            products = (self.node("MatMul", normed, matrix) for matrix in matrices)
            return [self.node("Add", *pair) for pair in zip(products, biases, strict=True)]
        rounded = self.node("QuantizeLinear", normed, _NORMED_STEP, NORMED_ZERO)
        steps = np.split(self._weights[f"{name}.step"], parts)
        return [
            self._byte_product(rounded, matrix, _NORMED_STEP, step, NORMED_ZERO, "", bias)
            for matrix, step, bias in zip(matrices, steps, biases, strict=True)
        ]

    def _after_attention(self, tokens: str, name: str) -> str:
        """Round with one step per photo, and multiply. These tokens are averages, and have no outliers."""
        if f"{name}.step" not in self._weights:
            return self.float_product(tokens, name)
        matrix, step, bias = (self._weights[f"{name}.{each}"] for each in ("matrix", "step", "bias"))
        return self.node("DynamicQuantizeMatMul", tokens, matrix, step, "", bias, domain=_MICROSOFT)

    def _after_gelu(self, tokens: str, name: str) -> str:
        """Round with one step per token, and multiply. Outlier tokens are hundreds of times the rest."""
        if f"{name}.step" not in self._weights:
            return self.float_product(tokens, name)
        largest = self.node("ReduceMax", tokens, [0, 2], keepdims=0)
        fitting = self.node("Div", largest, np.float32(255 - GELU_ZERO))
        steps = self.node("Max", fitting, np.float32(-_GELU_LEAST / GELU_ZERO))
        zero = np.uint8(GELU_ZERO)
        zeros = self.node("Expand", zero, self.node("Shape", steps))
        rounded = self.node("QuantizeLinear", tokens, steps, zeros, axis=1)
        matrix, step, bias = (self._weights[f"{name}.{each}"] for each in ("matrix", "step", "bias"))
        product = self._byte_product(rounded, matrix, np.float32(1), step, zero)
        return self.node("Add", self.node("Mul", product, self.node("Unsqueeze", steps, [1])), bias)

    def _byte_product(self, *inputs: Any) -> str:
        """The inputs are the bytes, the matrix, the step of each, the zero point of each, and the bias."""
        return self.node("MatMulIntegerToFloat", *inputs, domain=_MICROSOFT)

    def node(self, operator: str, *inputs: Any, domain: str = "", **attributes: float) -> str:
        """An input is a name, or a constant."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"{operator}{len(self._nodes)}"
        self._nodes.append(onnx_format.node(operator, names, output, domain, attributes))
        return output

    def _constant(self, value: Any) -> str:
        name = f"constant{len(self._constants)}"
        self._constants[name] = np.asarray(value, order="C")
        return name

    def model(self, inputs: dict[str, int], outputs: list[str]) -> Model:
        """`inputs` gives the number of axes of each. Outputs have three: photo, token and channel."""
        matrices = {name: array for name, array in self._constants.items() if array.ndim == 2}
        encoded = onnx_format.model(
            self._nodes,
            [onnx_format.tensor(name, array, name in matrices) for name, array in self._constants.items()],
            [onnx_format.float_value(name, rank) for name, rank in inputs.items()],
            [onnx_format.float_value(name, 3) for name in outputs],
            {"": _OPSET, _MICROSOFT: 1},
        )
        return Model(encoded, matrices)
