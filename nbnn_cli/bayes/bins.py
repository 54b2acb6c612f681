"""Rows as cells of a grid, of which only the occupied ones are ever held."""

import functools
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


@dataclass(frozen=True)
class Grid:
    """The bins of each feature."""

    widths: NDArray[np.float64]
    limits: NDArray[np.int64]
    """The lowest and the highest bin, which also take all values beyond them: (2, features)."""

    @classmethod
    def unlimited(cls, widths: NDArray[np.float64]) -> Self:
        return cls(widths, np.repeat([[-MAX_BIN], [MAX_BIN]], len(widths), axis=1))

    @classmethod
    def fit(cls, values: NDArray[Any], settings: HistogramSettings) -> Self:
        """The grid for training values of shape (rows, features).

        Outliers, such as 9999 for a missing value, have no say in a width, or all other rows would share one
        bin. They get a bin of their own, a little way beyond the others.
        """
        if settings.bin_width is not None:
            return cls.unlimited(np.full(values.shape[1], float(settings.bin_width)))
        bins = settings.bins or math.ceil(math.log2(len(values))) + 1  # Sturges' rule.
        grid = cls.unlimited(np.empty(values.shape[1]))
        for feature, column in enumerate(values.T):
            # A mark for missing values may fill many rows, so the two extremes count once each.
            least, most = column.min(), column.max()
            ordered = np.r_[least, np.sort(column[(column > least) & (column < most)]), most]
            below, above = _outliers_above(-ordered[::-1]), _outliers_above(ordered)
            usual = ordered[below : len(ordered) - above]
            width = grid.widths[feature] = _round_width(usual, bins)
            lowest, highest = math.floor(usual[0] / width), math.floor(usual[-1] / width)
            margin = 2 + (highest - lowest) // 2
            if below:
                grid.limits[0, feature] = lowest - margin
            if above:
                grid.limits[1, feature] = highest + margin
        return grid

    def over(self, features: Sequence[int]) -> Self:
        return type(self)(self.widths[list(features)], self.limits[:, list(features)])

    def cells(self, values: NDArray[Any]) -> NDArray[np.int64]:
        """floor(value / width), within the limits. Shape (rows, features)."""
        with np.errstate(over="ignore"):
            scaled = np.divide(values, self.widths, order="F")  # What follows goes column by column.
        scaled += _EDGE_TOLERANCE
        lowest, highest = self.limits.astype(float)
        return np.floor(scaled, out=scaled).clip(lowest, highest, out=scaled).astype(np.int64)


def _outliers_above(ordered: NDArray[Any]) -> int:
    """How many of the highest tenth of the values lie beyond a gap twice as wide as the range below it."""
    tenth = (len(ordered) + 5) // 10
    top = ordered[len(ordered) - tenth - 1 :] / 4  # So that no difference overflows.
    ranges = top[:-1] - ordered[tenth] / 4
    gaps = np.flatnonzero((np.diff(top) > 2 * ranges) & (ranges > 0))
    return tenth - int(gaps[0]) if len(gaps) else 0


def _round_width(column: NDArray[Any], bins: int) -> float:
    """The width of the form 1, 2 or 5 × 10ⁿ that comes closest to giving this many bins."""
    ideal = float(column.max() / bins - column.min() / bins)
    if ideal < 1e-300:
        return max(1.0, abs(float(column[0])))
    ideal = max(ideal, float(np.abs(column).max()) / (MAX_BIN / 4))
    if ideal < 1 and np.array_equal(column, np.floor(column)):
        return 1.0  # Narrower bins would leave empty ones between the whole numbers.
    widths = (float(f"{digit}e{math.floor(math.log10(ideal))}") for digit in (1, 2, 5, 10))
    return min(widths, key=lambda width: abs(math.log(width / ideal)))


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
    counts: NDArray[Any]
    """Whole numbers, unless the tally is blurred."""

    @classmethod
    def of_rows(
        cls, cells: NDArray[np.int64], labels: NDArray[Any], counts: NDArray[Any] | None = None
    ) -> Self:
        """Each row counts once, or as often as `counts` says."""
        entries, numbers = distinct_cells(np.vstack([cells.T, labels]).T)
        totals = np.bincount(numbers, counts)
        return cls(entries[:, :-1], entries[:, -1], totals if counts is None else totals.astype(counts.dtype))

    @functools.cached_property
    def bin_range(self) -> NDArray[np.int64]:
        """The lowest and the highest occupied bin: (2, features)."""
        return np.array([self.cells.min(axis=0), self.cells.max(axis=0)])

    def over(self, features: Sequence[int]) -> Self:
        """The tally of some features alone. Its cost depends on the cells, not on the rows counted."""
        return self.of_rows(self.cells[:, list(features)], self.labels, self.counts)

    def blurred(self, shares: NDArray[np.float64]) -> Self:
        """The tally of one feature, with each count shared out over the bins that are centred on its own."""
        if len(shares) == 1:
            return self
        cells = self.cells + np.arange(len(shares)) - len(shares) // 2
        labels = np.repeat(self.labels, len(shares))
        return self.of_rows(cells.reshape(-1, 1), labels, np.outer(self.counts, shares).ravel())

    def cell_sizes(self) -> NDArray[np.int64]:
        """The rows of all classes in each occupied cell."""
        return np.bincount(distinct_cells(self.cells)[1], self.counts).astype(np.int64)

    def counts_at(self, cells: NDArray[np.int64], classes: int) -> NDArray[np.float64]:
        """The counts of any cells, occupied or not: (cells, classes)."""
        return self.counts_by_number(distinct_cells(np.concatenate([self.cells, cells]))[1], classes)

    def counts_by_number(self, numbers: NDArray[np.int64], classes: int) -> NDArray[np.float64]:
        """`counts_at`, given a number for the cell of each entry, and after those for each cell asked for."""
        own, asked = numbers[: len(self.cells)], numbers[len(self.cells) :]
        rows = np.full(numbers.max() + 1, len(asked))  # A spare last row takes the entries nobody asked for.
        rows[asked] = np.arange(len(asked))
        counts = np.bincount(rows[own] * classes + self.labels, self.counts, (len(asked) + 1) * classes)
        return counts.reshape(-1, classes)[rows[asked]].astype(float, copy=False)
