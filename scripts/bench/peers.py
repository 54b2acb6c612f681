"""Other libraries' approximate indexes, each in the variants among which a careful user would choose."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import faiss
import hnswlib
import numpy as np
from numpy.typing import NDArray

from scripts.bench.workbench import Workbench

Floats = NDArray[np.float32]

_LINKS = 16
_EF_CONSTRUCTION = 100
_CELLS_PER_ROOT = (2, 4)
_SAMPLES_PER_CENTRE = 48
_REFINED = (4, 8, 16, 32)

_CODES = {
    "Flat": "faiss IVF",
    "SQ8": "faiss IVF, scalar-quantised",
    "SQ8_direct": "faiss IVF, scalar-quantised",
    "PQ64x4fs": "faiss IVF, fast-scan",
    "PQ128x4fs": "faiss IVF, fast-scan",
}


@dataclass(frozen=True)
class Contestant:
    family: str
    variant: str
    search: Callable[[Any, int], NDArray[Any]]
    """From queries and an effort to the row of each query's match."""
    build_seconds: float
    bytes: int


def hnswlib_index(bench: Workbench, references: Floats) -> Contestant:
    graph = hnswlib.Index("l2", references.shape[1])
    graph.init_index(len(references), _LINKS, _EF_CONSTRUCTION)
    graph.set_num_threads(bench.threads)
    seconds, _ = bench.timed(lambda: graph.add_items(references), 1)

    def search(queries: Floats, effort: int) -> NDArray[Any]:
        graph.set_ef(effort)
        return graph.knn_query(queries, 1)[0][:, 0].astype(np.int64)

    return Contestant("hnswlib", f"M={_LINKS}", search, seconds, graph.index_file_size())


def faiss_graph(bench: Workbench, references: Floats) -> Contestant:
    index = faiss.IndexHNSWFlat(references.shape[1], _LINKS)
    index.hnsw.efConstruction = _EF_CONSTRUCTION
    seconds, _ = bench.timed(lambda: index.add(references), 1)

    def search(queries: Floats, effort: int) -> NDArray[Any]:
        index.hnsw.efSearch = effort
        return index.search(queries, 1)[1][:, 0]

    return Contestant("faiss HNSW", f"HNSW{_LINKS}", search, seconds, len(faiss.serialize_index(index)))


def faiss_lists(bench: Workbench, references: Floats) -> Iterator[Contestant]:
    """Every code on every number of cells, and fast-scan also with its best few matches measured exactly."""
    originals = faiss.IndexFlatL2(references.shape[1])
    originals.add(references)
    for cells in (round(factor * math.sqrt(len(references))) for factor in _CELLS_PER_ROOT):
        means: Any = faiss.Kmeans(
            references.shape[1],
            cells,
            niter=10,
            min_points_per_centroid=1,
            max_points_per_centroid=_SAMPLES_PER_CENTRE,
        )
        clustering, _ = bench.timed(partial(means.train, references), 1)
        for code, family in _CODES.items():
            name = f"IVF{cells},{code}"
            filling, index = bench.timed(partial(_filled, name, means.centroids, references), 1)
            cost = clustering + filling, len(faiss.serialize_index(index))
            yield Contestant(family, name, partial(_search_lists, index, index), *cost)
            for factor in _REFINED if "fs" in code else ():
                refined = faiss.IndexRefine(index, originals)
                refined.k_factor = factor
                search = partial(_search_lists, refined, index)
                yield Contestant(
                    f"{family}, refined",
                    f"{name},RFlat ×{factor}",
                    search,
                    cost[0],
                    cost[1] + references.nbytes,
                )


def _filled(name: str, centres: Floats, references: Floats) -> Any:
    index: Any = faiss.index_factory(references.shape[1], name)
    index.quantizer.add(centres)
    if "direct" in name:  # The bytes are stored as they are, which residuals could not be.
        index.by_residual = False
    index.train(references)
    index.add(references)
    return index


def _search_lists(index: Any, lists: Any, queries: Floats, effort: int) -> NDArray[Any]:
    lists.nprobe = effort
    return index.search(queries, 1)[1][:, 0]
