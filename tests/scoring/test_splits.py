import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbnn_cli.core.settings import SplitSettings
from nbnn_cli.scoring import splits
from nbnn_cli.scoring.splits import TooFew


def split_parts(labels, groups, settings):
    names = [f"photo {number}" for number in range(len(labels))]
    return splits.split_parts(names, labels, list(groups), settings, "" if settings.test else "test")


def members(parts, part):
    return {number for number, each in enumerate(parts) if each == part}


def test_counts_are_per_class_and_the_seed_decides():
    labels, groups = ["a"] * 10 + ["b"] * 20, np.arange(30)
    parts = split_parts(labels, groups, SplitSettings(3, 2, 4))
    sizes = {"train": 3, "tune": 2, "test": 4}
    expected = {(label, part): size for label in "ab" for part, size in sizes.items()}
    assert Counter(zip(labels, parts, strict=True)) == expected | {("a", ""): 1, ("b", ""): 11}
    assert parts == split_parts(labels, groups, SplitSettings(3, 2, 4))
    assert parts != split_parts(labels, groups, SplitSettings(3, 2, 4, seed=1))


@pytest.mark.parametrize("size", range(2, 12))
def test_fractions_that_add_up_to_one_use_every_photo(size):
    parts = Counter(split_parts(["a"] * size, np.arange(size), SplitSettings(0.5, test=0.5)))
    assert sorted(parts.values()) == [size // 2, size - size // 2]


@given(st.integers(0, 10**6))
def test_a_group_stays_in_one_part(seed):
    random = np.random.default_rng(seed)
    groups = random.integers(0, 40, 80)
    labels = ["ab"[(group + (random.random() < 0.1)) % 2] for group in groups]
    parts = split_parts(labels, groups, SplitSettings(10, 5, seed=seed))
    placed = {(group, part) for group, part in zip(groups, parts, strict=True) if part}
    assert len(placed) == len(dict(placed))
    assert Counter(zip(labels, parts, strict=True))["a", "train"] == 10


@given(st.integers(0, 10**6), st.sampled_from([(1, 2, 5, 10), (0.1, 0.15, 0.4)]))
def test_train_parts_are_nested_and_leave_the_others_alone(seed, sizes):
    random = np.random.default_rng(seed)
    groups = random.integers(0, 60, 90)
    labels = ["ab"[(group + (random.random() < 0.1)) % 2] for group in groups]
    drawn = [split_parts(labels, groups, SplitSettings(size, 3, 0.2, seed)) for size in sizes]
    for smaller, larger in itertools.pairwise(drawn):
        assert members(smaller, "train") <= members(larger, "train")
        assert all(members(smaller, part) == members(larger, part) for part in ("tune", "test"))


@given(
    st.integers(0, 10**6),
    st.integers(10, 30),
    st.sampled_from([(3, 2, 5), (4, 0, None), (0.3, 0, 0.3), (0.5, 0, 0.5)]),
)
def test_a_new_photo_displaces_at_most_one_in_each_part(seed, count, sizes):
    labels = ["a"] * 10 + ["b"] * (count + 1)
    before, after = (
        split_parts(some, range(len(some)), SplitSettings(*sizes, seed)) for some in (labels[:-1], labels)
    )
    assert before[:10] == after[:10]
    assert all(len(members(before, part) - members(after, part)) <= 1 for part in ("train", "tune", "test"))


def test_every_photo_is_as_likely_to_be_drawn():
    drawn = [split_parts(["a"] * 5, range(5), SplitSettings(1, test=2, seed=seed)) for seed in range(1000)]
    assert np.mean(np.array(drawn) == "train", axis=0) == pytest.approx(0.2, abs=0.04)
    assert np.mean(np.array(drawn) == "test", axis=0) == pytest.approx(0.4, abs=0.05)


@pytest.mark.parametrize("seed", range(10))
def test_large_groups_leave_no_part_empty(seed):
    parts = split_parts(["a"] * 12, [0] + [1] * 5 + [2] * 6, SplitSettings(2, 2, 2, seed))
    assert {"train", "tune", "test"} <= set(parts)


def test_one_group_cannot_fill_two_parts():
    with pytest.raises(TooFew) as refusal:
        split_parts(["a"] * 4 + ["b"] * 4, np.array([0, 1, 2, 3, 4, 4, 4, 4]), SplitSettings(2, test=2))
    assert refusal.value.label == "b"


@pytest.mark.parametrize("sizes", [(2, 3, 5), (0.2, 0.3, 0.5)])
def test_the_rest_can_be_a_multiple_of_the_chosen_class(sizes):
    labels, groups = ["bike"] * 10 + ["background"] * 25, np.arange(35)
    parts = split_parts(labels, groups, SplitSettings(*sizes, against_rest="bike", rest_ratio=2))
    assert Counter(parts[:10]) == {"train": 2, "tune": 3, "test": 5}
    assert Counter(parts[10:]) == {"train": 4, "tune": 6, "test": 10, "": 5}
    with pytest.raises(TooFew):
        split_parts(labels, groups, SplitSettings(*sizes, against_rest="bike", rest_ratio=3))
