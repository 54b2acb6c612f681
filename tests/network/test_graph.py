"""The graph against transformers, and 8 bits against float32."""

import platform
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest

from nbnn_cli.core.errors import NbnnError, UnusableNetwork
from nbnn_cli.network import quantisation
from nbnn_cli.network.graph import layers_model
from nbnn_cli.network.loading import held_network, load_network
from nbnn_cli.network.probe import agreement
from tests.network.checkpoints import pixels, tiny_tensors, write_checkpoint


def their_tokens(transformers, model, photo):
    """After the last layer, and after the middle one."""
    import torch

    network = transformers.AutoModel.from_pretrained(model)
    values = (photo / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.inference_mode():
        output = network(torch.tensor(values).permute(2, 0, 1)[None].float(), output_hidden_states=True)
        middle = network.layernorm(output.hidden_states[network.config.num_hidden_layers // 2])
    return output.last_hidden_state[0].numpy(), middle[0].numpy()


@pytest.mark.parametrize("registers", [False, True])
@pytest.mark.parametrize("grid", [(1, 1), (5, 3), (7, 7), (2, 12)])
def test_float32_gives_the_tokens_of_transformers(transformers, tmp_path, registers, grid):
    model = write_checkpoint(tmp_path, tiny_tensors(registers=registers))
    ours = load_network(model, precision="float32").runner.tokens(pixels(*grid), [1 / 2])
    np.testing.assert_allclose(ours, their_tokens(transformers, model, pixels(*grid)), atol=2e-4)


# The second has outlier tokens, which one step for a whole photo would ruin.
@pytest.mark.parametrize("model", ["facebook/dinov2-small", "facebook/dinov2-with-registers-small"])
def test_a_published_network_agrees_with_transformers(transformers, model):
    photo = pixels(15, 10)
    expected = their_tokens(transformers, model, photo)
    for precision, least in (("float32", 0.99999), ("int8", 0.994)):
        found = load_network(model, precision=precision).runner.tokens(photo, [1 / 2])
        assert min(map(agreement, found, expected)) > least


@pytest.mark.parametrize("precision", ["int8", "float32"])
def test_onnx_s_own_parser_reads_the_graph_back_whole(tiny, precision):
    graph, matrices = layers_model(load_network(tiny, precision=precision).weights, [1, 2])
    model = onnx.load_from_string(graph)
    model.DiscardUnknownFields()
    assert model.SerializeToString() == graph
    for tensor in model.graph.initializer:
        if tensor.name in matrices:
            tensor.CopyFrom(onnx.numpy_helper.from_array(matrices[tensor.name], tensor.name))
    assert model.opset_import[0].version <= 21  # ONNX Runtime 1.23 lacks QuantizeLinear of later ones.
    for node in model.graph.node:
        if node.op_type == "SimplifiedLayerNormalization":  # Only ONNX Runtime knows it.
            node.op_type = "LayerNormalization"
    onnx.checker.check_model(model)


def test_no_two_neighbouring_weights_can_saturate_16_bits(tiny):
    matrices = [each for each in load_network(tiny).weights.arrays.values() if each.dtype == np.int8]
    assert len(matrices) == 6
    for matrix in matrices:
        for side in (np.maximum(matrix, 0), np.minimum(matrix, 0)):
            assert 255 * np.abs(side[0::2].astype(int) + side[1::2]).max() <= 32767


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="qemu-x86_64 is not installed"
)
@pytest.mark.parametrize("path", ["", "onnxruntime"], ids=["the fastest path", "the portable path"])
def test_8_bits_give_the_same_tokens_without_vnni(tiny, tmp_path, monkeypatch, path):
    monkeypatch.setenv("NBNN_NETWORK_KERNEL", path)
    np.save(tmp_path / "pixels.npy", pixels(5, 3))
    program = (
        "import numpy; from nbnn_cli.network.loading import load_network; "
        "runner = load_network('tiny', precision='int8').runner; "
        "numpy.save('tokens.npy', runner.tokens(numpy.load('pixels.npy'))[0])"
    )
    emulated = ["qemu-x86_64", "-cpu", "Haswell", sys.executable, "-c", program]
    subprocess.run(emulated, cwd=tmp_path, check=True, capture_output=True)
    [here] = load_network(tiny).runner.tokens(pixels(5, 3))
    assert agreement(np.load(tmp_path / "tokens.npy"), here) > 0.9999


@pytest.fixture
def coarse(monkeypatch):
    """Weights of two bits."""
    as_bytes = quantisation._as_bytes
    monkeypatch.setattr(
        quantisation, "_as_bytes", lambda matrix: (as_bytes(matrix)[0] & -64, as_bytes(matrix)[1])
    )


def test_a_bad_quantisation_is_refused_if_it_was_asked_for(tiny, coarse):
    with pytest.raises(UnusableNetwork, match=r"a cosine of only 0\.\d+ .* --deep-precision float32"):
        load_network(tiny, precision="int8")


def test_a_bad_quantisation_gives_way_to_float32_with_a_warning(tiny, coarse, caplog):
    assert load_network(tiny).precision == "float32"
    assert "runs in float32, which is slower: in 8 bits" in caplog.text


def test_held_weights_are_checked_again_where_they_run(tiny):
    network = load_network(tiny)
    arrays = network.weights.arrays
    assert held_network(network.weights, network.origin).precision == "int8"
    damaged = replace(network.weights, arrays=arrays | {"1.down.matrix": arrays["1.down.matrix"][::-1]})
    with pytest.raises(UnusableNetwork, match="a cosine of only"):
        held_network(damaged, network.origin)
    misshapen = replace(network.weights, arrays=arrays | {"1.down.matrix": arrays["1.down.matrix"][:5]})
    with pytest.raises(UnusableNetwork, match=r"its stored weights do not run .* Give --deep-model"):
        held_network(misshapen, network.origin)


def test_another_architecture_runs_on_torch(transformers, tmp_path):
    config = transformers.Dinov2Config(
        hidden_size=24, num_hidden_layers=2, num_attention_heads=2, image_size=98, use_swiglu_ffn=True
    )
    transformers.Dinov2Model(config).save_pretrained(tmp_path)
    network, photo = load_network(str(tmp_path)), pixels(5, 3)
    assert (network.precision, network.weights) == ("float32", None)
    expected = their_tokens(transformers, tmp_path, photo)
    np.testing.assert_allclose(network.runner.tokens(photo, [1 / 2]), expected, atol=1e-4)


def test_a_device_runs_float32_on_torch_and_leaves_its_threads_alone(transformers, tiny, monkeypatch):
    import torch

    on_graph, threads = load_network(tiny, precision="float32"), torch.get_num_threads()
    monkeypatch.setenv("NBNN_DEVICE", "cpu")
    torch.set_num_threads(3)
    try:
        on_torch = load_network(tiny)
        tokens = on_torch.runner.tokens(pixels(5, 3))
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(threads)
    assert type(on_torch.runner).__name__ == "TorchRunner"
    assert (on_torch.precision, on_torch.origin) == ("float32", on_graph.origin)
    np.testing.assert_allclose(tokens, on_graph.runner.tokens(pixels(5, 3)), atol=2e-4)

    monkeypatch.setenv("NBNN_DEVICE", "abacus")
    with pytest.raises(NbnnError, match="cannot run on 'abacus'"):
        load_network(tiny)


def test_only_float32_takes_a_gpu_unasked(transformers, tiny, monkeypatch):
    """PyTorch's CPU stands in for the GPU."""
    import torch

    monkeypatch.setattr("nbnn_cli.network.devices.version", lambda name: "2.7.0")
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cpu"))
    runners = [type(load_network(tiny, precision=each).runner).__name__ for each in (None, "int8", "float32")]
    assert [name == "TorchRunner" for name in runners] == [False, False, True]
