"""Dividing labelled rows into parts that each hold their share of every class.

scikit-learn's StratifiedGroupKFold does much the same. It is not used, because importing it takes longer than
the whole of the learning in an update, and because distances of format version 1 must get the same folds.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def stratified_folds(
    labels: NDArray[Any], groups: NDArray[Any] | None, folds: int, seed: int
) -> NDArray[np.int64]:
    """The fold of each row, from 0 to `folds - 1`. Rows that share a group number share a fold.

    A fold lacks a class that has fewer groups than there are folds, and may even be empty.
    """
    random, folds = np.random.default_rng(seed), min(folds, max(len(labels), 1))
    if groups is not None:
        return _grouped_folds(labels, groups, folds, random)
    # Dealing goes on from one class to the next, which also evens out the sizes of the folds.
    numbers = np.empty(len(labels), np.int64)
    numbers[_by_class(labels, random)] = np.arange(len(labels)) % folds
    return numbers


def class_fraction(labels: NDArray[Any], fraction: float, seed: int | None) -> NDArray[np.bool_]:
    """Marks a fraction of each class: its first rows, or with a seed, rows drawn at random.

    Counts are rounded down, but a class of two rows or more has some marked and some not.
    """
    order = _by_class(labels, None if seed is None else np.random.default_rng(seed))
    sizes = np.bincount(labels)
    marked = np.zeros(len(labels), bool)
    for start, size in zip(np.cumsum(sizes) - sizes, sizes, strict=True):
        count = int(round(fraction * size, 6))  # 0.29 × 100 falls just short of 29.
        marked[order[start : start + min(max(count, 1), max(size - 1, 0))]] = True
    return marked


def _by_class(labels: NDArray[Any], random: np.random.Generator | None) -> NDArray[np.intp]:
    """Row numbers sorted by class, and shuffled within each class if there is a generator."""
    order = np.argsort(labels, kind="stable")
    if random is not None:
        for members in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
            random.shuffle(members)
    return order


def _grouped_folds(
    labels: NDArray[Any], groups: NDArray[Any], folds: int, random: np.random.Generator
) -> NDArray[np.int64]:
    """Largest groups first, each to the fold that so far has the least of its classes."""
    classes, class_of_row = np.unique(labels, return_inverse=True)
    names, group_of_row = np.unique(groups, return_inverse=True)
    members = np.zeros((len(names), len(classes)), np.int64)
    np.add.at(members, (group_of_row, class_of_row), 1)
    shares = members / members.sum(axis=0) ** 2.0  # A small class weighs as much as a large one.

    held = np.zeros((folds, len(classes)), np.int64)
    fold_of_group = np.empty(len(names), np.int64)
    for group in np.lexsort((random.permutation(len(names)), -members.sum(axis=1))):
        fold = np.lexsort((held.sum(axis=1), held @ shares[group]))[0]
        fold_of_group[group] = fold
        held[fold] += members[group]
    return fold_of_group[group_of_row]


def class_by_class(truth: NDArray[Any]) -> NDArray[np.intp]:
    """All rows, in this order: the first of every class, then the second of every class, and so on."""
    by_class = np.argsort(truth, kind="stable")
    ranks = np.arange(len(truth)) - np.searchsorted(truth[by_class], truth[by_class])
    return by_class[np.argsort(ranks, kind="stable")]
