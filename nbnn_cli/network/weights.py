"""A checkpoint's tensors in the form that the graph multiplies by."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.network_weights import Architecture, NetworkWeights
from nbnn_cli.network.checkpoint import Checkpoint

Arrays = dict[str, NDArray[Any]]

PRODUCTS = ("qkv", "mix", "up", "down")
"""A layer's four matrices: before and after the attention, and the two of the MLP."""


def is_covered(config: dict[str, Any]) -> bool:
    """Whether the graph has this architecture. DINOv2-giant and DINOv3 have others."""
    return (
        config["model_type"] in ("dinov2", "dinov2_with_registers")
        and config.get("hidden_act", "gelu") == "gelu"
        and config.get("qkv_bias", True)
        and not config.get("use_swiglu_ffn")
    )


def float_weights(checkpoint: Checkpoint) -> NetworkWeights:
    """Matrices have the shape (inputs, outputs)."""
    config = checkpoint.config
    try:
        architecture = Architecture(
            int(config["hidden_size"]),
            int(config["num_hidden_layers"]),
            int(config["num_attention_heads"]),
            int(config["patch_size"]),
            float(config.get("layer_norm_eps", 1e-6)),
            antialias=config["model_type"] == "dinov2_with_registers",
        )
        arrays = _ends(checkpoint.tensors, architecture)
        for layer in range(architecture.layers):
            arrays |= {f"{layer}.{name}": array for name, array in _layer(checkpoint.tensors, layer).items()}
        _check_shapes(arrays, architecture)
        if f"encoder.layer.{architecture.layers}.norm1.bias" in checkpoint.tensors:
            raise ValueError("more layers than the config has")
    except KeyError as error:
        raise checkpoint.unusable(f"it lacks {error.args[0]}") from error
    except (ValueError, TypeError, IndexError, ZeroDivisionError) as error:
        raise checkpoint.unusable("its tensors do not fit its config.json") from error
    return NetworkWeights(architecture, arrays)


def _ends(tensors: Arrays, architecture: Architecture) -> Arrays:
    """What comes before the first layer, and after the last."""
    width = architecture.width
    positions = tensors["embeddings.position_embeddings"][0]
    side = math.isqrt(len(positions) - 1)
    registers = tensors["embeddings.register_tokens"][0] if architecture.antialias else []
    projection = "embeddings.patch_embeddings.projection"
    return {
        "prefix": np.vstack([tensors["embeddings.cls_token"][0] + positions[:1], *registers]),
        "positions": positions[1:].reshape(side, side, width),
        "patch.matrix": tensors[f"{projection}.weight"].transpose(2, 3, 1, 0).reshape(-1, width),
        "patch.bias": tensors[f"{projection}.bias"],
        "norm.gain": tensors["layernorm.weight"],
        "norm.bias": tensors["layernorm.bias"],
    }


def _check_shapes(arrays: Arrays, architecture: Architecture) -> None:
    width, hidden = architecture.width, len(arrays["0.up.bias"])
    shapes = {
        "qkv": (width, 3 * width),
        "mix": (width, width),
        "up": (width, hidden),
        "down": (hidden, width),
    }
    expected = {f"{layer}.{name}": shapes[name] for layer in range(architecture.layers) for name in PRODUCTS}
    for name, shape in (expected | {"patch": (3 * architecture.patch_size**2, width)}).items():
        if (arrays[f"{name}.matrix"].shape, arrays[f"{name}.bias"].shape) != (shape, shape[1:]):
            raise ValueError(name)
    if width % architecture.heads or any(
        each.shape != (width,) for name, each in arrays.items() if "norm" in name
    ):
        raise ValueError(width)


def _layer(tensors: Arrays, layer: int) -> Arrays:
    def tensor(name: str) -> NDArray[Any]:
        return tensors[f"encoder.layer.{layer}.{name}"]

    def attention(part: str) -> NDArray[Any]:
        return np.concatenate(
            [tensor(f"attention.attention.{each}.{part}") for each in ("query", "key", "value")]
        )

    first, second = tensor("layer_scale1.lambda1"), tensor("layer_scale2.lambda1")
    return {
        "qkv.norm.gain": tensor("norm1.weight"),
        "qkv.norm.bias": tensor("norm1.bias"),
        "qkv.matrix": attention("weight").T,
        "qkv.bias": attention("bias"),
        "mix.matrix": tensor("attention.output.dense.weight").T * first,
        "mix.bias": tensor("attention.output.dense.bias") * first,
        "up.norm.gain": tensor("norm2.weight"),
        "up.norm.bias": tensor("norm2.bias"),
        "up.matrix": tensor("mlp.fc1.weight").T,
        "up.bias": tensor("mlp.fc1.bias"),
        "down.matrix": tensor("mlp.fc2.weight").T * second,
        "down.bias": tensor("mlp.fc2.bias") * second,
    }
