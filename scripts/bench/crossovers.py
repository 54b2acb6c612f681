"""From how many references an approximate search pays: the thresholds in nbnn_cli/search/backends.py."""

from functools import partial

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.search import native
from nbnn_cli.search.backends import BACKENDS, backend_class, chosen_backend
from nbnn_cli.search.tuning import tuned_quality
from nbnn_cli.search.vectors import Vectors
from scripts.bench.results import Row, Section
from scripts.bench.workbench import Workbench, kernel_paths, on_path

_SIZES = (1000, 2000, 4000, 8000, 16_000)
_RECALL = 0.9
_QUERIES = {"sift": 16_000, "opponent-sift": 16_000, "dinov2, bytes": 5000}
_GRAPH_QUERIES = 1000


def measure(bench: Workbench) -> Section:
    rows, note = [], "Microseconds per query."
    for descriptor, count in _QUERIES.items():
        try:
            references = bench.references(bench.size(max(_SIZES)), descriptor)
        except NbnnError as error:
            note += f" Not measured: {error}"
            continue
        queries = bench.queries(bench.size(count), descriptor)
        for size in map(bench.size, _SIZES):
            row: Row = {"Descriptor": descriptor, "References": size}
            rows.append(row | _times(bench, references[:size], queries))
    return Section(note, rows)


def _times(bench: Workbench, references: Vectors, queries: Vectors) -> Row:
    dtype = references.values.dtype.name
    row: Row = {"`auto` takes": chosen_backend("auto", len(references), dtype, _RECALL)}
    for name in BACKENDS:
        backend = backend_class(name)
        state = backend.build(references, 0, bench.threads)
        paths = kernel_paths() if name != "hnsw" else [native.BLAS]
        for path in paths:
            with on_path(path):
                search = backend(references, state)
                effort = tuned_quality(search, references, queries[:500], 1, _RECALL).effort
                some = queries[:_GRAPH_QUERIES] if name == "hnsw" else queries
                seconds, _ = bench.timed(partial(bench.nearest, search, some, effort), 2)
            row[name if name == "hnsw" else f"{name} ({path})"] = seconds / len(some) * 1e6
    return row
