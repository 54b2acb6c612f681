"""A network is known by its content, and a bad checkpoint is explained."""

import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

from nbnn_cli.core.errors import NbnnError, UnusableNetwork
from nbnn_cli.network.checkpoint import digest_of_tensors, read_checkpoint
from nbnn_cli.network.loading import load_network
from tests.network.checkpoints import tiny_tensors, write_checkpoint


def digest(folder, tensors):
    return read_checkpoint(write_checkpoint(folder, tensors)).digest


def test_the_digest_is_of_the_tensors_and_not_of_their_files(tiny, tmp_path):
    tensors, expected = tiny_tensors(), read_checkpoint(tiny).digest
    classifier = {f"dinov2.{name}": each for name, each in tensors.items()} | {"head": np.ones(3, np.float32)}
    assert digest(tmp_path / "classifier", classifier) == expected

    Path(tiny, "model.safetensors").unlink()
    for number in (0, 1):
        shard = dict(list(tensors.items())[number::2])
        safetensors.numpy.save_file(shard, f"{tiny}/model-0000{number + 1}-of-00002.safetensors")
    assert read_checkpoint(tiny).digest == expected

    tensors["encoder.layer.1.mlp.fc2.bias"][5] += 1e-3
    assert digest(tmp_path / "changed", tensors) != expected


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_half_precision_is_read_as_its_values(tmp_path, dtype):
    half = {name: each.astype(dtype) for name, each in tiny_tensors().items()}
    widened = {name: each.astype(np.float32) for name, each in half.items()}
    assert digest(tmp_path / "half", half) == digest(tmp_path / "widened", widened)


@pytest.mark.parametrize("registers", [False, True])
def test_the_digest_of_format_version_1_is_recognised(tmp_path, transformers, registers):
    checkpoint = read_checkpoint(write_checkpoint(tmp_path, tiny_tensors(registers=registers)))
    network = transformers.AutoModel.from_pretrained(tmp_path)
    recorded = digest_of_tensors(each.detach().numpy() for each in network.parameters())
    assert recorded in [checkpoint.digest, *checkpoint.other_digests()]


def test_a_pickled_checkpoint_is_the_same_network(tiny, transformers):
    import torch

    expected = read_checkpoint(tiny).digest
    Path(tiny, "model.safetensors").unlink()
    torch.save(
        {name: torch.tensor(each) for name, each in tiny_tensors().items()}, f"{tiny}/pytorch_model.bin"
    )
    assert read_checkpoint(tiny).digest == expected


def changed(name, value):
    tensors = tiny_tensors() | {name: value}
    return lambda folder: write_checkpoint(
        folder, {key: each for key, each in tensors.items() if each is not None}
    )


def written(name, change):
    return lambda folder: (folder / name).write_bytes(change((folder / name).read_bytes()))


FAULTS = {
    "config.json cannot be read": lambda folder: (folder / "config.json").unlink(),
    "model.safetensors cannot be read": lambda folder: (folder / "model.safetensors").unlink(),
    "config.json is damaged": written("config.json", lambda text: text[:20]),
    "describes no model": written("config.json", lambda text: b"[]"),
    "is cut short": written("model.safetensors", lambda content: content[:-1]),
    "short or damaged": written("model.safetensors", lambda content: b"version https://git-lfs"),
    "is a vit model": lambda folder: write_checkpoint(folder, model_type="vit"),
    "lacks embeddings": lambda folder: write_checkpoint(folder, {"conv.weight": np.ones(3, np.float32)}),
    "lacks encoder.layer.2": lambda folder: write_checkpoint(folder, num_hidden_layers=3),
    "lacks layernorm.bias": changed("layernorm.bias", None),
    "do not fit": lambda folder: write_checkpoint(folder, hidden_size=32),
    "not fit its": lambda folder: write_checkpoint(folder, num_attention_heads=5),
    "fit its config": changed("encoder.layer.1.mlp.fc1.bias", np.ones(3, np.float32)),
    "tensors do not": lambda folder: write_checkpoint(folder, num_hidden_layers=1),
    "are not numbers": changed("layernorm.bias", np.full(64, np.nan, np.float32)),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_bad_checkpoint_is_explained(tiny, cause):
    FAULTS[cause](Path(tiny))
    with pytest.raises(UnusableNetwork, match=rf"^Cannot load the model '.*tiny': .*{cause}.*\. (Copy|Give)"):
        load_network(tiny)


def test_without_torch_another_architecture_asks_for_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "nbnn_cli.network.torch_runner", raising=False)
    with pytest.raises(NbnnError, match=r'pip install "\.\[deep\]"'):
        load_network(write_checkpoint(tmp_path, use_swiglu_ffn=True))
