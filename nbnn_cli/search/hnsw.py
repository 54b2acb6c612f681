"""hnswlib's graph search. Its effort is `ef`, the length of the candidate list.

Repeated vectors break the graph, so a node stands for all references with the same coordinates. The zero
descriptors of flat patches can be unreachable even so: they stay out, and are searched exactly.
"""

import contextlib
import functools
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import hnswlib
import numpy as np
from numpy.typing import NDArray

from nbnn_cli.search.exact import ExactSearch
from nbnn_cli.search.hnsw_state import LINKS, restored, stored
from nbnn_cli.search.vectors import NO_GROUP, Neighbours, State, Vectors

_EF_CONSTRUCTION = 100
_FLAT = -1
"""The node of a zero descriptor."""


class HnswSearch:
    # The least `ef`. A lower one can reach the recall on average, yet miss most patches of an unusual photo.
    efforts: Sequence[int] = [round(40 * 1.3**power) for power in range(13)]

    @staticmethod
    def build(references: Vectors, seed: int, jobs: int) -> State:
        textured = np.flatnonzero(references.values.any(axis=1))
        # Insert in random order. Inserting photo by photo leaves too few links between photos.
        textured = np.random.default_rng(seed).permutation(textured)
        points = references[textured].coordinates(np.int16)
        as_bytes = points.view(np.dtype((np.void, points.itemsize * points.shape[1])))[:, 0]
        _, firsts, same_as = np.unique(as_bytes, return_index=True, return_inverse=True)
        nodes = np.full(len(references), _FLAT, np.int32)
        nodes[textured] = np.argsort(np.argsort(firsts))[same_as]
        if not len(firsts):
            return {"nodes": nodes}
        graph = hnswlib.Index("l2", points.shape[1])
        graph.init_index(len(firsts), LINKS, _EF_CONSTRUCTION, random_seed=seed)
        graph.set_num_threads(1)  # Builds repeat exactly only on one thread.
        graph.add_items(points[np.sort(firsts)].astype(np.float32))
        return {"nodes": nodes} | stored(graph)

    def __init__(self, references: Vectors, state: State) -> None:
        nodes = state["nodes"]
        if nodes.shape != (len(references),) or ((nodes < _FLAT) | (nodes >= len(nodes))).any():
            raise ValueError("every reference needs a node")
        self._references = references
        self._flat_rows = np.flatnonzero(nodes == _FLAT).astype(np.int32)
        self._flat = ExactSearch(references[self._flat_rows])
        # The references of node i are members[starts[i]:starts[i + 1]].
        self._members = np.argsort(nodes, kind="stable")[len(self._flat_rows) :].astype(np.int32)
        self._starts = np.concatenate([[0], np.cumsum(np.bincount(nodes[nodes != _FLAT]))]).astype(int)
        if not np.diff(self._starts).all():
            raise ValueError("every node needs a reference")
        self._graph = None
        if len(self._members):
            dimensions = references[self._members[:1]].coordinates(np.int16).shape[1]
            self._graph = restored(state, len(self._starts) - 1, dimensions)
        self._turns = threading.Condition()
        self._setting = (NO_GROUP, 0)
        self._searching = 0

    @functools.cached_property
    def _owners(self) -> NDArray[np.int32]:
        """For each node, the one group to which all its references belong, or NO_GROUP."""
        groups = self._references.groups[self._members]
        lowest, highest = (each.reduceat(groups, self._starts[:-1]) for each in (np.minimum, np.maximum))
        return np.where(lowest == highest, lowest, NO_GROUP)

    def nearest(self, queries: Vectors, k: int, effort: int) -> Neighbours:
        found = self._flat.nearest(queries, k)
        found.rows[found.rows >= 0] = self._flat_rows[found.rows[found.rows >= 0]]
        if self._graph is None:
            return found
        groups = np.where(np.isin(queries.groups, self._references.groups), queries.groups, NO_GROUP)
        for group in np.unique(groups).tolist():
            some = np.flatnonzero(groups == group)
            try:
                nearest = self._search_graph(queries[some], group, k, effort)
                found.assign(some, nearest.merged(Neighbours(found.distances[some], found.rows[some])))
            except RuntimeError:  # hnswlib could reach fewer than k nodes.
                found.assign(some, ExactSearch(self._references).nearest(queries[some], k))
        return found

    @contextlib.contextmanager
    def _graph_for(self, group: int, effort: int) -> Iterator[hnswlib.Index]:
        """The graph with one group's nodes hidden. Threads that want the same setting share it; others wait.

        Asking for more neighbours would not do: a photo's own overlapping patches fill any list.
        """
        graph: Any = self._graph
        with self._turns:
            self._turns.wait_for(lambda: not self._searching or self._setting == (group, effort))
            if self._setting[0] != group:
                for node in self._nodes_of(self._setting[0]):
                    graph.unmark_deleted(node)
                for node in self._nodes_of(group):
                    graph.mark_deleted(node)
            if not self._searching:
                graph.set_ef(effort)
            self._setting = group, effort
            self._searching += 1
        try:
            yield graph
        finally:
            with self._turns:
                self._searching -= 1
                self._turns.notify_all()

    def _nodes_of(self, group: int) -> list[int]:
        return [] if group == NO_GROUP else np.flatnonzero(self._owners == group).tolist()

    def _search_graph(self, queries: Vectors, group: int, k: int, effort: int) -> Neighbours:
        with self._graph_for(group, effort) as graph:
            nodes, distances = graph.knn_query(queries.coordinates(np.float32), k, num_threads=1)
        nodes = nodes.astype(np.int64)
        found = Neighbours(np.rint(distances).astype(np.int32), self._members[self._starts[nodes]])
        for query in np.flatnonzero((self._starts[nodes + 1] - self._starts[nodes] > 1).any(axis=1)):
            members = [self._members[self._starts[node] : self._starts[node + 1]] for node in nodes[query]]
            allowed = [rows[self._references.groups[rows] != group] for rows in members]
            found.rows[query] = np.concatenate(allowed)[:k]
            found.distances[query] = np.repeat(found.distances[query], [len(rows) for rows in allowed])[:k]
        return found
