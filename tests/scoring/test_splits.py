from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbnn_cli.core.settings import SplitSettings
from nbnn_cli.scoring.splits import TooFew, split_parts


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
    assert len(set(zip(groups, parts, strict=True))) == len(set(groups))
    assert Counter(zip(labels, parts, strict=True))["a", "train"] >= 10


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
