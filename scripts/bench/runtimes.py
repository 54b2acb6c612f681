"""DINOv2-small on one thread: our kernel beside ONNX Runtime, OpenVINO and the CPU's peak."""

import ctypes
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from nbnn_cli.core.network_weights import Architecture
from nbnn_cli.core.settings import ExtractSettings
from nbnn_cli.inputs.pictures import read_picture
from nbnn_cli.network import native
from nbnn_cli.network.hub import locate
from nbnn_cli.network.loading import load_network
from nbnn_cli.network.pixels import standardised
from nbnn_cli.network.probe import agreement
from nbnn_cli.network.runner import OnnxRunner
from scripts.bench.results import Row, Section, Target
from scripts.bench.workbench import Workbench

Program = Callable[[NDArray[np.uint8]], list[NDArray[np.float32]]]
"""From a photo's pixels to a list that holds its last layer's tokens."""

_MODEL = ExtractSettings.deep_model
_SIDES = 14, 20, 30
"""In patches: the default of `train`, a tile of counting, and one pass of locating."""
_LEAST_SPEEDUPS = {14: 1.35, 30: 1.6}
_PHOTOS = 10
_PEAK_STEPS = 2_000_000
_PORTABLE = "nbnn on ONNX Runtime, the portable path"


def measure(bench: Workbench) -> Section:
    bench = replace(bench, threads=1)
    weights, exact = load_network(_MODEL).weights, load_network(_MODEL, precision="float32").runner
    assert weights
    paths = native.KERNEL.available_paths()[:-1]
    if not paths:
        raise SystemExit("The network's kernel has no path for this CPU, so there is nothing to compare.")
    programs: dict[str, Program] = {
        **{f"nbnn, path `{path}`": native.NativeRunner(weights, path).tokens for path in paths},
        _PORTABLE: OnnxRunner(weights).tokens,
    }
    rival, on_openvino = _openvino()
    peak_rate = _peak_rate(paths[0], bench.out)
    pictures = [read_picture(path, 1000).pixels for path in bench.mixed_photos()[: bench.size(_PHOTOS)]]

    seconds: dict[str, dict[int, float]] = {name: {} for name in (*programs, rival)}
    cosines: dict[str, list[float]] = {name: [] for name in seconds}
    rates = []
    for side in _SIDES:
        pixels = side * weights.architecture.patch_size
        programs[rival] = on_openvino(pixels)
        for picture in pictures:  # In turns, so that a slow spell of the machine hits all alike.
            photo = np.asarray(Image.fromarray(picture).resize((pixels, pixels)))
            [expected] = exact.tokens(photo)
            rates.append([peak_rate(shorts) for shorts in (False, True)])
            for name, program in programs.items():
                least, [tokens] = bench.timed(partial(program, photo), repeats=2)
                seconds[name][side] = min(least, seconds[name].get(side, least))
                cosines[name].append(agreement(tokens, expected))

    byte_rate, short_rate = np.max(rates, axis=0)
    peak = {side: _least_seconds(weights.architecture, side**2 + 1, byte_rate, short_rate) for side in _SIDES}
    ours = next(iter(seconds))
    rows: list[Row] = [
        {"Program": name, **_milliseconds(times), "Cosine with float32": f"{np.mean(cosines[name]):.4f}"}
        for name, times in seconds.items()
    ]
    rows.append({"Program": "At the CPU's peak", **_milliseconds(peak)})
    targets = [
        Target(f"{side**2} patches, against {other}", seconds[other][side] / seconds[ours][side], goal)
        for side, speedup in _LEAST_SPEEDUPS.items()
        for other, goal in ((_PORTABLE, speedup), (rival, 1))
    ]
    targets.append(Target("1 − cosine with float32", 1 - np.mean(cosines[ours]), 0.005, "", at_most=True))
    shares = ", ".join(f"{peak[side] / seconds[ours][side]:.0%} at {side**2} patches" for side in _SIDES)
    libraries = " and ".join(f"{name} {version(name)}" for name in ("onnxruntime", "openvino"))
    note = (
        f"The least time over {len(pictures)} photos of Caltech-101, with {libraries}. On registers alone, "
        f"this CPU does {byte_rate / 1e9:.0f} billion multiply-adds a second on bytes, and "
        f"{short_rate / 1e9:.0f} billion on 16 bits. "
        f"**Of that peak, nbnn reaches {shares}.**"
    )
    return Section(note, rows, targets)


def _milliseconds(seconds: dict[int, float]) -> Row:
    return {f"{side**2} patches, ms": 1000 * each for side, each in seconds.items()}


def _least_seconds(architecture: Architecture, tokens: int, byte_rate: float, short_rate: float) -> float:
    """Of the layers' matrices in bytes and attention's two products in 16 bits, with nothing else counted."""
    matrices, attention = 12 * tokens * architecture.width**2, 2 * tokens**2 * architecture.width
    return architecture.layers * (matrices / byte_rate + attention / short_rate)


def _peak_rate(path: str, folder: Path) -> Callable[[bool], float]:
    """A function that measures a path's multiply-adds per second, on shorts or on bytes."""
    source, built = Path(native.__file__).parent / "kernel" / f"{path}.c", folder.resolve() / "peak.so"
    flags = "-O3", "-shared", "-fPIC", f'-DPATH_FILE="{source}"'
    subprocess.run(["cc", *flags, Path(__file__).with_name("peak.c"), "-o", built], check=True)
    multiply_adds = ctypes.CDLL(str(built)).multiply_adds
    multiply_adds.restype = ctypes.c_double
    built.unlink()

    def rate(shorts: bool) -> float:
        start = time.thread_time()
        return multiply_adds(_PEAK_STEPS, shorts) / (time.thread_time() - start)

    return rate


def _openvino() -> tuple[str, Callable[[int], Program]]:
    """Its name, and a function that compiles the network for square photos of one side in pixels.

    OpenVINO gets its best case: a fixed shape, for which the position embeddings are resized beforehand, and
    its own choice of precision, which is bfloat16 wherever the CPU has it.
    """
    sys.modules["openvino_telemetry"] = None  # Even if that package is installed, nothing is sent.
    import openvino
    import torch
    import transformers

    network = transformers.AutoModel.from_pretrained(locate(_MODEL).folder).eval()
    core, embeddings = openvino.Core(), network.embeddings
    resize = embeddings.interpolate_pos_encoding

    def compiled(side: int) -> Program:
        example = torch.zeros(1, 3, side, side)
        tokens = torch.zeros(1, (side // network.config.patch_size) ** 2 + 1, network.config.hidden_size)
        positions = resize(tokens, side, side).detach()
        embeddings.interpolate_pos_encoding = lambda *_: positions
        model = openvino.convert_model(network, example_input=example, input=list(example.shape))
        run: Any = core.compile_model(model, "CPU", {"INFERENCE_NUM_THREADS": 1})
        return lambda pixels: [run(standardised(pixels).transpose(2, 0, 1)[None])[0][0]]

    precision = core.get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name()
    return f"OpenVINO, {precision.replace('f', 'float')}", compiled
