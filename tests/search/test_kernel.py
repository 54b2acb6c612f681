"""Every way to scan cells gives what brute force gives, ties included."""

import functools
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from nbnn_cli.core.descriptors import stored_vectors, unit_rows
from nbnn_cli.core.errors import NbnnError
from nbnn_cli.search import native
from nbnn_cli.search.blas import BlasCells
from nbnn_cli.search.exact import ExactSearch
from nbnn_cli.search.vectors import NO_GROUP, NOT_FOUND, Vectors
from tests.search import drivers
from tests.search.brute_force import all_distances, assert_same, brute_force, k_least


def sift_like(random, shape):
    values = random.random(shape) ** 3 + 1e-9
    return np.minimum(250 * values / np.linalg.norm(values, axis=1, keepdims=True), 127).astype(np.uint8)


def barely_narrow(random, shape):
    """Four entries of 127 in the same half of their quads: the most that AVX2's 16-bit sums must hold."""
    values = np.zeros(shape, np.uint8)
    values[:, [column for column in (0, 1, 4, 5) if column < shape[1]]] = 127
    return values * (random.random(shape) < 0.9)


BYTES = {
    "sift": sift_like,
    "barely narrow": barely_narrow,
    "small with large norms": lambda random, shape: random.integers(100, 128, shape, np.uint8),
    "any": lambda random, shape: random.integers(0, 256, shape, np.uint8),
    "extreme": lambda random, shape: random.choice(np.array([0, 255, 255], np.uint8), shape),
    "ties": lambda random, shape: (random.random(shape) < 2 / shape[1]).astype(np.uint8),
    "duplicates": lambda random, shape: sift_like(random, (3, shape[1]))[random.integers(0, 3, shape[0])],
}


def token_like(random, shape):
    values = random.standard_normal(shape) + 1
    return stored_vectors(unit_rows(values * random.choice([-1, 1], (shape[0], 1))), "int8")


def barely_narrow_signed(random, shape):
    """A squared norm just below 2^15, all in the same half of the quads, in pairs that nearly overflow."""
    values = np.zeros(shape, np.int8)
    for column, value in zip((0, 1, 4, 5, 8, 9, 12, 13), (64, 63) * 4, strict=True):
        values[:, column : column + 1] = value
    return values * random.choice(np.array([-1, 1], np.int8), (shape[0], 1))


def spikes(random, shape):
    """Two neighbours of 127: a small norm, but their products overflow 16 bits."""
    values = np.zeros(shape, np.int8)
    values[:, :2] = random.choice([-127, 127], (shape[0], 1))
    return values


SIGNED_BYTES = {
    "tokens": token_like,
    "barely narrow signed": barely_narrow_signed,
    "spikes": spikes,
    "small signed with large norms": lambda random, shape: random.integers(10, 40, shape, np.int8),
    "any signed": lambda random, shape: random.integers(-128, 128, shape, np.int8),
    "extreme signed": lambda random, shape: random.choice(np.array([-128, 127], np.int8), shape),
}
VALUES = BYTES | SIGNED_BYTES | {"signed": lambda random, shape: random.integers(-200, 200, shape, np.int16)}


class Case(NamedTuple):
    seed: int = 0
    references: int = 100
    queries: int = 13
    dimensions: int = 128
    reference_values: str = "sift"
    query_values: str = "sift"
    k: int = 1
    cells: int = 1
    groups: int = 3
    farthest_place: int = 0

    def vectors(self, random, count, values, lowest_group):
        reach = self.farthest_place
        return Vectors(
            VALUES[values](random, (count, self.dimensions)),
            random.integers(lowest_group, self.groups, count, np.int32),
            random.integers(-reach, reach + 1, (count, 2), np.int16) if reach else None,
        )

    def check(self, scanner):
        random = np.random.default_rng(self.seed)
        references = self.vectors(random, self.references, self.reference_values, 0)
        queries = self.vectors(random, self.queries, self.query_values, NO_GROUP)
        cell_of = random.integers(0, self.cells, self.references)
        order = np.argsort(cell_of, kind="stable")
        shuffled = random.random((self.queries, self.cells)).argsort(axis=1).astype(np.int32)
        probed = shuffled[:, : random.integers(1, self.cells + 1)]

        cells = scanner(references, order, np.bincount(cell_of, minlength=self.cells))
        reachable = (probed[:, :, None] == cell_of).any(axis=1)
        distances = np.where(reachable, all_distances(queries, references), NOT_FOUND)
        assert_same(cells.scan(queries, probed, self.k), k_least(distances, self.k, order))


