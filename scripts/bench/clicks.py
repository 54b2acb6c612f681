"""`nbnn label --objects`: how soon the finds follow a click, and a sheet its answers, on 200 photos."""

import shutil
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

from scripts.bench.results import Section, Target
from scripts.bench.workbench import Workbench
from tests.labelling.running import Labelling

_CLICKS, _SHEETS = 24, 5
_PATIENCE_SECONDS = 1800


def measure(bench: Workbench) -> Section:
    """The pile is copies of four photos. They are described once, but each is held and scanned on its own."""
    photos, count = sorted((bench.data / "cars/tune/test").glob("*.jpg")), 4 if bench.tiny else 200
    cars = [np.loadtxt(photo.with_suffix(".txt"))[:, 1:3] * (1920, 1080) for photo in photos]
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "pile").mkdir()
        for row in range(count):
            shutil.copy(photos[row % len(photos)], Path(name, "pile", f"{row:03}.jpg"))
        page = Labelling(Path(name), "pile", "--objects", "--object-size", 56, "--jobs", bench.threads)
        try:
            page.call("classes", {"old": None, "new": "car"})
            page.settled(_PATIENCE_SECONDS)

            def click(number: int) -> float:
                """Three to a photo."""
                row, start = number // 3 % count, time.perf_counter()
                mark = {"photo": row, "label": "car", "place": cars[row % len(photos)][number % 11].tolist()}
                page.call("marks", {"title": "the mark", "add": [mark], "remove": []})
                assert page.call(f"photos/{row}")["finds"]
                return time.perf_counter() - start

            def sheet(number: int) -> float:
                """With the learning from the last answer."""
                start, mark = time.perf_counter(), {"photo": 0, "label": "background", "place": [number, 0]}
                page.call("marks", {"title": "the answer", "add": [mark], "remove": []})
                assert page.call("sheet")["questions"]
                return time.perf_counter() - start

            clicks, sheets = list(map(click, range(_CLICKS + 1)))[1:], list(map(sheet, range(_SHEETS)))
            status = Path(f"/proc/{page.run.pid}/status").read_text()
            megabytes = int(status.split("VmHWM:")[1].split()[0]) / 1024
        finally:
            page.kill()
    targets = [
        Target("The finds after a click", statistics.median(clicks), 0.3, " s", at_most=True),
        Target("A new sheet", statistics.median(sheets), 2, " s", at_most=True),
        Target("Memory", megabytes, 3072, " MB", at_most=True),
    ]
    note = (
        f"The real server of `label --objects`, with {count} photos of cars described, and up to "
        f"{_CLICKS + 1} clicks."
    )
    return Section(
        note, [{"Finds after a click, s": clicks, "A new sheet, s": sheets, "MB": megabytes}], targets
    )
