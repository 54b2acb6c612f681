"""An hnswlib graph as arrays, and back.

hnswlib copies the arrays and follows their links without checking them, so a bad number would crash the
process. Everything that it uses as a length or an address is checked here first.
"""

import json
from typing import Any

import hnswlib
import numpy as np
from numpy.typing import NDArray

from nbnn_cli.search.vectors import State

LINKS = 16
"""The most that a node has on each upper level. On level 0 it has up to twice as many."""

_ARRAYS = ("data_level0", "link_lists", "element_levels", "label_lookup_external", "label_lookup_internal")
_FREE_PARAMETERS = ("seed", "num_threads", "ef", "ef_construction", "mult", "enterpoint_node", "max_level")


def stored(graph: hnswlib.Index) -> State:
    parameters = graph.__getstate__()[0]
    arrays = {name: parameters.pop(name) for name in _ARRAYS}
    return {"parameters": np.array([json.dumps(parameters).encode()]), **arrays}


def restored(state: State, nodes: int, dimensions: int) -> hnswlib.Index:
    """Raises ValueError unless the arrays are a graph of this many nodes, labelled in their order."""
    parameters = json.loads(state["parameters"][0])
    model = hnswlib.Index("l2", dimensions)
    model.init_index(1, LINKS)
    model.add_items(np.zeros((1, dimensions), np.float32), num_threads=1)
    expected = model.__getstate__()[0] | {"max_elements": nodes, "cur_element_count": nodes}
    fixed = expected.keys() - {*_ARRAYS, *_FREE_PARAMETERS}
    lengths = {
        "data_level0": nodes * expected["size_data_per_element"],
        "link_lists": int(state["element_levels"].sum()) * expected["size_links_per_element"],
    }
    if any(parameters[name] != expected[name] for name in fixed) or any(
        (state[name].dtype, state[name].shape) != (expected[name].dtype, (lengths.get(name, nodes),))
        for name in _ARRAYS
    ):
        raise ValueError("the graph does not fit its references")
    if not _is_sound(state, nodes, dimensions, parameters):
        raise ValueError("the graph has bad links")
    return hnswlib.Index(params=parameters | {name: state[name] for name in _ARRAYS})


def _is_sound(state: State, nodes: int, dimensions: int, parameters: dict[str, Any]) -> bool:
    bottom = state["data_level0"].view(
        [("links", np.uint32, 1 + 2 * LINKS), ("vector", np.float32, dimensions), ("label", np.uint64)]
    )
    # For each node in turn, a list for each of its levels from 1 up.
    upper = state["link_lists"].view(np.uint32).reshape(-1, 1 + LINKS)
    levels, everyone = state["element_levels"], np.arange(nodes)
    if levels.min() < 0:
        return False
    upper_levels = 1 + np.arange(len(upper)) - np.repeat(np.cumsum(levels) - levels, levels)
    entry = parameters["enterpoint_node"]
    return (
        np.array_equal(bottom["label"], everyone)
        and np.array_equal(state["label_lookup_external"], state["label_lookup_internal"])
        and np.array_equal(np.sort(state["label_lookup_internal"]), everyone)
        and entry in range(nodes)
        and levels[entry] == parameters["max_level"]
        and (nodes == 1 or bool(bottom["links"][:, 0].all()))
        and _leads_to_nodes(bottom["links"], np.zeros(nodes, int), levels)
        and _leads_to_nodes(upper, upper_levels, levels)
    )


def _leads_to_nodes(lists: NDArray[np.uint32], list_levels: NDArray[Any], levels: NDArray[np.int32]) -> bool:
    """Whether every link leads to a node on its list's level. A list is a count, and then the links."""
    counts, links = lists[:, 0], lists[:, 1:]
    if (counts > links.shape[1]).any():
        return False
    targets = links[np.arange(links.shape[1]) < counts[:, None]]
    return bool((targets < len(levels)).all() and (levels[targets] >= np.repeat(list_levels, counts)).all())
