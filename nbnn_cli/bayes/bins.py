"""Rows as cells of a grid, of which only the occupied ones are ever held."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.bayes.settings import HistogramSettings

MAX_BIN = 2**52
"""From here on a float no longer tells neighbouring bins apart."""

GAP = -MAX_BIN - 1
"""Stands in place of a bin for a missing value."""

_EDGE_TOLERANCE = 1e-9  # In floating point, 0.3 / 0.1 falls just short of 3.
_SMALL_GRID = 1 << 16

_SKEW_BINS, _SKEW_GAIN = 32, 2
"""A feature is skewed if, on a logarithmic scale, its values use twice as many of 32 bins. Normal and
uniform values stay below that, and log-normal ones pass it."""


@dataclass(frozen=True)
class Grid:
    """The bins of each feature."""

    widths: NDArray[np.float64]
    limits: NDArray[np.int64]
    """The lowest and the highest bin, which also take all values beyond them: (2, features)."""
    warps: NDArray[np.float64]
    """A skewed feature is binned as asinh((value - centre) / scale). These are the centres and the scales:
    (2, features). Other features have the scale 0."""
    nominal: NDArray[np.bool_]
    """Which features are words. Their values number the words, and so have no order."""

    @classmethod
    def unlimited(cls, widths: NDArray[np.float64]) -> Self:
        limits = np.repeat([[-MAX_BIN], [MAX_BIN]], len(widths), axis=1)
        return cls(widths, limits, np.zeros(limits.shape), np.zeros(len(widths), bool))

    @classmethod
    def fit(cls, values: NDArray[Any], settings: HistogramSettings, nominal: Any = False) -> Self:
        """The grid for training values of shape (rows, features), in which NaN is a missing value.

        Outliers, such as 9999 for a missing value, have no say in a width, or all other rows would share one
        bin. They get a bin of their own, a little way beyond the others.
        """
        grid = cls.unlimited(np.where(nominal, 1, np.full(values.shape[1], float(settings.bin_width or 1))))
        grid.nominal[:] = nominal
        if settings.bin_width is not None:
            return grid
        bins = settings.bins or math.ceil(math.log2(len(values))) + 1  # Sturges' rule.
        for feature in np.flatnonzero(~grid.nominal & ~np.isnan(values).all(axis=0)):
            # A mark for missing values may fill many rows, so the two extremes count once each.
            column = values[:, feature]
            least, most = np.nanmin(column), np.nanmax(column)
            ordered = np.r_[least, np.sort(column[(column > least) & (column < most)]), most]
            usual = _without_outliers(ordered)
            if warp := _warp_for(usual):
                grid.warps[:, feature], ordered = warp, _warped(ordered, *warp)
                usual = _without_outliers(ordered)
            width = grid.widths[feature] = _round_width(usual, bins)
            lowest, highest = math.floor(usual[0] / width), math.floor(usual[-1] / width)
            margin = 2 + (highest - lowest) // 2
            if ordered[0] < usual[0]:
                grid.limits[0, feature] = lowest - margin
            if ordered[-1] > usual[-1]:
                grid.limits[1, feature] = highest + margin
        return grid

    def over(self, features: Sequence[int]) -> Self:
        return type(self)(*(getattr(self, each.name)[..., list(features)] for each in fields(self)))

    def scaled(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """Values of shape (rows, features), in units of bins."""
        with np.errstate(over="ignore"):
            scaled = np.divide(values, self.widths, order="F")  # What follows goes column by column.
        skewed = np.flatnonzero(self.warps[1])
        scaled[:, skewed] = _warped(values[:, skewed], *self.warps[:, skewed]) / self.widths[skewed]
        return scaled

    def values_at(self, scaled: NDArray[Any]) -> NDArray[np.float64]:
        """The inverse of `scaled`."""
        values, skewed = scaled * self.widths, np.flatnonzero(self.warps[1])
        values[:, skewed] = np.sinh(values[:, skewed]) * self.warps[1, skewed] + self.warps[0, skewed]
        return values

    def cells(self, values: NDArray[Any]) -> NDArray[np.int64]:
        """floor(value / width) within the limits, or GAP. Shape (rows, features)."""
        scaled = self.scaled(values)
        scaled += _EDGE_TOLERANCE
        lowest, highest = self.limits.astype(float)
        np.floor(scaled, out=scaled).clip(lowest, highest, out=scaled)
        return np.fmax(scaled, GAP, out=scaled).astype(np.int64)  # fmax replaces NaN.


def _warped(values: NDArray[Any], centre: Any, scale: Any) -> NDArray[np.float64]:
    """Linear within `scale` of the centre, and logarithmic further out on both sides."""
    with np.errstate(over="ignore"):
        return np.arcsinh(np.nan_to_num((values - centre) / scale, nan=np.nan))


def _warp_for(ordered: NDArray[Any]) -> tuple[float, float] | None:
    """For skewed values, the centre and the scale that spread them most evenly over bins."""
    sample = ordered[np.linspace(0, len(ordered) - 1, min(len(ordered), 1000)).astype(int)]
    needed = _SKEW_GAIN * _bins_used(sample)
    if needed > min(_SKEW_BINS, len(np.unique(sample))):
        return None
    used = {}
    for centre in sample[[0, len(sample) // 2, -1]]:
        warp = centre, np.quantile(np.abs(sample[sample != centre] / 2 - centre / 2), 0.1) * 2
        used[warp] = _bins_used(_warped(sample, *warp))
    best = max(used, key=used.__getitem__)
    return best if used[best] >= needed else None


def _bins_used(ordered: NDArray[Any]) -> float:
    """The perplexity of a histogram: how many bins the values would fill, if they filled them equally."""
    halves = ordered / 2 - ordered[0] / 2  # So that no difference overflows.
    counts = np.bincount((halves / (halves[-1] or 1) * (_SKEW_BINS - _EDGE_TOLERANCE)).astype(int))
    shares = counts[counts > 0] / len(ordered)
    return math.exp(-shares @ np.log(shares))


def _without_outliers(ordered: NDArray[Any]) -> NDArray[Any]:
    return ordered[_outliers_above(-ordered[::-1]) : len(ordered) - _outliers_above(ordered)]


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
        highest = self.cells.max(axis=0, initial=GAP)
        return np.array(
            [np.where(self.cells == GAP, highest, self.cells).min(axis=0, initial=MAX_BIN), highest]
        )

    def complete(self) -> Self:
        """Without the rows that lack a value."""
        kept = (self.cells != GAP).all(axis=1)
        return self if kept.all() else type(self)(self.cells[kept], self.labels[kept], self.counts[kept])

    def over(self, features: Sequence[int]) -> Self:
        """The tally of some features alone. Its cost depends on the cells, not on the rows counted."""
        return self.of_rows(self.cells[:, list(features)], self.labels, self.counts)

    def blurred(self, shares: NDArray[np.float64]) -> Self:
        """The tally of one feature, with each count shared out over the bins that are centred on its own."""
        if len(shares) == 1 or not len(self.cells):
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
