"""Binning of feature values, and sparse histograms over the bins.

A row's *cell* is the tuple of its bin numbers, one per feature. Only occupied cells are stored, so memory
does not grow with the size of the grid.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.bayes.settings import HistogramSettings

MAX_BIN = 2**52
"""The largest bin number. Beyond it, a float64 cannot tell neighbouring bins apart."""

GAP = -MAX_BIN - 1
"""The bin number of a missing value."""

_EDGE_TOLERANCE = 1e-9  # In floating point, 0.3 / 0.1 is just below 3.
_SMALL_GRID = 1 << 16
"""Up to this many possible keys, `_ranks` always uses a lookup table instead of sorting."""

_SKEW_BINS, _SKEW_GAIN = 32, 2
"""A feature is skewed if a log scale spreads its values over at least twice as many of 32 bins as a linear
scale does. Normal and uniform samples stay below that, and log-normal samples exceed it."""


@dataclass(frozen=True)
class Grid:
    """The binning of each feature: bin = floor(transformed value / width), clipped to the limits."""

    widths: NDArray[np.float64]
    """Shape (features,)."""
    limits: NDArray[np.int64]
    """Shape (2, features): the lowest and the highest bin, which also collect all values beyond them."""
    warps: NDArray[np.float64]
    """Shape (2, features): the centre and the scale of the transform asinh((value - centre) / scale), which
    is applied to skewed features. A scale of 0 means no transform."""
    nominal: NDArray[np.bool_]
    """Shape (features,): which features are categorical. Their values are category codes, with no order."""

    @classmethod
    def unlimited(cls, widths: NDArray[np.float64]) -> Self:
        """A grid with the given bin widths, and no limits, transforms or categorical features."""
        limits = np.repeat([[-MAX_BIN], [MAX_BIN]], len(widths), axis=1)
        return cls(widths, limits, np.zeros(limits.shape), np.zeros(len(widths), bool))

    @classmethod
    def fit(cls, values: NDArray[Any], settings: HistogramSettings, nominal: Any = False) -> Self:
        """Choose the bins for training values of shape (rows, features), in which NaN is a missing value.

        Outliers, such as 9999 for "missing", are ignored in choosing a width, because otherwise all other
        rows would share one bin. They are collected in a bin of their own, a little beyond the others.
        """
        grid = cls.unlimited(np.where(nominal, 1, np.full(values.shape[1], float(settings.bin_width or 1))))
        grid.nominal[:] = nominal
        if settings.bin_width is not None:
            return grid
        bins = settings.bins or math.ceil(math.log2(len(values))) + 1  # Sturges' rule.
        for feature in np.flatnonzero(~grid.nominal & ~np.isnan(values).all(axis=0)):
            # Count the minimum and the maximum only once, since a code for "missing" may fill many rows.
            column = values[:, feature]
            least, most = np.nanmin(column), np.nanmax(column)
            ordered = np.r_[least, np.sort(column[(column > least) & (column < most)]), most]
            inliers = _without_outliers(ordered)
            if warp := _warp_for(inliers):
                grid.warps[:, feature], ordered = warp, _warped(ordered, *warp)
                inliers = _without_outliers(ordered)
            width = grid.widths[feature] = _round_width(inliers, bins)
            lowest, highest = math.floor(inliers[0] / width), math.floor(inliers[-1] / width)
            margin = 2 + (highest - lowest) // 2
            if ordered[0] < inliers[0]:
                grid.limits[0, feature] = lowest - margin
            if ordered[-1] > inliers[-1]:
                grid.limits[1, feature] = highest + margin
        return grid

    def over(self, features: Sequence[int]) -> Self:
        """The grid of a subset of the features."""
        return type(self)(*(getattr(self, each.name)[..., list(features)] for each in fields(self)))

    def scaled(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """Convert values of shape (rows, features) to fractional bin numbers."""
        with np.errstate(over="ignore"):
            scaled = np.divide(values, self.widths, order="F")  # Later steps work column by column.
        skewed = np.flatnonzero(self.warps[1])
        scaled[:, skewed] = _warped(values[:, skewed], *self.warps[:, skewed]) / self.widths[skewed]
        return scaled

    def values_at(self, scaled: NDArray[Any]) -> NDArray[np.float64]:
        """The inverse of `scaled`."""
        values, skewed = scaled * self.widths, np.flatnonzero(self.warps[1])
        values[:, skewed] = np.sinh(values[:, skewed]) * self.warps[1, skewed] + self.warps[0, skewed]
        return values

    def cells(self, values: NDArray[Any]) -> NDArray[np.int64]:
        """The bin number of each value, or GAP where it is missing. Shape (rows, features)."""
        scaled = self.scaled(values)
        scaled += _EDGE_TOLERANCE
        lowest, highest = self.limits.astype(float)
        np.floor(scaled, out=scaled).clip(lowest, highest, out=scaled)
        return np.fmax(scaled, GAP, out=scaled).astype(np.int64)  # fmax replaces NaN.


def _warped(values: NDArray[Any], centre: Any, scale: Any) -> NDArray[np.float64]:
    """The asinh transform: about linear within `scale` of the centre, and logarithmic further out."""
    with np.errstate(over="ignore"):
        return np.arcsinh(np.nan_to_num((values - centre) / scale, nan=np.nan))


def _warp_for(ordered: NDArray[Any]) -> tuple[float, float] | None:
    """The (centre, scale) that spreads the sorted values most evenly, or None if they are not skewed.

    The minimum, the median and the maximum are tried as centres. The scale is the 10th percentile of the
    distances from the centre.
    """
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
    """The effective number of bins that the sorted values occupy: the perplexity of their histogram."""
    halves = ordered / 2 - ordered[0] / 2  # Halved, so that no difference overflows.
    counts = np.bincount((halves / (halves[-1] or 1) * (_SKEW_BINS - _EDGE_TOLERANCE)).astype(int))
    shares = counts[counts > 0] / len(ordered)
    return math.exp(-shares @ np.log(shares))


def _without_outliers(ordered: NDArray[Any]) -> NDArray[Any]:
    return ordered[_outliers_above(-ordered[::-1]) : len(ordered) - _outliers_above(ordered)]


def _outliers_above(ordered: NDArray[Any]) -> int:
    """Count the outliers at the top of the sorted values.

    They are the values in the highest tenth that lie above a gap more than twice as wide as the range below
    the gap. That range is measured from the 10th percentile.
    """
    tenth = (len(ordered) + 5) // 10
    top = ordered[len(ordered) - tenth - 1 :] / 4  # Quartered, so that no difference overflows.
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
        return 1.0  # Narrower bins would leave empty bins between the integers.
    widths = (float(f"{digit}e{math.floor(math.log10(ideal))}") for digit in (1, 2, 5, 10))
    return min(widths, key=lambda width: abs(math.log(width / ideal)))


def distinct_cells(cells: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """A faster `np.unique(cells, axis=0, return_inverse=True)`, which avoids sorting whole rows.

    Each row is encoded as one mixed-radix integer, with a digit per column. When another digit would
    overflow, the integers so far are replaced by their ranks, so the grid may be of any size.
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
    """The dense rank of each key, and the number of distinct keys. All keys are in `range(span)`."""
    if span <= max(_SMALL_GRID, 4 * len(keys)):  # A lookup table takes linear time, unlike sorting.
        occupied = np.zeros(span, bool)
        occupied[keys] = True
        ranks = np.cumsum(occupied) - 1
        return ranks[keys], int(ranks[-1]) + 1
    distinct, ranks = np.unique(keys, return_inverse=True)
    return ranks, len(distinct)