def cases(values):
    """Sizes lie around those of a block (16), a tile (6 or 12), the piles (32) and a strip (1,024)."""
    return st.builds(
        Case,
        seed=st.integers(0, 1 << 30),
        references=st.integers(0, 70) | st.integers(70, 2200),
        queries=st.integers(0, 27),
        dimensions=st.sampled_from([1, 3, 7, 64, 127, 128, 128, 216, 384]),
        reference_values=values,
        query_values=values,
        k=st.sampled_from([1, 1, 1, 2, 11, 32, 33, 101]),
        cells=st.sampled_from([1, 1, 2, 9]),
        groups=st.sampled_from([1, 3, 50]),
        farthest_place=st.sampled_from([0, 0, 90, 1250]),
    )


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return functools.cache(lambda name: drivers.build(name, tmp_path_factory.mktemp(name)))


@pytest.fixture(
    scope="module",
    params=[
        "blas",
        *(path + driver for path in ("avx512", "avx512bw", "avx2", "neon") for driver in ("", "-sanitised")),
        "avx512-simde",
        "avx512bw-simde",
        "neon-qemu",
    ],
)
def scanner(request, built):
    path, _, driver = request.param.partition("-")
    if driver in ("", "sanitised") and path not in native.available_paths():
        pytest.skip(f"this CPU or this install has no {path}")
    if driver:
        with drivers.running([*built(driver), path]) as run:
            yield functools.partial(native.NativeCells, run=run)
    else:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("NBNN_KERNEL", path)
            yield BlasCells if path == native.BLAS else native.NativeCells


@settings(max_examples=100)
@given(cases(st.just("sift") | st.sampled_from(list(BYTES))))
@example(Case(references=0, k=2))
@example(Case(queries=0))
@example(Case(references=2100, queries=25, farthest_place=90))
@example(Case(references=2100, k=11))
@example(Case(references=1024, k=32, reference_values="duplicates"))
@example(Case(reference_values="barely narrow", query_values="barely narrow"))
@example(Case(dimensions=native.MAX_BYTES, reference_values="extreme", query_values="extreme", k=100))
def test_bytes_match_brute_force(scanner, case):
    case.check(scanner)


def signed(values, query_values=None, **fields):
    return Case(reference_values=values, query_values=query_values or values, **fields)


@settings(max_examples=50)
@given(cases(st.just("tokens") | st.sampled_from(list(SIGNED_BYTES))))
@example(signed("tokens", references=2100, dimensions=384, farthest_place=90))
@example(signed("tokens", references=5, k=11))
@example(signed("tokens", "any signed", references=5, k=11))
@example(signed("barely narrow signed", k=100))
@example(signed("spikes", k=100))
@example(signed("spikes", "barely narrow signed", k=100))
@example(signed("extreme signed", dimensions=native.MAX_BYTES, k=100))
def test_signed_bytes_match_brute_force(scanner, case):
    case.check(scanner)


@settings(max_examples=25)
@given(cases(st.just("signed")))
@example(Case(references=2100, queries=600, reference_values="signed", query_values="signed", k=2))
@example(signed("signed", dimensions=native.MAX_BYTES // 2, farthest_place=5120, k=100))
def test_shorts_match_brute_force(scanner, case):
    case.check(scanner)


def test_descriptors_too_long_for_the_kernel_are_searched_too():
    case, random = Case(dimensions=native.MAX_BYTES + 1), np.random.default_rng(0)
    references, queries = (case.vectors(random, count, "any", 0) for count in (40, 5))
    assert_same(ExactSearch(references).nearest(queries, 2), brute_force(queries, references, 2))


@pytest.mark.parametrize("other", [Case(dimensions=64), Case(farthest_place=9), Case(query_values="signed")])
def test_queries_of_another_layout_are_refused(other):
    random = np.random.default_rng(0)
    search = ExactSearch(Case().vectors(random, 20, "sift", 0))
    with pytest.raises(ValueError, match="queries are"):
        search.nearest(other.vectors(random, 5, other.query_values, 0), 1)


def test_a_path_that_cannot_run_is_explained(monkeypatch):
    monkeypatch.setenv("NBNN_KERNEL", "altivec")
    with pytest.raises(NbnnError, match=r"NBNN_KERNEL=altivec cannot run here.*blas"):
        native.active_path()
