"""The Bayes classifier whose likelihoods are histograms.

    P(class | cell) ∝ prior × Π (count + α) / (class size + α × cells in the training range)

The product has one factor for a joint histogram, or one for each independent feature. `Factor` is one of
them, and `HistogramBayes.decide` picks the class. A missing value is left out of its row, which is then
judged by the histograms of the features that it has.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.bayes.bins import GAP, MAX_BIN, Grid, Tally, distinct_cells
from nbnn_cli.bayes.settings import HistogramSettings
from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.limits import MAX_BLURRED_BINS
from nbnn_cli.learning.priors import class_priors

_BATCH_VALUES = 1 << 21
_TIE = 1e-12  # Log posteriors this close differ only by rounding, which must not break the tie.


class Decisions(NamedTuple):
    """One entry per row."""

    labels: NDArray[np.intp]
    probability: NDArray[np.float64]
    """The posterior of the label, or of the class that was asked for."""
    unseen: NDArray[np.bool_]
    """Whether the histograms had nothing to say, so that the rule for unseen cells decided."""


def log_shares(
    counts: NDArray[np.float64], class_sizes: NDArray[Any], smoothing: float, bins: NDArray[np.int64]
) -> NDArray[np.float64]:
    """The logarithm of a factor, for counts of shape (cells, classes) on a grid of `bins` per feature."""
    with np.errstate(divide="ignore"):
        # In logarithms, since the grid of many features has more cells than a float can count.
        added = np.log(smoothing) + np.log(bins).sum()
        return np.log(counts + smoothing) - np.logaddexp(np.log(class_sizes), added)


@dataclass(frozen=True)
class Factor:
    """One histogram for each class, over one feature or several."""

    tally: Tally
    class_sizes: NDArray[Any]
    """Of the rows that have all of its features."""
    smoothing: float
    own_share: float
    """How much of a row blurring has left in its own cell."""

    def log_likelihoods(
        self, cells: NDArray[np.int64], own: NDArray[Any] | None = None
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Of shape (cells, classes), and which cells are in the training range. The others get zeros.

        If the cells are those of training rows, `own` may give their labels: each row is then left out of the
        counts by which it is judged.
        """
        if not len(self.tally.cells):
            return np.zeros((len(cells), len(self.class_sizes))), np.zeros(len(cells), bool)
        counts, sizes = self.tally.counts_at(cells, len(self.class_sizes)), self.class_sizes
        if own is not None:
            is_own = own[:, None] == np.arange(len(sizes))
            counts, sizes = np.maximum(counts - self.own_share * is_own, 0), sizes - is_own
        lowest, highest = self.tally.bin_range
        inside = ((cells >= lowest) & (cells <= highest)).all(axis=1)
        # A class that never has this feature is equally likely anywhere.
        absent, bins = self.class_sizes == 0, highest - lowest + 1
        logs = log_shares(counts, np.maximum(sizes, 1), self.smoothing, bins)
        logs[:, absent] = -np.log(bins).sum()
        return np.where(inside[:, None], logs, 0), inside