@dataclass(frozen=True)
class Tally:
    """A sparse histogram of every class: one entry for each pair of cell and class that occurs."""

    cells: NDArray[np.int64]
    """Bin numbers, of shape (entries, features)."""
    labels: NDArray[np.int64]
    """Class indices, of shape (entries,)."""
    counts: NDArray[Any]
    """Row counts, of shape (entries,). They are integers unless the histogram was blurred."""

    @classmethod
    def of_rows(
        cls, cells: NDArray[np.int64], labels: NDArray[Any], counts: NDArray[Any] | None = None
    ) -> Self:
        """Count rows, given their cells of shape (rows, features), their labels and optional weights."""
        entries, numbers = distinct_cells(np.vstack([cells.T, labels]).T)
        totals = np.bincount(numbers, counts)
        return cls(entries[:, :-1], entries[:, -1], totals if counts is None else totals.astype(counts.dtype))

    @functools.cached_property
    def bin_range(self) -> NDArray[np.int64]:
        """The lowest and the highest occupied bin of each feature, of shape (2, features)."""
        highest = self.cells.max(axis=0, initial=GAP)
        return np.array(
            [np.where(self.cells == GAP, highest, self.cells).min(axis=0, initial=MAX_BIN), highest]
        )

    def complete(self) -> Self:
        """The histogram of the rows that have no missing value."""
        kept = (self.cells != GAP).all(axis=1)
        return self if kept.all() else type(self)(self.cells[kept], self.labels[kept], self.counts[kept])

    def over(self, features: Sequence[int]) -> Self:
        """The marginal histogram of some features. The cost depends on the entries, not on the rows."""
        return self.of_rows(self.cells[:, list(features)], self.labels, self.counts)

    def blurred(self, shares: NDArray[np.float64]) -> Self:
        """Convolve the histogram of one feature with the kernel `shares`, whose length is odd."""
        if len(shares) == 1 or not len(self.cells):
            return self
        cells = self.cells + np.arange(len(shares)) - len(shares) // 2
        labels = np.repeat(self.labels, len(shares))
        return self.of_rows(cells.reshape(-1, 1), labels, np.outer(self.counts, shares).ravel())

    def cell_sizes(self) -> NDArray[np.int64]:
        """The number of rows in each occupied cell, summed over the classes."""
        return np.bincount(distinct_cells(self.cells)[1], self.counts).astype(np.int64)

    def counts_at(self, cells: NDArray[np.int64], classes: int) -> NDArray[np.float64]:
        """Look up the counts of any cells, occupied or not. Returns shape (cells, classes)."""
        return self.counts_by_number(distinct_cells(np.concatenate([self.cells, cells]))[1], classes)

    def counts_by_number(self, numbers: NDArray[np.int64], classes: int) -> NDArray[np.float64]:
        """Like `counts_at`, but for cells that are already numbered, with equal numbers for equal cells.

        `numbers` has one item for each entry of this histogram, followed by one for each cell to look up.
        """
        own, asked = numbers[: len(self.cells)], numbers[len(self.cells) :]
        rows = np.full(numbers.max() + 1, len(asked))  # An extra last row collects the entries not looked up.
        rows[asked] = np.arange(len(asked))
        counts = np.bincount(rows[own] * classes + self.labels, self.counts, (len(asked) + 1) * classes)
        return counts.reshape(-1, classes)[rows[asked]].astype(float, copy=False)
