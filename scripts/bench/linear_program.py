"""The paper's linear program on many classes, with and without the interior-point start. On one thread."""

import contextlib
import math
import signal
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np

import nbnn_cli as nbnn
from nbnn_cli.core.distances import Distances
from nbnn_cli.heads.classes.energy import Weights
from nbnn_cli.heads.examples import Examples
from nbnn_cli.learning import paper
from nbnn_cli.learning.hinge import hinge_loss
from nbnn_cli.runtime.csv_files import write_csv
from nbnn_cli.runtime.threads import single_threaded_blas
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.distances import DistancesFile
from scripts.bench.results import Row, Section, Target
from scripts.bench.workbench import Workbench

_PHOTOS_PER_CLASS = 15
_PATIENCE = 6
"""GLPK without the interior-point start is stopped once it has taken this many times as long as with it."""


def measure(bench: Workbench) -> Section:
    distances, truth = _caltech(bench)
    one_thread, rows = replace(bench, threads=1), []
    for classes in (bench.size(40), bench.size(102)):
        some, labels = distances[np.flatnonzero(truth < classes)], truth[truth < classes]
        some = Distances(some.sums[:, :classes], some.counts)
        solve = partial(paper.paper_weights, some, labels, math.inf)
        with single_threaded_blas():
            seconds, (alpha, beta, optimum) = one_thread.timed(solve, 1)
            # GLPK solves the dual, so weights with the same loss prove that this is the optimum.
            assert math.isclose(
                hinge_loss(Weights.diagonal(alpha, beta).energies(some), labels), optimum, abs_tol=1e-3
            )
            alone, prefix = max(_PATIENCE * seconds, 1), "over "
            with (
                contextlib.suppress(TimeoutError),
                _cpu_limit(alone),
                mock.patch.object(paper, "MOST_UNGUIDED", math.inf),
            ):
                (alone, (*_, other)), prefix = one_thread.timed(solve, 1), ""
                assert math.isclose(other, optimum, abs_tol=1e-4)
        row: Row = {
            "Classes": classes,
            "Constraints": len(labels) * (classes - 1),
            "Optimum": f"{optimum:.4f}",
        }
        rows.append(row | {"`learn`": seconds, "GLPK alone": f"{prefix}{alone:.1f}"})
    note = f"CPU seconds, with {_PHOTOS_PER_CLASS} photos per Caltech class, and SIFT in 4 channels."
    return Section(note, rows, [Target("The paper's program, against GLPK alone", alone / seconds, 4)])


def _caltech(bench: Workbench) -> tuple[Distances, np.ndarray]:
    labels = sorted(folder.name for folder in (bench.data / "caltech101").iterdir())[: bench.size(102)]
    photos = [(str(photo), label) for label in labels for photo in bench.photos(label)[:_PHOTOS_PER_CLASS]]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_csv(folder / "photos.csv", ("path", "label"), photos)
        settings = nbnn.ExtractSettings(step=16, max_side=240, cell_sizes=(6,))
        features = nbnn.extract(folder / "photos.csv", folder / "features.h5", settings)
        index = nbnn.index(features, folder / "index.h5", nbnn.IndexSettings(regions="1x1+3x1"))
        with Reader(nbnn.distances(features, index, folder / "distances.h5")) as reader:
            measured = DistancesFile(reader).training_set().search()
            examples = Examples.of(measured, range(len(measured.photos)), corrected=False)
    return examples.distances, examples.truth


@contextlib.contextmanager
def _cpu_limit(seconds: float) -> Iterator[None]:
    def give_up(*_: object) -> None:
        raise TimeoutError

    previous = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
