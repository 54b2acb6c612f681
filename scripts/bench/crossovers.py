"""The number of references from which `ivf` beats `exact`, for the thresholds in search/backends.py."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.search.backends import backend_class
from nbnn_cli.search.tuning import tuned_quality
from nbnn_cli.search.vectors import Vectors
from scripts.bench.results import Row, Section
from scripts.bench.workbench import Workbench, kernel_paths, on_path

_SIZES = (1000, 2000, 4000, 8000, 16_000)
_RECALL = 0.9
_QUERIES = {"sift": 16_000, "opponent-sift": 16_000, "dinov2, bytes": 5000}


def measure(bench: Workbench) -> Section:
    rows, note = (
        [],
        "How many times as fast `ivf` is as `exact`, by references. The range is over the kernel's paths.",
    )
    for descriptor, count in _QUERIES.items():
        try:
            references = bench.references(bench.size(max(_SIZES)), descriptor)
        except NbnnError as error:
            note += f" Not measured: {error}"
            continue
        queries = bench.queries(bench.size(count), descriptor)
        row: Row = {"Descriptor": descriptor}
        for size in map(bench.size, _SIZES):
            exact, ivf = (_seconds(bench, name, references[:size], queries) for name in ("exact", "ivf"))
            row[f"{size:,}"] = f"{min(exact / ivf):.1f}–{max(exact / ivf):.1f}"
        rows.append(row)
    return Section(note, rows)


def _seconds(bench: Workbench, name: str, references: Vectors, queries: Vectors) -> NDArray[np.float64]:
    """The time of one backend on each path of the kernel."""
    backend, times = backend_class(name), []
    state = backend.build(references, 0, bench.threads)
    for path in kernel_paths():
        with on_path(path):
            search = backend(references, state)
            effort = tuned_quality(search, references, queries[:500], 1, _RECALL).effort
            times.append(bench.timed(partial(bench.nearest, search, queries, effort))[0])
    return np.array(times)
