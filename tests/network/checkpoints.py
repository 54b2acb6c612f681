"""Small random checkpoints in the publisher's layout, made without PyTorch."""

import json

import numpy as np
import safetensors.numpy
import skimage.data
from PIL import Image

WIDTH = 64


def pixels(columns, rows):
    """A photo of that many patches."""
    return np.asarray(Image.fromarray(skimage.data.chelsea()).resize((14 * columns, 14 * rows)))


def tiny_tensors(seed=0, registers=False):
    random = np.random.default_rng(seed)
    shapes = {
        "embeddings.cls_token": (1, 1, WIDTH),
        "embeddings.mask_token": (1, WIDTH),
        **({"embeddings.register_tokens": (1, 4, WIDTH)} if registers else {}),
        "embeddings.position_embeddings": (1, 1 + 7 * 7, WIDTH),
    }
    weights = {"embeddings.patch_embeddings.projection": (WIDTH, 3, 14, 14), "layernorm": (WIDTH,)}
    for layer in ("encoder.layer.0", "encoder.layer.1"):
        for name in ("attention.query", "attention.key", "attention.value", "output.dense"):
            weights[f"{layer}.attention.{name}"] = WIDTH, WIDTH
        weights |= {f"{layer}.mlp.fc1": (4 * WIDTH, WIDTH), f"{layer}.mlp.fc2": (WIDTH, 4 * WIDTH)}
        weights |= {f"{layer}.norm{number}": (WIDTH,) for number in (1, 2)}
        shapes |= {f"{layer}.layer_scale{number}.lambda1": (WIDTH,) for number in (1, 2)}
    for name, shape in weights.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}

    def tensor(name, shape):
        inputs = np.prod(shape[1:]) if name.endswith("weight") else 1
        return (random.standard_normal(shape) / np.sqrt(inputs)).astype(np.float32)

    return {name: tensor(name, shape) for name, shape in shapes.items()}


def write_checkpoint(folder, tensors=None, **changes):
    tensors = tensors or tiny_tensors()
    config = {
        "model_type": "dinov2_with_registers" if "embeddings.register_tokens" in tensors else "dinov2",
        "hidden_size": WIDTH,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "patch_size": 14,
        "image_size": 98,
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config | changes))
    safetensors.numpy.save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    return str(folder)
