"""ivf and hnsw against exact search, and the traps of hnswlib."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from nbnn_cli.core.settings import ExtractSettings
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.inputs.pictures import read_picture
from nbnn_cli.search import native
from nbnn_cli.search.backends import BACKENDS, backend_class, chosen_backend
from nbnn_cli.search.exact import ExactSearch
from nbnn_cli.search.hnsw import HnswSearch
from nbnn_cli.search.ivf import IvfSearch
from nbnn_cli.search.kmeans import kmeans, nearest_centres
from nbnn_cli.search.tuning import Quality, measured_quality, tuned_quality
from nbnn_cli.search.vectors import NOT_FOUND, Neighbours, Vectors
from tests.search.brute_force import all_distances, assert_same, brute_force

APPROXIMATE = pytest.mark.parametrize("backend", ["ivf", "hnsw"])
EVERY = pytest.mark.parametrize("backend", BACKENDS)


def clustered(count, seed, dtype=np.uint8, placed=False):
    """Points near a 6-d subspace of 32 dimensions, in ten groups."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(count, 6)) @ np.random.default_rng(0).normal(size=(6, 32)) * 4
    values += random.normal(size=values.shape) * 2
    values = np.clip(values + 35, 0, 127) if dtype == np.uint8 else values
    places = random.integers(-20, 20, (count, 2), np.int16) if placed else None
    return Vectors(values.astype(dtype), random.integers(0, 10, count, np.int32), places)


def built(backend, references):
    search = backend_class(backend)
    return search(references, search.build(references, 0, 1))


def assert_truthful(found, queries, references):
    """Every match is another group's, lies at the distance stated, and comes once and in order."""
    assert (found.rows >= 0).all()
    assert (references.groups[found.rows] != queries.groups[:, None]).all()
    actual = np.take_along_axis(all_distances(queries, references), found.rows, 1)
    np.testing.assert_array_equal(found.distances, actual)
    assert (np.diff(found.distances) >= 0).all()
    assert (np.diff(np.sort(found.rows)) > 0).all()


@APPROXIMATE
@pytest.mark.parametrize(
    ("k", "dtype", "placed"), [(1, np.uint8, False), (11, np.uint8, True), (1, np.int16, True)]
)
def test_the_tuned_recall_holds_on_other_queries(backend, k, dtype, placed):
    references, sample, queries = (clustered(size, size, dtype, placed) for size in (3000, 600, 500))
    search = built(backend, references)
    quality = tuned_quality(search, references, sample, k, 0.9)
    assert quality.recall >= 0.9 and quality.sum_error <= 0.01
    assert quality.effort <= {"ivf": 29, "hnsw": 40}[backend]

    found = search.nearest(queries, k, quality.effort)
    assert_truthful(found, queries, references)
    fresh = measured_quality(found, ExactSearch(references).nearest(queries, k), quality.effort)
    assert fresh.recall >= 0.86 and fresh.sum_error <= 0.015


@pytest.fixture(scope="module")
def scenes(data):
    """Real SIFT, with the flat patches of skies."""
    files = [file for folder in sorted((data / "scenes").glob("*/")) for file in sorted(folder.iterdir())[:2]]
    described = Extractor(ExtractSettings(step=16)).describe([read_picture(file, 320) for file in files])
    parts = [each["sift"].vectors for each in described]
    return Vectors.joined([Vectors(part, np.full(len(part), at, np.int32)) for at, part in enumerate(parts)])


@APPROXIMATE
def test_leave_one_out_on_real_descriptors(backend, scenes):
    search = built(backend, scenes)
    effort = tuned_quality(search, scenes, scenes[::11], 1, 0.9).effort
    queries = scenes[5::11]
    found = search.nearest(queries, 1, effort)
    assert_truthful(found, queries, scenes)
    quality = measured_quality(found, ExactSearch(scenes).nearest(queries, 1), effort)
    assert quality.recall >= 0.87 and quality.sum_error <= 0.015


@APPROXIMATE
def test_a_group_that_fills_the_neighbourhood_is_passed_over(backend):
    others, random = clustered(600, 1), np.random.default_rng(0)
    own = Vectors(random.integers(100, 104, (600, 32), np.uint8), np.full(600, 99, np.int32))
    references = Vectors.joined([own, others])
    search = built(backend, references)
    assert_truthful(search.nearest(own[:50], 2, search.efforts[0]), own[:50], references)
    # And is back for the next query.
    assert (search.nearest(own[:50].ungrouped(), 1, search.efforts[-1]).distances == 0).all()


@EVERY
@pytest.mark.parametrize("count", [1, 2, 5, 40])
@pytest.mark.parametrize("values", ["distinct", "equal", "zero"])
def test_more_neighbours_than_there_are(backend, count, values):
    references, queries = clustered(count, 1), clustered(30, 2)
    if values != "distinct":
        references.values[:] = values == "equal"
    found = built(backend, references).nearest(queries, 50, 10)
    np.testing.assert_array_equal(found.distances, brute_force(queries, references, 50).distances)
    np.testing.assert_array_equal(found.rows < 0, found.distances == NOT_FOUND)


@EVERY
def test_no_queries(backend):
    found = built(backend, clustered(100, 1)).nearest(clustered(0, 2), 3, 2)
    assert found.distances.shape == found.rows.shape == (0, 3)


