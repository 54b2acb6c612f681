"""The C kernel's paths against each other, and against the portable path on ONNX Runtime."""

import importlib.machinery
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from nbnn_cli.core.errors import NbnnError, UnusableNetwork
from nbnn_cli.network import native
from nbnn_cli.network.loading import held_network, load_network
from nbnn_cli.network.native import KERNEL, NativeRunner
from nbnn_cli.network.probe import agreement
from nbnn_cli.network.runner import DEPTHS, OnnxRunner
from tests.network.checkpoints import pixels, tiny_tensors, write_checkpoint

SOURCES = sorted((Path(native.__file__).parent / "kernel").glob("*.c"))

# With the class token: a part of a vector, whole strips, each size of last strip, and 1 to 4 blocks of keys.
GRIDS = [(1, 1), (5, 3), (47, 1), (8, 6), (10, 7), (127, 1), (16, 8), (20, 20)]


@pytest.fixture(params=KERNEL.paths)
def path(request):
    if request.param not in KERNEL.available_paths():
        pytest.skip(f"this CPU cannot run {request.param}")
    return request.param


@pytest.fixture
def fastest():
    if len(paths := KERNEL.available_paths()) == 1:
        pytest.skip("the network kernel has no path for this CPU")
    return paths[0]


@pytest.fixture(scope="module", params=["plain", "registers"])
def networks(request, tmp_path_factory):
    """A tiny network's 8-bit weights, and its float32 runner."""
    model = write_checkpoint(tmp_path_factory.mktemp("tiny"), tiny_tensors(0, request.param == "registers"))
    return load_network(model, precision="int8").weights, load_network(model, precision="float32").runner


def error(tokens, expected):
    """The relative error of the worst token."""
    return (np.linalg.norm(tokens - expected, axis=1) / np.linalg.norm(expected, axis=1)).max()


def test_each_path_is_as_near_to_float32_as_the_portable_one(networks, path):
    weights, exact = networks
    runners = NativeRunner(weights, path), OnnxRunner(weights), exact
    for grid in GRIDS:
        layers = zip(*(each.tokens(pixels(*grid), DEPTHS) for each in runners), strict=True)
        for ours, portable, expected in layers:
            assert error(ours, expected) < 1.5 * error(portable, expected) + 1e-3
            assert agreement(ours, portable) > 0.9995


def test_every_path_gives_the_same_bits(networks, path):
    ours, plainest = (NativeRunner(networks[0], each) for each in (path, "avx2"))
    for grid in GRIDS:
        np.testing.assert_array_equal(*(each.tokens(pixels(*grid), DEPTHS) for each in (ours, plainest)))


def test_threads_and_other_photos_change_no_bit(networks, fastest):
    runner, photos = NativeRunner(networks[0], fastest), [pixels(*grid) for grid in GRIDS]
    alone = [NativeRunner(networks[0], fastest).tokens(photo)[0] for photo in photos]
    with ThreadPoolExecutor(4) as pool:
        for [tokens], expected in zip(pool.map(runner.tokens, photos * 3), alone * 3, strict=True):
            np.testing.assert_array_equal(tokens, expected)


@pytest.mark.parametrize(
    "factors",
    [
        {"query.weight": 6},
        {"query.weight": 0, "query.bias": 0, "value.weight": 0},
        {"key.weight": 0, "key.bias": 0},
    ],
    ids=["sharp attention", "the largest sums", "keys of norm 0"],
)
def test_attention_at_its_extremes_agrees_with_the_portable_path(tmp_path, fastest, factors):
    tensors = tiny_tensors()
    for part, factor in factors.items():
        tensors[f"encoder.layer.0.attention.attention.{part}"] *= factor
    weights, photo = (
        load_network(write_checkpoint(tmp_path, tensors), precision="int8").weights,
        pixels(51, 5),
    )
    [ours], [portable] = NativeRunner(weights, fastest).tokens(photo), OnnxRunner(weights).tokens(photo)
    assert agreement(ours, portable) > 0.9995


def test_the_default_network_is_as_near_to_float32_on_the_kernel_as_on_the_portable_path(fastest):
    model, photo = "facebook/dinov2-small", pixels(16, 12)
    network = load_network(model)
    assert isinstance(network.runner, NativeRunner)
    runners = network.runner, OnnxRunner(network.weights), load_network(model, precision="float32").runner
    for ours, portable, exact in zip(*(each.tokens(photo, DEPTHS) for each in runners), strict=True):
        assert agreement(ours, exact) > max(0.995, agreement(portable, exact) - 5e-4)


