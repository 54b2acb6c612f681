"""Graphs that hnswlib would follow out of its own memory."""

import json

import numpy as np
import pytest

from nbnn_cli.search.hnsw import HnswSearch
from nbnn_cli.search.vectors import Vectors

NODES = 300
REFERENCES = Vectors(
    np.random.default_rng(0).integers(1, 99, (NODES, 8), np.uint8), np.zeros(NODES, np.int32)
)
LABEL = 1 + 32 + 8


@pytest.fixture
def state():
    return HnswSearch.build(REFERENCES, 0, 1)


@pytest.mark.parametrize(
    ("array", "word", "value"),
    [
        ("data_level0", 0, 33),
        ("data_level0", 0, 0),
        ("data_level0", 1, NODES),
        ("data_level0", 1, -1),
        ("data_level0", LABEL, NODES),
        ("link_lists", 0, 17),
        ("link_lists", 1, NODES),
        ("label_lookup_internal", 0, NODES),
        ("label_lookup_external", 0, NODES),
        ("nodes", 0, 2**31 - 1),
        ("nodes", 0, -2),
    ],
)
def test_a_bad_number_is_refused(state, array, word, value):
    HnswSearch(REFERENCES, state)
    state[array].view(np.int32)[word] = value
    with pytest.raises(ValueError):
        HnswSearch(REFERENCES, state)


def test_a_link_to_a_node_that_lacks_the_level_is_refused(state):
    state["link_lists"].view(np.int32)[1] = state["element_levels"].argmin()
    with pytest.raises(ValueError, match="bad links"):
        HnswSearch(REFERENCES, state)


@pytest.mark.parametrize(
    "name", ["enterpoint_node", "max_level", "dim", "offset_data", "label_offset", "max_M0"]
)
def test_a_bad_parameter_is_refused(state, name):
    parameters = json.loads(state["parameters"][0]) | {name: 1000}
    with pytest.raises(ValueError):
        HnswSearch(REFERENCES, state | {"parameters": np.array([json.dumps(parameters).encode()])})
