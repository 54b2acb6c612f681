"""A minimal writer of ONNX files, for the graphs of graph.py. The field numbers are those of onnx.proto.

The `onnx` package would do this too, but importing it takes as long as all the rest of `predict` on a photo.
"""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

_IR_VERSION = 10
_ELEMENT_TYPES = {"float32": 1, "uint8": 2, "int8": 3, "int64": 7}
_FLOAT_ATTRIBUTE, _INT_ATTRIBUTE = 1, 2
_EXTERNAL = 1

Value = int | float | str | bytes


def node(
    operator: str, inputs: Sequence[str], output: str, domain: str, attributes: Mapping[str, float]
) -> bytes:
    encoded = [
        _message({1: name, 2: value, 20: _FLOAT_ATTRIBUTE})
        if isinstance(value, float)
        else _message({1: name, 3: value, 20: _INT_ATTRIBUTE})
        for name, value in attributes.items()
    ]
    return _message({1: list(inputs), 2: output, 4: operator, 5: encoded, 7: domain})


def tensor(name: str, array: NDArray[Any], external: bool) -> bytes:
    """A constant. Of an external one, only the shape and the type are written."""
    content: dict[int, Value] = (
        {13: _message({1: "location", 2: name}), 14: _EXTERNAL} if external else {9: array.tobytes()}
    )
    return _message({1: list(array.shape), 2: _ELEMENT_TYPES[array.dtype.name], 8: name, **content})


def float_value(name: str, rank: int) -> bytes:
    """An input or output, of any length along each axis."""
    tensor_type = _message({1: _ELEMENT_TYPES["float32"], 2: _message({1: [b""] * rank})})
    return _message({1: name, 2: _message({1: tensor_type})})


def model(
    nodes: list[bytes],
    tensors: list[bytes],
    inputs: list[bytes],
    outputs: list[bytes],
    opsets: dict[str, int],
) -> bytes:
    graph = _message({1: nodes, 2: "dinov2", 5: tensors, 11: inputs, 12: outputs})
    imports = [_message({1: domain, 2: version}) for domain, version in opsets.items()]
    return _message({1: _IR_VERSION, 7: graph, 8: imports})


def _message(fields: Mapping[int, Value | Sequence[Value]]) -> bytes:
    """A Protocol Buffers message, from its fields by number. A list is a repeated field."""
    return b"".join(
        _field(number, value)
        for number, values in fields.items()
        for value in ([values] if isinstance(values, Value) else values)
    )


def _field(number: int, value: Value) -> bytes:
    """The low three bits of a field's key say how its value is written."""
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    if isinstance(value, float):
        return _varint(number << 3 | 5) + struct.pack("<f", value)
    content = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _varint(number: int) -> bytes:
    """Seven bits a byte, the lowest first. The number must not be negative."""
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
