"""The network's tokens and time per photo, in float32 and in 8 bits, against transformers'."""

from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from nbnn_cli.core.settings import DEEP_PATCHES
from nbnn_cli.features.tiles import grid_of
from nbnn_cli.inputs.pictures import read_picture
from nbnn_cli.network.checkpoint import read_checkpoint
from nbnn_cli.network.hub import PINNED
from nbnn_cli.network.loading import Runner, load_network
from nbnn_cli.network.probe import agreement
from nbnn_cli.network.torch_runner import TorchRunner
from scripts.bench.results import Row, Section, Target
from scripts.bench.workbench import Workbench
from scripts.parts import photos_by_class

_PATCH = 14


def measure(bench: Workbench) -> Section:
    photos = _photos(bench)
    rows: list[Row] = []
    means: dict[str, list[float]] = {"float32": [], "int8": []}
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    for model in list(PINNED)[: 1 if bench.tiny else None]:
        milliseconds, expected = _run(bench, TorchRunner(read_checkpoint(model), "cpu"), photos)
        row: Row = {"Model": f"`{model.removeprefix('facebook/')}`", "PyTorch, ms": milliseconds}
        for precision, seen in means.items():
            row[f"{precision}, ms"], found = _run(bench, load_network(model, None, precision).runner, photos)
            cosines = list(map(agreement, found, expected))
            seen.append(float(np.mean(cosines)))
            row[f"{precision}, cosine"] = f"{seen[-1]:.5f}"
        rows.append(row | {"int8, worst photo": f"{min(cosines):.4f}"})
    torch.set_num_threads(threads)
    targets = [
        Target(
            f"1 − cosine with transformers' tokens, {precision}",
            max(0, 1 - min(means[precision])),
            most,
            "",
            True,
        )
        for precision, most in (("float32", 1e-4), ("int8", 0.01))
    ]
    note = f"{len(photos)} photos of Caltech-101 and Graz-02 at {DEEP_PATCHES} patches, on one thread."
    return Section(note, rows, targets)


def _photos(bench: Workbench) -> list[NDArray[np.uint8]]:
    """Caltech's have the flat grounds on which rounding does most harm."""
    caltech, graz = (
        list(photos_by_class(bench.data, name, "report").values()) for name in ("caltech101", "graz02")
    )
    resized = []
    for path, *_ in (graz + caltech)[: bench.size(24)]:
        picture = read_picture(path, 1000)
        columns, rows = grid_of(picture.width, picture.height, DEEP_PATCHES)
        resized.append(np.asarray(Image.fromarray(picture.pixels).resize((columns * _PATCH, rows * _PATCH))))
    return resized


def _run(
    bench: Workbench, runner: Runner, photos: list[NDArray[np.uint8]]
) -> tuple[float, list[NDArray[np.float32]]]:
    """The median milliseconds of a photo, and the tokens of each."""
    runs = [bench.timed(partial(runner.tokens, photo), repeats=1) for photo in photos]
    return 1000 * float(np.median([seconds for seconds, _ in runs])), [tokens for _, [tokens] in runs]
