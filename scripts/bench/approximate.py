"""ivf against faiss and hnswlib: time against recall, and the cost of building."""

import tracemalloc
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.reports.charts import drawing
from nbnn_cli.search.exact import ExactSearch
from nbnn_cli.search.ivf import IvfSearch
from nbnn_cli.search.tuning import Quality, measured_quality, tuned_quality
from nbnn_cli.search.vectors import Neighbours, Vectors
from scripts.bench import peers
from scripts.bench.peers import Contestant
from scripts.bench.results import Row, Section, Target
from scripts.bench.workbench import Workbench, kernel_paths, on_path
from scripts.results.saving import cpu_name

_RECALL = 0.9
_SAMPLE = 2000
_MOST_EFFORT = 32, 256
"""The most probes for inverted lists, and the largest `ef` for graphs, that are tried."""
_CURVE = (0.25, 0.5, 2, 3)
"""The other points on a curve, as multiples of the tuned effort."""
_OURS = "nbnn ivf"
_PLOT = "time-against-recall.png"


@dataclass(frozen=True)
class Point:
    quality: Quality
    seconds: float
    """Per query."""


class Race:
    """One set of references and queries. Contestants are judged by the true distances of their matches."""

    def __init__(self, bench: Workbench) -> None:
        self.bench = bench
        self.references, self.queries = (
            bench.references(bench.size(250_000)),
            bench.queries(bench.size(16_000)),
        )
        self._floats = self.queries.coordinates(np.float32)
        self._truth = bench.nearest(ExactSearch(self.references), self.queries)

    def run(self, contestant: Contestant, effort: int, count: int | None = None, repeats: int = 1) -> Point:
        queries = (self.queries if contestant.family.startswith(_OURS) else self._floats)[:count]
        seconds, rows = self.bench.timed(partial(contestant.search, queries, effort), repeats)
        gaps = self.references.values[rows].astype(np.int32) - self.queries.values[:count]
        found = Neighbours((gaps**2).sum(axis=1, keepdims=True), rows[:, None])
        truth = Neighbours(*(column[:count] for column in self._truth))
        return Point(measured_quality(found, truth, effort), seconds / len(rows))

    def screened(self, contestant: Contestant) -> Point:
        """On a sample, at the least effort that reaches the recall, or else at the most."""
        low, high = 0, 8
        most = _MOST_EFFORT["hnsw" in contestant.family.lower()]
        while not _reaches(contestant, point := self.run(contestant, high, _SAMPLE)):
            if high >= most:
                return point
            low, high = high, 2 * high
        while high - low > max(1, high // 16):
            middle = self.run(contestant, (low + high) // 2, _SAMPLE)
            if _reaches(contestant, middle):
                point, high = middle, middle.quality.effort
            else:
                low = middle.quality.effort
        return self.run(contestant, point.quality.effort, _SAMPLE, 2)

    def curve(self, contestant: Contestant, screened: Point) -> list[Point]:
        """The tuned point, on all queries, and then others around it."""
        effort = screened.quality.effort
        tuned = self.run(contestant, effort, repeats=3)
        while _reaches(contestant, screened) and not _reaches(contestant, tuned):
            effort += max(1, effort // 16)
            tuned = self.run(contestant, effort, repeats=3)
        factors = _CURVE if _reaches(contestant, tuned) else (1 / 16, 1 / 8, 1 / 4)
        count = None if tuned.seconds < 20e-6 else 2 * _SAMPLE
        return [tuned, *(self.run(contestant, max(1, round(effort * factor)), count) for factor in factors)]


def _reaches(contestant: Contestant, point: Point) -> bool:
    """Only ivf is also held to the error in the sums."""
    ours = contestant.family.startswith(_OURS)
    return point.quality.reaches(_RECALL) if ours else point.quality.recall >= _RECALL


def measure(bench: Workbench) -> Section:
    race = Race(bench)
    curves: dict[str, tuple[Contestant, list[Point]]] = {}
    exact = {}
    for path in kernel_paths():
        with on_path(path):
            ours = _ivf(race, path)
            curves[ours.family] = ours, race.curve(ours, race.screened(ours))
            some = race.queries[:_SAMPLE]
            exact[ours.family] = bench.timed(partial(bench.nearest, ExactSearch(race.references), some))[
                0
            ] / len(some)
    for peer, screened in _best_variants(race):
        curves[peer.family] = peer, race.curve(peer, screened)

    rows = [_row(contestant, points[0], len(race.references)) for contestant, points in curves.values()]
    _plot(
        {name: points for name, (_, points) in curves.items()},
        f"{cpu_name()}, {bench.setup()}",
        bench.out / _PLOT,
    )
    note = f"{len(race.references):,} references and {len(race.queries):,} queries."
    return Section(note, rows, list(_targets(curves, exact, len(race.references))), _PLOT)


def _ivf(race: Race, path: str) -> Contestant:
    bench, references = race.bench, race.references

    def build() -> IvfSearch:
        search = IvfSearch(references, IvfSearch.build(references, 0, bench.threads))
        tuned_quality(search, references, race.queries[:1000], 1, _RECALL)  # As `index` does.
        return search

    seconds, _ = bench.timed(build, 1)
    tracemalloc.start()
    search = build()
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    def matches(queries: Vectors, effort: int) -> NDArray[Any]:
        return bench.nearest(search, queries, effort).rows[:, 0]

    return Contestant(f"{_OURS} ({path})", f"{search.efforts[-1]} cells", matches, seconds, held)


def _best_variants(race: Race) -> list[tuple[Contestant, Point]]:
    """Of each family, the fastest variant that reaches the recall, or else the one that comes closest."""
    floats = race.references.coordinates(np.float32)
    graphs = (build(race.bench, floats) for build in (peers.hnswlib_index, peers.faiss_graph))
    best: dict[str, tuple[Contestant, Point]] = {}
    for peer in chain(graphs, peers.faiss_lists(race.bench, floats)):
        entry = peer, race.screened(peer)
        best[peer.family] = min(
            best.get(peer.family, entry),
            entry,
            key=lambda each: (-min(each[1].quality.recall, _RECALL), each[1].seconds),
        )
    return list(best.values())


def _row(contestant: Contestant, point: Point, references: int) -> Row:
    return {
        "Index": contestant.family,
        "Best variant": contestant.variant,
        "Effort": point.quality.effort,
        "Recall": point.quality.recall,
        "Sum error, %": point.quality.sum_error * 100,
        "µs per query": point.seconds * 1e6,
        "Build, s": contestant.build_seconds,
        "Bytes per reference": contestant.bytes / references,
    }


def _targets(
    curves: dict[str, tuple[Contestant, list[Point]]], exact: dict[str, float], references: int
) -> Iterator[Target]:
    graph, (graph_point, *_) = curves["hnswlib"]
    faiss_seconds = min(
        points[0].seconds
        for peer, points in curves.values()
        if peer.family.startswith("faiss") and _reaches(peer, points[0])
    )
    for family, exact_seconds in exact.items():
        ours, (point, *_) = curves[family]
        name = family.removeprefix("nbnn ")
        yield Target(f"{name} against hnswlib", graph_point.seconds / point.seconds, 5)
        yield Target(f"{name} against the best of faiss", faiss_seconds / point.seconds, 1.5)
        yield Target(f"{name} against exact", exact_seconds / point.seconds, 10)
        yield Target(f"Building {name} against hnswlib", graph.build_seconds / ours.build_seconds, 10)
    yield Target("ivf's error in the sums", point.quality.sum_error * 100, 1, "%", at_most=True)
    yield Target("ivf's memory per descriptor", ours.bytes / references, 160, " bytes", at_most=True)


def _plot(curves: dict[str, list[Point]], machine: str, file: Path) -> None:
    with drawing(8.4, 4.4) as figure:
        axes = figure.subplots()
        for name, points in curves.items():
            ordered = sorted(points, key=lambda point: point.quality.effort)
            style: dict[str, Any] = (
                {"linewidth": 2.5, "marker": "o"}
                if name.startswith(_OURS)
                else {"linewidth": 1.2, "marker": "."}
            )
            axes.plot(
                [each.quality.recall for each in ordered],
                [each.seconds * 1e6 for each in ordered],
                label=name,
                **style,
            )
        axes.axvline(_RECALL, color="grey", linestyle=":", linewidth=1)
        axes.set(yscale="log", xlim=(0.5, 1), xlabel="Recall", ylabel="µs per query (lower is better)")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.grid(alpha=0.3)
        figure.suptitle(machine, fontsize=10)
        figure.legend(loc="outside right center")
        figure.savefig(file, dpi=110)