@dataclass(frozen=True)
class HistogramBayes:
    features: list[str]
    classes: list[str]
    grid: Grid
    priors: NDArray[np.float64]
    tallies: list[Tally]
    """One over all features, or if they are independent, one for each."""
    settings: HistogramSettings

    @classmethod
    def fit(
        cls,
        features: list[str],
        classes: list[str],
        values: NDArray[Any],
        labels: NDArray[Any],
        settings: HistogramSettings,
        nominal: Any = False,
        grid: Grid | None = None,
    ) -> Self:
        """Count `values` of shape (rows, features). `labels` are positions in `classes`, and all occur.

        `nominal` says of each feature whether its values number some words.
        """
        priors = class_priors(settings.priors, classes, np.bincount(labels))
        grid = grid or Grid.fit(values, settings, nominal)
        cells = grid.cells(values)
        for position in np.flatnonzero(~grid.nominal & (cells != GAP).any(axis=0)):
            name, width, column = features[position], grid.widths[position], cells[:, position]
            lowest, highest = column[column != GAP].min(), column.max()
            if max(highest, -lowest) >= MAX_BIN:
                raise NbnnError(
                    f"Column {name!r} has values too large for bins of width {width:g}. "
                    "Give a larger --bin-width, or leave it out of --features."
                )
            if settings.blur * (highest - lowest) > MAX_BLURRED_BINS:
                raise NbnnError(
                    f"--blur {settings.blur:g} reaches over more than {MAX_BLURRED_BINS} bins of column "
                    f"{name!r}. Use wider bins."
                )
        parts = np.hsplit(cells, len(features)) if settings.independent else [cells]
        tallies = [Tally.of_rows(part, labels) for part in parts]
        return cls(features, classes, grid, priors, tallies, settings)

    def over(self, subset: Sequence[int]) -> Self:
        """The model that these features alone would have given."""
        if self.settings.independent:
            tallies = [self.tallies[position] for position in subset]
        else:
            tallies = [self.tallies[0].over(subset)]
        features = [self.features[position] for position in subset]
        return type(self)(features, self.classes, self.grid.over(subset), self.priors, tallies, self.settings)

    @functools.cached_property
    def class_sizes(self) -> NDArray[np.int64]:
        return np.bincount(self.tallies[0].labels, self.tallies[0].counts).astype(np.int64)

    @functools.cached_property
    def bin_range(self) -> NDArray[np.int64]:
        """The lowest and the highest occupied bin: (2, features)."""
        return np.hstack([tally.bin_range for tally in self.tallies])

    @functools.cached_property
    def factors(self) -> list[Factor]:
        factors = []
        for tally, is_nominal in zip(self.tallies, self.grid.nominal, strict=False):
            tally, blur, smoothing = tally.complete(), self.settings.blur, self.settings.smoothing
            if blur and is_nominal:  # Words have no neighbours to blur over, so Laplace's rule stands in.
                blur, smoothing = 0, max(smoothing, 1)
            lowest, highest = tally.bin_range[:, 0]
            shares = _triangle(blur * (highest - lowest + 1))
            sizes = np.bincount(tally.labels, tally.counts, len(self.classes))
            factors.append(Factor(tally.blurred(shares), sizes, smoothing, shares.max()))
        return factors

    def log_likelihoods(
        self, cells: NDArray[np.int64], own: NDArray[Any] | None = None
    ) -> NDArray[np.float64]:
        """log P(cell | class), of shape (cells, classes). `own` is as for a factor.

        A factor whose range a cell lies outside says nothing of it and is left out. If all are, the
        likelihood is zero.
        """
        total = np.zeros((len(cells), len(self.classes)))
        if len(self.tallies) < len(self.features) and (cells == GAP).any():
            patterns, numbers = distinct_cells((cells != GAP).astype(np.int64))
            for number, known in enumerate(map(np.flatnonzero, patterns)):
                rows = np.flatnonzero(numbers == number)
                asked = cells[rows[:, None], known], None if own is None else own[rows]
                total[rows] = self.over(known.tolist()).log_likelihoods(*asked) if len(known) else -np.inf
            return total
        covered = np.zeros(len(cells), bool)
        for factor, part in zip(self.factors, np.hsplit(cells, len(self.factors)), strict=True):
            logs, inside = factor.log_likelihoods(part, own)
            total += logs
            covered |= inside
        total[~covered] = -np.inf
        return total

    def posteriors(
        self, log_likelihoods: NDArray[np.float64]
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """P(class | cell), of shape (cells, classes), and which cells are unseen: those keep the priors."""
        highest = log_likelihoods.max(axis=1, keepdims=True)
        unseen = np.isneginf(highest)
        joint = (np.exp(log_likelihoods - np.where(unseen, 0, highest)) + unseen) * self.priors
        return joint / joint.sum(axis=1, keepdims=True), unseen[:, 0]

    def decide(self, log_likelihoods: NDArray[np.float64], wanted: int | None = None) -> Decisions:
        """The class of each cell, with the posterior of that class or else of the class `wanted`."""
        posteriors, unseen = self.posteriors(log_likelihoods)
        labels = (posteriors >= posteriors.max(axis=1, keepdims=True) * (1 - _TIE)).argmax(axis=1)
        if self.settings.unseen == "first":
            labels[unseen] = 0
        chosen = posteriors[np.arange(len(labels)), labels if wanted is None else wanted]
        return Decisions(labels, chosen, unseen)

    def predict(self, values: NDArray[Any], wanted: int | None = None) -> Decisions:
        """`decide` for values of shape (rows, features). Rows that share a cell share the work."""
        rows = len(values)
        decisions = Decisions(np.empty(rows, np.intp), np.empty(rows), np.empty(rows, bool))
        step = max(1, _BATCH_VALUES // max(len(self.features), len(self.classes)))
        for start in range(0, rows, step):
            distinct, numbers = distinct_cells(self.grid.cells(values[start : start + step]))
            parts = self.decide(self.log_likelihoods(distinct), wanted)
            for whole, part in zip(decisions, parts, strict=True):
                whole[start : start + step] = part[numbers]
        return decisions


def _triangle(reach: float) -> NDArray[np.float64]:
    """Shares that fall evenly from the middle bin, and would be zero `reach` bins to either side of it."""
    side = max(math.ceil(reach) - 1, 0)
    heights = max(reach, 1) - np.abs(np.arange(-side, side + 1))
    return heights / heights.sum()
