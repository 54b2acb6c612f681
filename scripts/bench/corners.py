"""The time to find and describe keypoints, with each detector. All on one thread."""

from dataclasses import replace
from functools import partial

import cv2

from nbnn_cli.core.photos import Picture
from nbnn_cli.core.settings import ExtractSettings
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.inputs.pictures import read_picture
from nbnn_cli.runtime.threads import single_threaded_blas
from scripts.bench.results import Row, Section
from scripts.bench.workbench import Workbench

_SIDE = 640


def measure(bench: Workbench) -> Section:
    files = sorted((bench.data / "graz02" / "bike").iterdir())[: bench.size(12)]
    pictures = [read_picture(file, _SIDE) for file in files]
    contestants = {
        f"`--sampling {name}`": partial(
            _ours, Extractor(ExtractSettings(sampling=name, max_side=_SIDE)), pictures
        )
        for name in ("harris-laplace", "keypoints")
    } | {"OpenCV's detector and SIFT": partial(_opencv, pictures)}
    rows: list[Row] = []
    for name, work in contestants.items():
        with single_threaded_blas():
            seconds, points = replace(bench, threads=1).timed(work, 2)
        rows.append(
            {"Points": name, "Per photo": points // len(files), "ms per photo": 1e3 * seconds / len(files)}
        )
    return Section(f"{len(files)} photos of 640 by 480 pixels, on one thread.", rows)


def _ours(extractor: Extractor, pictures: list[Picture]) -> int:
    return sum(len(extractor.describe([picture])[0]["sift"]) for picture in pictures)


def _opencv(pictures: list[Picture]) -> int:
    greys = (cv2.cvtColor(picture.pixels, cv2.COLOR_RGB2GRAY) for picture in pictures)
    return sum(len(cv2.SIFT.create().detectAndCompute(grey, None)[0]) for grey in greys)