@EVERY
def test_queries_of_another_length_are_refused(backend):
    queries = Vectors(np.ones((3, 16), np.uint8), np.zeros(3, np.int32))
    with pytest.raises(ValueError, match="queries are"):
        built(backend, clustered(100, 1)).nearest(queries, 1, 2)


@EVERY
def test_results_depend_on_neither_threads_nor_batches(backend):
    references, queries = clustered(1500, 1), clustered(400, 2)
    queries = Vectors.joined([queries, queries.ungrouped()])
    search = built(backend, references)
    jobs = [(slice(start, start + 50), effort) for start in range(0, 800, 50) for effort in (2, 12)] * 3
    expected = {effort: search.nearest(queries, 2, effort) for effort in (2, 12)}
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda job: search.nearest(queries[job[0]], 2, job[1]), jobs)
        for (some, effort), found in zip(jobs, results, strict=True):
            assert_same(found, Neighbours(*(column[some] for column in expected[effort])))


@APPROXIMATE
def test_builds_repeat_on_any_path_and_any_number_of_threads(backend, monkeypatch):
    references = clustered(4500, 1, placed=True)
    first = backend_class(backend).build(references, 7, 1)
    monkeypatch.setenv("NBNN_KERNEL", native.BLAS)
    np.testing.assert_equal(backend_class(backend).build(references, 7, 3), first)


@APPROXIMATE
def test_the_state_of_other_references_is_refused(backend):
    search = backend_class(backend)
    with pytest.raises(ValueError):
        search(clustered(90, 1), search.build(clustered(100, 1), 0, 1))


def test_ivf_with_every_cell_is_exact():
    references, queries = clustered(900, 1), clustered(100, 2)
    search = built("ivf", references)
    found = search.nearest(queries, 3, search.efforts[-1])
    np.testing.assert_array_equal(found.distances, brute_force(queries, references, 3).distances)


def test_ivf_refuses_a_cell_that_does_not_exist():
    references = clustered(100, 1)
    state = IvfSearch.build(references, 0, 1)
    state["cells"][0] = len(state["centres"])
    with pytest.raises(ValueError, match="needs a cell"):
        IvfSearch(references, state)


def test_hnsw_keeps_one_node_for_repeats_and_remembers_their_groups():
    distinct = clustered(200, 1)
    references = Vectors(np.tile(distinct.values, (20, 1)), np.repeat(np.arange(20, dtype=np.int32), 200))
    state = HnswSearch.build(references, 0, 1)
    assert len(state["element_levels"]) == 200
    queries = references[::7]
    found = HnswSearch(references, state).nearest(queries, 3, 20)
    assert_truthful(found, queries, references)
    assert not found.distances.any()


def test_hnsw_always_reaches_the_zero_descriptor():
    references = clustered(1000, 1)
    references.values[:300] = 0
    state = HnswSearch.build(references, 0, 1)
    assert len(state["element_levels"]) == 700
    queries = Vectors(np.eye(32, dtype=np.uint8) * 3, np.zeros(32, np.int32))
    found = HnswSearch(references, state).nearest(queries, 1, 1)
    assert_truthful(found, queries, references)
    assert (found.distances == 9).all()


@pytest.mark.parametrize("array", ["data_level0", "link_lists", "element_levels", "label_lookup_internal"])
def test_hnsw_refuses_a_truncated_graph(array):
    references = clustered(300, 1)
    state = HnswSearch.build(references, 0, 1)
    with pytest.raises(ValueError, match="does not fit"):
        HnswSearch(references, state | {array: state[array][:-1]})


def test_hnsw_applies_its_effort_after_being_restored():
    references, queries = clustered(3000, 1), clustered(300, 2).ungrouped()
    search, truth = built("hnsw", references), brute_force(queries, references, 1)
    low, high = (measured_quality(search.nearest(queries, 1, ef), truth, ef).recall for ef in (1, 200))
    assert low < 0.9 and high > 0.99


def test_kmeans_finds_separate_clusters():
    labels = np.arange(600) % 3
    noise = np.random.default_rng(0).integers(0, 5, (600, 8))
    vectors = Vectors((labels[:, None] * 50 + noise).astype(np.uint8), np.zeros(600, np.int32))
    centres = kmeans(vectors, 20, 0, 1)
    assigned = centres.values[nearest_centres(vectors, centres, 2)]
    assert len(centres) <= 20
    np.testing.assert_array_equal(assigned[:, 0] // 50, labels)


def test_quality_counts_ties_as_found_and_sees_one_large_miss():
    rows = np.zeros((100, 1), np.int32)
    truth = Neighbours(np.full((100, 1), 10), rows)
    found = Neighbours(np.where(np.arange(100)[:, None] == 0, 510, 10), rows + 1)
    quality = measured_quality(found, truth, 3)
    assert quality == Quality(3, 0.99, 0.5)
    assert not quality.reaches(0.9)


@pytest.mark.parametrize(
    ("asked", "references", "recall", "expected"),
    [
        ("auto", 100, 0.9, "exact"),
        ("auto", 100_000, 0.9, "ivf"),
        ("auto", 100_000, 1.0, "exact"),
        ("hnsw", 100, 0.9, "hnsw"),
        ("hnsw", 0, 0.9, "exact"),
    ],
)
@pytest.mark.parametrize("dtype", ["uint8", "float16"])
def test_the_choice_of_backend(asked, references, recall, dtype, expected):
    assert chosen_backend(asked, references, dtype, recall) == expected
