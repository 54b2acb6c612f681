"""`nbnn label`: how quickly the real server answers, and its memory, on piles of tiny generated photos.

A stand-in gives each photo random descriptors of the preset `deep`'s size, so describing takes next to
no time. All else is as in use: decoding, the cache, the guesses, the CSV and the model.
"""

import re
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from nbnn_cli.core.descriptors import DescriptorKind, Patches, stored_vectors, unit_rows
from nbnn_cli.core.presets import Preset
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.labelling import opening
from nbnn_cli.labelling.session import Session
from scripts.bench.results import Row, Section
from scripts.bench.workbench import Workbench
from tests.labelling.running import Labelling
from tests.photos import save

_CLASSES, _LABELS, _DECISIONS = 20, 300, 20
_PATCHES, _DIMENSIONS = 64, 384


class StandIn(Extractor):
    """A photo's first pixel is its class, which shifts its descriptors."""

    def __init__(self) -> None:
        super().__init__(Preset.named("fast").extract)
        self.kinds = [
            DescriptorKind("dinov2", _DIMENSIONS, "int8"),
            DescriptorKind("dinov2-global", _DIMENSIONS, "float16", whole_image=True),
        ]
        self._centres = np.random.default_rng(0).normal(size=(_CLASSES, _DIMENSIONS))

    def describe(self, pictures):
        return [self._described(picture) for picture in pictures]

    def _described(self, picture):
        dice = np.random.default_rng(int(picture.digest, 16))
        vectors = unit_rows(
            dice.normal(size=(_PATCHES + 1, _DIMENSIONS)) + self._centres[picture.pixels[0, 0, 0]] / 3
        )
        return {
            kind.name: Patches.at(
                stored_vectors(own, kind.dtype), dice.uniform(0, 32, (len(own), 2)), np.full(len(own), 4)
            )
            for kind, own in zip(self.kinds, (vectors[1:], vectors[:1]), strict=True)
        }


def use_stand_in() -> None:
    opening._preset = lambda request, album: (Preset.named("deep"), StandIn())
    stop = Session.stop

    def stop_and_tell_the_memory(session: Session) -> None:
        stop(session)
        print(Path("/proc/self/status").read_text(), file=sys.stderr, flush=True)

    Session.stop = stop_and_tell_the_memory


def write_pile(folder: Path, count: int) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    dice = np.random.default_rng(0)
    for row in range(count):
        pixels = dice.integers(0, 256, (32, 32, 3), np.uint8)
        pixels[0, 0, 0] = row % _CLASSES
        save(folder / "pile" / f"{row:05}.png", pixels)


def row_of_the_table(folder: Path, count: int) -> Row:
    write_pile(folder, count)
    labels = "".join(f"pile/{row:05}.png,class {row % _CLASSES}\n" for row in range(_LABELS))
    (folder / "labels.csv").write_text("path,label\n" + labels)
    started = time.monotonic()
    page = Labelling(folder, "pile", "-o", "model.h5", prepare=use_stand_in)
    try:
        while not page.call("lists/next")["photos"]:
            time.sleep(0.1)
        first = time.monotonic() - started
        page.settled(patience=1800)
        answers, guesses, questions = [], [], []
        for row in range(_LABELS, _LABELS + _DECISIONS):
            started = time.monotonic()
            page.give(f"class {row % _CLASSES}", row)
            answers.append(time.monotonic() - started)
            page.settled()
            guesses.append(time.monotonic() - started)
            page.call("lists/next")
            questions.append(time.monotonic() - started)
        page.call("finish", {})
    except BaseException:
        page.kill()
        raise
    return {
        "Photos": count,
        "First questions, s": first,
        "Decision saved, s": statistics.median(answers),
        "New guesses, s": statistics.median(guesses),
        "New questions, s": statistics.median(questions),
        "MB": peak_megabytes(page),
    }


def peak_megabytes(page: Labelling) -> float:
    return int(re.search(r"VmHWM:\s*(\d+)", page.run.ends().stderr)[1]) / 1024


def measure(bench: Workbench) -> Section:
    with tempfile.TemporaryDirectory() as folder:
        rows = [row_of_the_table(Path(folder), count) for count in ([400] if bench.tiny else [2000, 20_000])]
    note = (
        f"The real server of `label`, with {_LABELS} labels in {_CLASSES} classes. The descriptors are "
        "made up, so the network's time is left out."
    )
    return Section(note, rows)
