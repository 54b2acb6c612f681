"""Two costs of large sets: the default learners on many photos, and `distances` with little memory."""

from dataclasses import replace
from functools import partial

import numpy as np

from nbnn_cli.core.axes import Axes, ReferenceSet
from nbnn_cli.core.descriptors import Channel, DescriptorKind, unit_rows
from nbnn_cli.core.distances import Distances
from nbnn_cli.core.settings import LearnSettings
from nbnn_cli.heads.classes.fit import default_fit
from nbnn_cli.heads.examples import Examples
from nbnn_cli.runtime.threads import single_threaded_blas
from scripts.bench.commands import open_shell
from scripts.bench.results import Row, Section, Target
from scripts.bench.workbench import Workbench

_CLASSES = 10
_WIDTH = 384
_KINDS = {
    "Optimal NBNN (shrunk)": (DescriptorKind("sift", 128, "uint8"),),
    "ridge probes": (
        DescriptorKind("tokens", _WIDTH, "int8", recipe={"deep_model": "made up"}),
        DescriptorKind("class-token", _WIDTH, "float16", whole_image=True, recipe={"deep_model": "made up"}),
    ),
}


def learners(bench: Workbench) -> Section:
    sizes, one_thread = (bench.size(1980), bench.size(19_800)), replace(bench, threads=1)
    rows: list[Row] = []
    targets = []
    for learner, kinds in _KINDS.items():
        with single_threaded_blas():
            few, many = (
                one_thread.timed(partial(default_fit, _made_up(size, kinds), LearnSettings()), 1)[0]
                for size in sizes
            )
        rows.append({"Learner": learner, f"{sizes[0]:,} photos": few, f"{sizes[1]:,} photos": many})
        targets.append(Target(f"{learner}, for ten times the photos", many / few, 15, at_most=True))
    return Section(f"CPU seconds, on made-up photos in {_CLASSES} classes that overlap.", rows, targets)


def _made_up(photos: int, kinds: tuple[DescriptorKind, ...]) -> Examples:
    random, truth = np.random.default_rng(0), np.arange(photos) % _CLASSES
    sets = tuple(ReferenceSet(str(number)) for number in range(_CLASSES))
    axes = Axes(sets, tuple(Channel(kind.name) for kind in kinds), kinds)
    nearer = 2 * np.eye(_CLASSES)[truth][:, :, None]
    sums = 0.2 + 0.01 * (random.normal(size=(photos, _CLASSES, len(kinds))) - nearer)
    pooled = None
    if axes.poolings:
        signal = 1.5 * np.eye(_WIDTH)[truth][:, None]
        pooled = unit_rows(signal + random.normal(size=(photos, *axes.pooled_shape)))
    distances = Distances(sums, np.ones((photos, len(kinds)), int), pooled)
    return Examples(axes, distances, truth, np.arange(photos))


def little_memory(bench: Workbench) -> Section:
    labels = sorted(folder.name for folder in (bench.data / "caltech101").glob("*/"))[: bench.size(50) + 10]
    with open_shell(bench) as shell:
        shell.extract("train", labels, slice(10))
        shell.extract("test", labels, slice(10, 12))
        shell.nbnn("index train.h5 -o index.h5")
        size = (shell.folder / "index.h5").stat().st_size / 2**20
        line = "distances test.h5 --index index.h5 -o {0}.h5 --index-memory {0}"
        costs = {memory: shell.nbnn(line.format(memory)) for memory in (round(2 * size), round(size / 10))}
    rows: list[Row] = [
        {"`--index-memory`": memory, "Seconds": cost.seconds, "Peak memory, MB": cost.megabytes}
        for memory, cost in costs.items()
    ]
    whole, tenth = (cost.seconds for cost in costs.values())
    note = (
        f"`distances` of {2 * len(labels)} Caltech photos, to an index of dense SIFT in {len(labels)} "
        f"classes "
        f"that takes {size:.0f} MB."
    )
    return Section(
        note, rows, [Target("With a tenth of the index in memory", tenth / whole, 1.3, at_most=True)]
    )
