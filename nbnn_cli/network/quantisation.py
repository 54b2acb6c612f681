"""From float32 weights to 8-bit ones.

A few channels of DINOv2's tokens are far larger than the rest. A byte scale that covers those is too coarse
for the others. So the tokens that pass from layer to layer are first turned by an orthogonal matrix R, which
spreads every channel over all of them (Ashkboos et al., QuaRot). With C the matrix that takes off a token's
mean:

    a matrix W that writes into the tokens becomes   W C R
    a layer norm with gain g and bias b becomes      a division by the token's root mean square
    a matrix W that reads the normed tokens becomes  Rᵀ diag(g) W, and its bias gains b W

The network computes what it did, at the same cost. But a normed token now has about normal entries of
variance 1, in every photo, so one fixed step fits them all and no photos are needed to calibrate it.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.network_weights import NetworkWeights
from nbnn_cli.network.weights import PRODUCTS, Arrays
from nbnn_cli.runtime.threads import single_threaded_blas

# On a plain background, these two would make the same rounding error in many patches, and later layers
# would amplify it.
_KEPT_IN_FLOAT = ("0.mix", "0.down")


def quantised(weights: NetworkWeights, probe: NDArray[Any]) -> NetworkWeights:
    """The layers' matrices as signed bytes, each column with its own `step`. For `probe`, see probe.py."""
    with single_threaded_blas():
        arrays = _rotated(weights)
    for layer in range(weights.architecture.layers):
        for product in PRODUCTS:
            if (name := f"{layer}.{product}") not in _KEPT_IN_FLOAT:
                arrays[f"{name}.matrix"], arrays[f"{name}.step"] = _as_bytes(arrays[f"{name}.matrix"])
    return replace(weights, arrays=arrays | {"probe": probe})


def _rotated(weights: NetworkWeights) -> Arrays:
    old, layers = weights.arrays, range(weights.architecture.layers)
    rotation = _rotation(weights.architecture.width)
    centring = rotation - rotation.mean(axis=0)
    writers = ["patch", *(f"{layer}.{product}" for layer in layers for product in ("mix", "down"))]
    written = ["prefix", "positions", *(f"{name}.{part}" for name in writers for part in ("matrix", "bias"))]
    new = {name: old[name] @ centring for name in written}
    for name in (f"{layer}.{product}" for layer in layers for product in ("qkv", "up")):
        matrix = old[f"{name}.matrix"]
        new[f"{name}.matrix"] = (centring.T * old[f"{name}.norm.gain"]) @ matrix
        new[f"{name}.bias"] = old[f"{name}.bias"] + old[f"{name}.norm.bias"] @ matrix
    return new | {"output.matrix": centring.T * old["norm.gain"], "output.bias": old["norm.bias"]}


def _rotation(width: int) -> NDArray[np.float32]:
    """Hartley's transform, orthogonal and nearly flat at any size, with its rows' signs scrambled."""
    index = np.arange(width)
    angles = 2 * np.pi * (np.outer(index, index) % width) / width
    signs = np.where(np.random.PCG64(0).random_raw(width) % 2, 1, -1)  # NumPy never changes this stream.
    return (signs[:, None] * (np.cos(angles) + np.sin(angles)) / np.sqrt(width)).astype(np.float32)


def _as_bytes(matrix: NDArray[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Round a matrix to signed bytes, and return them with each column's step.

    Without VNNI, x86 adds the products of two neighbouring rows in 16 bits, and saturates. Activations reach
    255, so the step keeps the sum of two such weights within 128. This costs half a bit, where the usual
    cure of 7-bit weights costs a whole one.
    """
    pairs = matrix[:-1:2] + matrix[1::2]
    largest = np.maximum(np.abs(matrix).max(axis=0), np.abs(pairs).max(axis=0))
    step = np.maximum(largest / 127, np.float32(1e-20))
    return np.rint(matrix / step).astype(np.int8), step
