"""The registry of search backends, and the choice that `auto` makes."""

import pkgutil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nbnn_cli.search.vectors import Searcher

AUTO = "auto"
MEAN = "mean"
"""What `--class-means` stores in place of a backend."""

BACKENDS = {
    "hnsw": "nbnn_cli.search.hnsw:HnswSearch",
    "exact": "nbnn_cli.search.exact:ExactSearch",
    "ivf": "nbnn_cli.search.ivf:IvfSearch",
}

# The number of references from which ivf is about twice as fast as exact search: docs/measurements.md.
_IVF_FROM = {"uint8": 2000, "int8": 2000, "float16": 1500}


def backend_class(name: str) -> "type[Searcher]":
    return pkgutil.resolve_name("nbnn_cli.search.class_mean:ClassMean" if name == MEAN else BACKENDS[name])


def chosen_backend(asked: str, references: int, dtype: str, recall: float) -> str:
    """The backend for one reference set. It does not depend on the CPU, so neither do the results."""
    if asked != AUTO and references:
        return asked
    return "ivf" if references >= _IVF_FROM[dtype] and recall < 1 else "exact"
