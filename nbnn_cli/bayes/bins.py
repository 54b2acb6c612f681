"""Rows as cells of a grid, of which only the occupied ones are ever held."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.bayes.settings import HistogramSettings

MAX_BIN = 2**52
"""From here on a float no longer tells neighbouring bins apart."""

_EDGE_TOLERANCE = 1e-9  # In floating point, 0.3 / 0.1 falls just short of 3.
_SMALL_GRID = 1 << 16


def bin_widths(values: NDArray[Any], settings: HistogramSettings) -> NDArray[np.float64]:
    """The width of each feature's bins, for training values of shape (rows, features)."""
    if settings.bin_width is not None:
        return np.full(values.shape[1], float(settings.bin_width))
    bins = settings.bins or math.ceil(math.log2(len(values))) + 1  # Sturges' rule.
    return np.array([_round_width(column, bins) for column in values.T])


def _round_width(column: NDArray[Any], bins: int) -> float:
    """The width of the form 1, 2 or 5 × 10ⁿ that comes closest to giving this many bins."""
    ideal = float(column.max() / bins - column.min() / bins)
    if ideal < 1e-300:
        return max(1.0, abs(float(column[0])))
    if ideal < 1 and np.array_equal(column, np.floor(column)):
        return 1.0  # Narrower bins would leave empty ones between the whole numbers.
    widths = (float(f"{digit}e{math.floor(math.log10(ideal))}") for digit in (1, 2, 5, 10))
    return min(widths, key=lambda width: abs(math.log(width / ideal)))


def bins_of(values: NDArray[Any], widths: NDArray[np.float64]) -> NDArray[np.int64]:
    """floor(value / width), limited to ±MAX_BIN. Shape (rows, features)."""
    with np.errstate(over="ignore"):
        scaled = np.divide(values, widths, order="F")  # What follows goes column by column.
    scaled += _EDGE_TOLERANCE
    return np.floor(scaled, out=scaled).clip(-MAX_BIN, MAX_BIN, out=scaled).astype(np.int64)


def distinct_cells(cells: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """`np.unique(cells, axis=0, return_inverse=True)`, without its slow sort of whole rows.

    Each row is read as the digits of one integer. When a further digit would overflow, the integers so far
    are replaced by their ranks, so the size of the grid never matters.
    """
    keys, span = np.zeros(len(cells), np.int64), 1
    for column in cells.T:
        digits = column - column.min()
        base = int(digits.max()) + 1
        if span * base >= 2**63:
            keys, span = _ranks(keys, span)
            digits, base = _ranks(digits, base)
        keys, span = keys * base + digits, span * base
    numbers, distinct = _ranks(keys, span)
    examples = np.empty(distinct, np.intp)
    examples[numbers] = np.arange(len(numbers))
    return cells[examples], numbers


def _ranks(keys: NDArray[np.int64], span: int) -> tuple[NDArray[np.int64], int]:
    if span <= max(_SMALL_GRID, 4 * len(keys)):  # Marking takes linear time, which sorting does not.
        occupied = np.zeros(span, bool)
        occupied[keys] = True
        ranks = np.cumsum(occupied) - 1
        return ranks[keys], int(ranks[-1]) + 1
    distinct, ranks = np.unique(keys, return_inverse=True)
    return ranks, len(distinct)


@dataclass(frozen=True)
class Tally:
    """How many rows of each class fell in each cell: one entry per pair of cell and class that occurs."""

    cells: NDArray[np.int64]
    """Bin numbers: (entries, features)."""
    labels: NDArray[np.int64]
    counts: NDArray[np.int64]

    @classmethod
    def of_rows(
        cls, cells: NDArray[np.int64], labels: NDArray[Any], counts: NDArray[Any] | None = None
    ) -> Self:
        """Each row counts once, or as often as `counts` says."""
        entries, numbers = distinct_cells(np.vstack([cells.T, labels]).T)
        return cls(entries[:, :-1], entries[:, -1], np.bincount(numbers, counts).astype(np.int64))

    def over(self, features: Sequence[int]) -> Self:
        """The tally of some features alone. Its cost depends on the cells, not on the rows counted."""
        return self.of_rows(self.cells[:, list(features)], self.labels, self.counts)

    def cell_sizes(self) -> NDArray[np.int64]:
        """The rows of all classes in each occupied cell."""
        return np.bincount(distinct_cells(self.cells)[1], self.counts).astype(np.int64)

    def counts_at(self, cells: NDArray[np.int64], classes: int) -> NDArray[np.int64]:
        """The counts of any cells, occupied or not: (cells, classes)."""
        distinct, numbers = distinct_cells(np.concatenate([self.cells, cells]))
        own, asked = np.split(numbers, [len(self.cells)])
        rows = np.full(len(distinct), len(cells))  # A spare last row takes the entries nobody asked for.
        rows[asked] = np.arange(len(cells))
        counts = np.zeros((len(cells) + 1, classes), np.int64)
        counts[rows[own], self.labels] = self.counts
        return counts[rows[asked]]
