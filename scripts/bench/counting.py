"""Counting cars in tiles: a 1080p photo against one pass, and time and memory as the photo grows."""

import csv
import shutil

import numpy as np
from PIL import Image

from scripts.bench.commands import open_shell
from scripts.bench.results import Section, Target
from scripts.bench.workbench import Workbench

_CROP = 384
"""In pixels. The large photos are mosaics of squares around cars, so that they hold thousands."""


def measure(bench: Workbench) -> Section:
    with open_shell(bench) as shell:
        shutil.copytree(bench.data / "cars/tune/test", shell.folder / "cars")
        photos = sorted((shell.folder / "cars").glob("*.jpg"))
        Image.new("RGB", (16, 16)).save(shell.folder / "dot.jpg")
        shell.nbnn("train cars --annotations cars -o tiles.h5")
        shell.nbnn("train cars --annotations cars --deep-patches 900 -o pass.h5")

        def per_photo(model: str) -> float:
            """Less the command's start, which a run on one photo shares."""
            one, every = (
                shell.nbnn(f"predict {model} {each}") for each in (f"cars/{photos[0].name}", "cars")
            )
            return (every.cpu_seconds - one.cpu_seconds) / (len(photos) - 1)

        tiled, single = per_photo("tiles.h5"), per_photo("pass.h5")
        start, rows, crops = shell.nbnn("predict tiles.h5 dot.jpg").cpu_seconds, [], _crops(photos)
        for across, down in [(2, 2), (4, 4)] if bench.tiny else [(10, 8), (20, 17)]:
            squares = np.resize(crops, (down, across, *crops.shape[1:])).swapaxes(1, 2)
            Image.fromarray(squares.reshape(down * _CROP, -1, 3)).save(shell.folder / "large.jpg", quality=90)
            cost, megapixels = (
                shell.nbnn("predict tiles.h5 large.jpg --counts counts.csv"),
                across * down * _CROP**2 / 1e6,
            )
            [counted] = csv.DictReader((shell.folder / "counts.csv").read_text().splitlines())
            rows.append(
                {
                    "Megapixels": megapixels,
                    "Objects": int(counted["count_vehicle"]),
                    "CPU seconds per megapixel": (cost.cpu_seconds - start) / megapixels,
                    "MB": cost.megabytes,
                }
            )
    small, large = (row["CPU seconds per megapixel"] for row in rows)
    targets = [
        Target("A 1080p photo in tiles, against one pass", tiled / single, 10, at_most=True),
        Target("Time per pixel of the large photo, against the smaller", large / small, 1.25, at_most=True),
        Target("Memory", rows[-1]["MB"], 1536, " MB", at_most=True),
    ]
    note = (
        f"A 1080p photo of cars takes {tiled:.1f} s of CPU time in tiles, and {single:.2f} s in one pass "
        "of 900 patches. The table is of `predict --counts` on mosaics of those cars."
    )
    return Section(note, rows, targets)


def _crops(photos: list) -> np.ndarray:
    """The squares that hold the most cars."""
    crops = []
    for photo in photos:
        image = Image.open(photo)
        centres = np.loadtxt(photo.with_suffix(".txt"))[:, 1:3] * image.size
        x, y = max(centres, key=lambda each: (abs(centres - each) < _CROP / 2).all(axis=1).sum()) - _CROP / 2
        crops.append(np.asarray(image.crop((int(x), int(y), int(x) + _CROP, int(y) + _CROP))))
    return np.array(crops)
