"""Stratified cross-validation folds and stratified subsets.

scikit-learn's StratifiedGroupKFold is similar. It is not used because importing it takes longer than all the
learning in an update, and because distances files of format version 1 must keep the same folds.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def stratified_folds(
    labels: NDArray[Any], groups: NDArray[Any] | None, folds: int, seed: int
) -> NDArray[np.int64]:
    """Assign each row to a fold, so that every fold has about the same share of each class.

    `labels`, `groups` and the result have shape (rows,). Rows of the same group get the same fold. If a class
    has fewer groups than there are folds, some folds lack that class, and a fold may even be empty.
    """
    random, folds = np.random.default_rng(seed), min(folds, max(len(labels), 1))
    if groups is not None:
        return _grouped_folds(labels, groups, folds, random)
    # Round-robin assignment continues from one class to the next, which also evens out the fold sizes.
    numbers = np.empty(len(labels), np.int64)
    numbers[_by_class(labels, random)] = np.arange(len(labels)) % folds
    return numbers


def class_fraction(labels: NDArray[Any], fraction: float, seed: int | None) -> NDArray[np.bool_]:
    """Select a fraction of each class: its first rows, or random rows if a seed is given.

    Returns a mask of shape (rows,). Counts are rounded down, but a class of two or more rows always has at
    least one row selected and one not.
    """
    order = _by_class(labels, None if seed is None else np.random.default_rng(seed))
    sizes = np.bincount(labels)
    marked = np.zeros(len(labels), bool)
    for start, size in zip(np.cumsum(sizes) - sizes, sizes, strict=True):
        count = int(round(fraction * size, 6))  # In floating point, 0.29 × 100 is just below 29.
        marked[order[start : start + min(max(count, 1), max(size - 1, 0))]] = True
    return marked


def _by_class(labels: NDArray[Any], random: np.random.Generator | None) -> NDArray[np.intp]:
    """Row indices sorted by class, and shuffled within each class unless `random` is None."""
    order = np.argsort(labels, kind="stable")
    if random is not None:
        for members in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
            random.shuffle(members)
    return order


def _grouped_folds(
    labels: NDArray[Any], groups: NDArray[Any], folds: int, random: np.random.Generator
) -> NDArray[np.int64]:
    """Assign groups greedily, largest first, each to the fold that so far has least of its classes."""
    classes, class_of_row = np.unique(labels, return_inverse=True)
    names, group_of_row = np.unique(groups, return_inverse=True)
    members = np.zeros((len(names), len(classes)), np.int64)
    np.add.at(members, (group_of_row, class_of_row), 1)
    # Normalised, so that small and large classes count equally.
    shares = members / members.sum(axis=0) ** 2.0

    held = np.zeros((folds, len(classes)), np.int64)
    fold_of_group = np.empty(len(names), np.int64)
    for group in np.lexsort((random.permutation(len(names)), -members.sum(axis=1))):
        fold = np.lexsort((held.sum(axis=1), held @ shares[group]))[0]
        fold_of_group[group] = fold
        held[fold] += members[group]
    return fold_of_group[group_of_row]


def class_by_class(truth: NDArray[Any]) -> NDArray[np.intp]:
    """Row indices that interleave the classes: the first row of each class, then the second, and so on."""
    by_class = np.argsort(truth, kind="stable")
    ranks = np.arange(len(truth)) - np.searchsorted(truth[by_class], truth[by_class])
    return by_class[np.argsort(ranks, kind="stable")]
