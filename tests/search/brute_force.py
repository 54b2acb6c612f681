"""The plain twin of every search."""

import numpy as np

from nbnn_cli.search.vectors import NOT_FOUND, Neighbours


def all_distances(queries, references):
    """(queries, references), with NOT_FOUND within a group. Float64 holds these integers exactly."""
    left, right = queries.coordinates(np.float64), references.coordinates(np.float64)
    distances = (left**2).sum(axis=1)[:, None] + (right**2).sum(axis=1) - 2 * left @ right.T
    return np.where(queries.groups[:, None] == references.groups, NOT_FOUND, distances).astype(np.int64)


def k_least(distances, k, order):
    """Among equals, the reference that comes first in `order` wins."""
    padded = np.pad(distances[:, order], ((0, 0), (0, k)), constant_values=NOT_FOUND)
    columns = np.argsort(padded, axis=1, kind="stable")[:, :k]
    least = np.take_along_axis(padded, columns, 1)
    return Neighbours(least, np.where(least < NOT_FOUND, np.pad(order, (0, k))[columns], -1))


def brute_force(queries, references, k):
    return k_least(all_distances(queries, references), k, np.arange(len(references)))


def assert_same(found, expected):
    np.testing.assert_array_equal(found.distances, expected.distances)
    np.testing.assert_array_equal(found.rows, expected.rows)
