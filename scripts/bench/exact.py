"""Exact search against faiss's flat index."""

from functools import partial

import faiss
import numpy as np

from nbnn_cli.search import native
from nbnn_cli.search.exact import ExactSearch
from nbnn_cli.search.vectors import Vectors
from scripts.bench.results import Row, Section, Target
from scripts.bench.workbench import Workbench, on_path

_CHECKED = 100
_REFERENCES = {"sift": 100_000, "opponent-sift": 30_000, "dinov2, bytes": 30_000, "dinov2, float16": 30_000}


def measure(bench: Workbench) -> Section:
    rows, targets = [], []
    for descriptor, count in _REFERENCES.items():
        references = bench.references(bench.size(count), descriptor)
        times = _seconds_per_query(bench, references, bench.queries(bench.size(2000), descriptor))
        row: Row = {
            "Descriptor": descriptor,
            "Dimensions": references.values.shape[1],
            "References": len(references),
        }
        rows.append(row | {name: seconds * 1e6 for name, seconds in times.items()})
        targets += [
            Target(f"{name} against faiss flat", times["faiss flat"] / seconds, 3.5)
            for name, seconds in times.items()
            if descriptor == "sift" and name not in ("faiss flat", native.BLAS)
        ]
    note = f"Microseconds per query, beside faiss-cpu {faiss.__version__}. All paths equalled brute force."
    return Section(note, rows, targets)


def _seconds_per_query(bench: Workbench, references: Vectors, queries: Vectors) -> dict[str, float]:
    flat = faiss.IndexFlatL2(references.values.shape[1])
    flat.add(references.coordinates(np.float32))
    floats = queries.coordinates(np.float32)
    times = {"faiss flat": bench.timed(lambda: flat.search(floats, 1))[0]}

    left, right = queries[:_CHECKED].coordinates(np.float64), references.coordinates(np.float64)
    truth = (left**2).sum(axis=1) + ((right**2).sum(axis=1) - 2 * left @ right.T).min(axis=1)
    for path in native.available_paths():
        with on_path(path):
            search = partial(bench.nearest, ExactSearch(references), queries)
            times[path], found = bench.timed(search)
        np.testing.assert_array_equal(found.distances[:_CHECKED, 0], truth)
    return {name: seconds / len(queries) for name, seconds in times.items()}
