"""The vision transformer as an ONNX graph."""

import itertools
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from nbnn_cli.core.network_weights import NetworkWeights

_MICROSOFT = "com.microsoft"


class _Graph:
    def __init__(self, weights: NetworkWeights) -> None:
        self._architecture, self._arrays = weights.architecture, weights.arrays
        self.nodes: list[Any] = []

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def norm(self, tokens: str, name: str) -> str:
        epsilon = self._architecture.epsilon
        return self.node("LayerNormalization", tokens, f"{name}.gain", f"{name}.bias", epsilon=epsilon)

    def product(self, tokens: str, name: str) -> str:
        if f"{name}.step" not in self._arrays:
            return self.node("Add", self.node("MatMul", tokens, f"{name}.matrix"), f"{name}.bias")
        largest = self.node("ReduceMax", self.node("Abs", tokens), "last")
        as_bytes = self.node("QuantizeLinear", self.node("Div", tokens, largest), "step", "zero")
        product = self.node(
            "MatMulIntegerToFloat",
            as_bytes,
            f"{name}.matrix",
            "step",
            f"{name}.step",
            "zero",
            domain=_MICROSOFT,
        )
        return self.node("Add", self.node("Mul", product, largest), f"{name}.bias")

    def layer(self, tokens: str, layer: int) -> str:
        joined = self.product(self.norm(tokens, f"{layer}.qkv.norm"), f"{layer}.qkv")
        parts = [f"{layer}.{part}" for part in "qkv"]
        self.nodes.append(helper.make_node("Split", [joined], parts, axis=-1, num_outputs=3))
        attended = self.node(
            "MultiHeadAttention", *parts, num_heads=self._architecture.heads, domain=_MICROSOFT
        )
        tokens = self.node("Add", tokens, self.product(attended, f"{layer}.mix"))
        hidden = self.node("Gelu", self.product(self.norm(tokens, f"{layer}.up.norm"), f"{layer}.up"))
        return self.node("Add", tokens, self.product(hidden, f"{layer}.down"))


def onnx_model(weights: NetworkWeights) -> bytes:
    graph = _Graph(weights)
    patches = graph.node("Add", graph.product("patches", "patch"), "places")
    tokens = graph.node("Unsqueeze", graph.node("Concat", "prefix", patches, axis=0), "first")
    states = list(itertools.accumulate(range(weights.architecture.layers), graph.layer, initial=tokens))
    outputs = [graph.norm(states[layers], "norm") for layers in (-1, weights.architecture.layers // 2)]
    constants = {
        "last": np.array([-1]),
        "first": np.array([0]),
        "step": np.array(1 / 127, np.float32),
        "zero": np.array(128, np.uint8),
    }
    used = {name for node in graph.nodes for name in node.input}
    model = helper.make_model(
        helper.make_graph(
            graph.nodes,
            "dinov2",
            [
                helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, None])
                for name in ("patches", "places")
            ],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            [
                numpy_helper.from_array(array, name)
                for name, array in (weights.arrays | constants).items()
                if name in used
            ],
        ),
        opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid(_MICROSOFT, 1)],
        ir_version=9,
    )
    return model.SerializeToString()
