"""Dense SIFT against OpenCV's and VLFeat's, and what the colour SIFTs add. All on one thread."""

import ctypes
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from nbnn_cli.core.photos import Picture
from nbnn_cli.core.settings import ExtractSettings
from nbnn_cli.features.canvas import shrunk
from nbnn_cli.features.colour_planes import SIFT_PLANES
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.inputs.pictures import picture_from_array, read_picture
from nbnn_cli.runtime.threads import single_threaded_blas
from scripts.bench import vlfeat
from scripts.bench.plain_script import grid_keypoints
from scripts.bench.results import Row, Section, Target
from scripts.bench.workbench import Workbench

_SETTINGS = ExtractSettings()
_ROUNDS = 3


def measure(bench: Workbench) -> Section:
    side = _SETTINGS.max_side
    files = bench.mixed_photos()[: bench.size(50)]
    pictures = [picture_from_array(shrunk(read_picture(file, side).pixels, side)) for file in files]
    grids = {picture.digest: grid_keypoints(picture.width, picture.height) for picture in pictures}
    # Each returns how many patches it described.
    contestants: dict[str, Callable[[Picture], int]] = {
        "nbnn": partial(_ours, Extractor(_SETTINGS)),
        "nbnn, all five SIFTs": partial(_ours, Extractor(ExtractSettings(tuple(SIFT_PLANES)))),
        "OpenCV": lambda picture: _opencv(picture, grids[picture.digest]),
    }
    if library := vlfeat.load():
        contestants["VLFeat"] = partial(_vlfeat, library)

    def describe_all(name: str) -> int:
        return sum(map(contestants[name], pictures))

    one_thread = replace(bench, threads=1)
    with single_threaded_blas():  # Interleaved, so that a busy machine slows all of them equally.
        rounds = [
            {name: one_thread.timed(partial(describe_all, name), 1) for name in contestants}
            for _ in range(_ROUNDS)
        ]
    seconds = {name: min(each[name][0] for each in rounds) / len(pictures) for name in contestants}
    rows: list[Row] = [
        {"SIFT": name, "Patches per photo": rounds[0][name][1] // len(pictures), "ms per photo": each * 1e3}
        for name, each in seconds.items()
    ]
    targets = [
        Target(f"Dense SIFT against {peer}", seconds[peer] / seconds["nbnn"], goal)
        for peer, goal in (("OpenCV", 2.5), ("VLFeat", 1))
        if peer in seconds
    ]
    targets.append(
        Target(
            "Cost of five SIFTs against grey",
            seconds["nbnn, all five SIFTs"] / seconds["nbnn"],
            15,
            at_most=True,
        )
    )
    missing = "" if library else " VLFeat is not installed."
    return Section(f"{len(pictures)} photos, on one thread.{missing}", rows, targets)


def _ours(extractor: Extractor, picture: Picture) -> int:
    return len(extractor.describe([picture])[0]["sift"])


def _opencv(picture: Picture, grid: list[cv2.KeyPoint]) -> int:
    return len(cv2.SIFT.create().compute(cv2.cvtColor(picture.pixels, cv2.COLOR_RGB2GRAY), grid)[1])


def _vlfeat(library: ctypes.CDLL, picture: Picture) -> int:
    """As vl_phow does it: a blur to suit each cell size, then one pass."""
    grey = cv2.cvtColor(picture.pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    return sum(
        len(
            vlfeat.dense_sift(
                library, np.asarray(cv2.GaussianBlur(grey, (0, 0), cell / 6)), _SETTINGS.step, cell
            )
        )
        for cell in _SETTINGS.cell_sizes
    )
