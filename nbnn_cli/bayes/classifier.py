"""A Bayes classifier whose class likelihoods are histograms with additive smoothing α.

    P(class | cell) ∝ prior × Π (count + α) / (class size + α × cells in the training range)

The product has a single factor for a joint histogram, or one factor per feature if the features are treated
as independent (naive Bayes). `Factor` is one factor, and `HistogramBayes.decide` picks the class. A row with
missing values is classified by the features that it has.

A cell is *unseen* if its likelihood is zero under every class. The setting `unseen` then decides the label.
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
"""Prediction works in batches whose largest array has about this many values."""
_TIE = 1e-12  # Posteriors within this relative difference are tied: rounding must not pick the winner.


class Decisions(NamedTuple):
    """The predictions for some rows. Each array has shape (rows,)."""

    labels: NDArray[np.intp]
    probability: NDArray[np.float64]
    """The posterior of the predicted class, or of the class `wanted` if one was given."""
    unseen: NDArray[np.bool_]
    """Whether the row's cell was unseen, so that the rule for unseen cells chose the label."""


def log_shares(
    counts: NDArray[np.float64], class_sizes: NDArray[Any], smoothing: float, bins: NDArray[np.int64]
) -> NDArray[np.float64]:
    """The log of one factor of the likelihood. `counts` and the result have shape (cells, classes).

    `bins` is the number of bins in the training range of each of the factor's features.
    """
    with np.errstate(divide="ignore"):
        # Work in logarithms, because with many features the number of cells overflows a float.
        added = np.log(smoothing) + np.log(bins).sum()
        return np.log(counts + smoothing) - np.logaddexp(np.log(class_sizes), added)


@dataclass(frozen=True)
class Factor:
    """One factor of the likelihood: a histogram for each class, over one or more features."""

    tally: Tally
    class_sizes: NDArray[Any]
    """Shape (classes,): the number of training rows that have a value for all the factor's features."""
    smoothing: float
    own_share: float
    """The fraction of a row's count that remains in its own cell after blurring."""

    def log_likelihoods(
        self, cells: NDArray[np.int64], own: NDArray[Any] | None = None
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Return log likelihoods of shape (cells, classes), and a mask of the cells in the training range.

        Cells outside the range get zeros. For leave-one-out estimates on training rows, pass their labels as
        `own`: each row is then subtracted from the counts of its class.
        """
        if not len(self.tally.cells):
            return np.zeros((len(cells), len(self.class_sizes))), np.zeros(len(cells), bool)
        counts, sizes = self.tally.counts_at(cells, len(self.class_sizes)), self.class_sizes
        if own is not None:
            is_own = own[:, None] == np.arange(len(sizes))
            counts, sizes = np.maximum(counts - self.own_share * is_own, 0), sizes - is_own
        lowest, highest = self.tally.bin_range
        inside = ((cells >= lowest) & (cells <= highest)).all(axis=1)
        # A class that has no value for this feature gets a uniform distribution.
        absent, bins = self.class_sizes == 0, highest - lowest + 1
        logs = log_shares(counts, np.maximum(sizes, 1), self.smoothing, bins)
        logs[:, absent] = -np.log(bins).sum()
        return np.where(inside[:, None], logs, 0), inside


@dataclass(frozen=True)
class HistogramBayes:
    """A fitted histogram Bayes classifier."""

    features: list[str]
    classes: list[str]
    grid: Grid
    priors: NDArray[np.float64]
    tallies: list[Tally]
    """One joint histogram of all features, or one histogram per feature if they are independent."""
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
        """Fit to `values` of shape (rows, features), and `labels` of shape (rows,).

        Labels are indices into `classes`, and every class must occur. `nominal` marks the categorical
        features. Unless a `grid` is given, it is fitted to the values.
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
        """The model restricted to a subset of the features, as if it had been fitted to those alone."""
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
        """The lowest and the highest occupied bin of each feature, of shape (2, features)."""
        return np.hstack([tally.bin_range for tally in self.tallies])

    @functools.cached_property
    def factors(self) -> list[Factor]:
        factors = []
        for tally, is_nominal in zip(self.tallies, self.grid.nominal, strict=False):
            tally, blur, smoothing = tally.complete(), self.settings.blur, self.settings.smoothing
            if blur and is_nominal:  # Categories have no neighbours, so use Laplace smoothing instead.
                blur, smoothing = 0, max(smoothing, 1)
            lowest, highest = tally.bin_range[:, 0]
            shares = _triangle(blur * (highest - lowest + 1))
            sizes = np.bincount(tally.labels, tally.counts, len(self.classes))
            factors.append(Factor(tally.blurred(shares), sizes, smoothing, shares.max()))
        return factors

    def log_likelihoods(
        self, cells: NDArray[np.int64], own: NDArray[Any] | None = None
    ) -> NDArray[np.float64]:
        """log P(cell | class), of shape (cells, classes). For `own`, see `Factor.log_likelihoods`.

        A factor is skipped for the cells outside its training range. If every factor is skipped, the
        likelihood is zero.
        """
        total = np.zeros((len(cells), len(self.classes)))
        # A joint histogram is marginalised over the missing features, once per pattern of them.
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
        """Return P(class | cell) of shape (cells, classes), and a mask of the unseen cells.

        The posteriors of an unseen cell are the priors.
        """
        highest = log_likelihoods.max(axis=1, keepdims=True)
        unseen = np.isneginf(highest)
        joint = (np.exp(log_likelihoods - np.where(unseen, 0, highest)) + unseen) * self.priors
        return joint / joint.sum(axis=1, keepdims=True), unseen[:, 0]

    def decide(self, log_likelihoods: NDArray[np.float64], wanted: int | None = None) -> Decisions:
        """Pick the most probable class of each cell. Ties go to the first.

        The reported probability is that of the class `wanted` if it is given, otherwise of the predicted
        class.
        """
        posteriors, unseen = self.posteriors(log_likelihoods)
        labels = (posteriors >= posteriors.max(axis=1, keepdims=True) * (1 - _TIE)).argmax(axis=1)
        if self.settings.unseen == "first":
            labels[unseen] = 0
        chosen = posteriors[np.arange(len(labels)), labels if wanted is None else wanted]
        return Decisions(labels, chosen, unseen)

    def predict(self, values: NDArray[Any], wanted: int | None = None) -> Decisions:
        """Classify values of shape (rows, features). Each distinct cell is evaluated once per batch."""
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
    """A triangular kernel that sums to 1, and falls to zero at `reach` bins from its centre."""
    side = max(math.ceil(reach) - 1, 0)
    heights = max(reach, 1) - np.abs(np.arange(-side, side + 1))
    return heights / heights.sum()