def test_heads_too_narrow_for_the_kernel_run_on_the_portable_path(tmp_path):
    network = load_network(write_checkpoint(tmp_path, num_attention_heads=16))
    assert (network.precision, type(network.runner)) == ("int8", OnnxRunner)


def test_the_environment_picks_a_path(tiny, monkeypatch):
    monkeypatch.setenv("NBNN_NETWORK_KERNEL", "onnxruntime")
    assert isinstance(load_network(tiny).runner, OnnxRunner)
    monkeypatch.setenv("NBNN_NETWORK_KERNEL", "altivec")
    with pytest.raises(NbnnError, match=r"NBNN_NETWORK_KERNEL=altivec cannot run here.*onnxruntime"):
        load_network(tiny)


@pytest.mark.parametrize("fault", ["missing", "damaged", "stale"])
def test_without_a_sound_library_the_portable_path_runs(tiny, tmp_path, monkeypatch, caplog, fastest, fault):
    kernel = replace(KERNEL, interface=0 if fault == "stale" else KERNEL.interface)
    if fault != "stale":
        (tmp_path / "_kernel.so").write_text("not a library")
        damaged = importlib.machinery.ModuleSpec("_kernel", None, origin=str(tmp_path / "_kernel.so"))
        monkeypatch.setattr(
            "nbnn_cli.runtime.kernels.find_spec", lambda _: damaged if fault == "damaged" else None
        )
    monkeypatch.setattr("nbnn_cli.network.loading.KERNEL", kernel)
    network = load_network(tiny)
    assert (network.precision, type(network.runner)) == ("int8", OnnxRunner)
    assert ("Install nbnn again" in caplog.text) == (fault != "missing")


def test_any_array_of_the_wrong_shape_is_refused_before_the_kernel_reads_it(tiny, fastest):
    network = load_network(tiny)
    for name, array in network.weights.arrays.items():
        damaged = replace(network.weights, arrays=network.weights.arrays | {name: array[..., :-8]})
        with pytest.raises(UnusableNetwork, match="its stored weights do not run"):
            held_network(damaged, network.origin)


def build(compiler, library, *flags):
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    options = "-std=gnu11", "-ffp-contract=off", "-Wall", "-Werror", "-shared", "-fPIC", "-Wl,--no-undefined"
    subprocess.run([compiler, *options, *flags, *SOURCES, "-o", library], check=True)


def test_the_library_builds_for_arm_where_it_has_no_path(tmp_path):
    build("aarch64-linux-gnu-gcc", tmp_path / "kernel.so")
    assert b"nbnn_supports" in (tmp_path / "kernel.so").read_bytes()


SANITISED = """
import ctypes, pickle, sys
from nbnn_cli.network.native import KERNEL, NativeRunner
KERNEL.library = ctypes.CDLL(sys.argv[1])
weights, photos = pickle.load(sys.stdin.buffer)
runners = [NativeRunner(weights, path) for path in KERNEL.available_paths()[:-1]]
pickle.dump([[runner.tokens(photo)[0] for photo in photos] for runner in runners], sys.stdout.buffer)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it preloads GCC's AddressSanitizer")
def test_no_path_reads_out_of_bounds_or_depends_on_fresh_memory(tiny, tmp_path, fastest):
    build("gcc", tmp_path / "kernel.so", "-fsanitize=address")
    sanitiser = {
        "LD_PRELOAD": subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip(),
        # Bytes of 255 make every float that is not initialised a NaN.
        "ASAN_OPTIONS": "detect_leaks=0:malloc_fill_byte=255:max_malloc_fill_size=100000000",
    }
    weights, photos = load_network(tiny).weights, [pixels(*grid) for grid in GRIDS[:-1]]
    command = [sys.executable, "-c", SANITISED, tmp_path / "kernel.so"]
    output = subprocess.check_output(
        command, input=pickle.dumps((weights, photos)), env=os.environ | sanitiser
    )
    runner, paths = NativeRunner(weights, fastest), pickle.loads(output)
    assert len(paths) == len(KERNEL.available_paths()) - 1
    for found in paths:
        for tokens, photo in zip(found, photos, strict=True):
            np.testing.assert_array_equal(tokens, runner.tokens(photo)[0])
