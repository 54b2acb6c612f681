"""The Bayes classifier whose likelihoods are histograms."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.bayes.bins import MAX_BIN, Tally, bin_widths, bins_of, distinct_cells
from nbnn_cli.bayes.settings import HistogramSettings
from nbnn_cli.core.errors import NbnnError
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


@dataclass(frozen=True)
class HistogramBayes:
    features: list[str]
    classes: list[str]
    widths: NDArray[np.float64]
    priors: NDArray[np.float64]
    tallies: list[Tally]
    """The factors of the likelihood: one over all features, or if they are independent, one for each."""
    settings: HistogramSettings

    @classmethod
    def fit(
        cls,
        features: list[str],
        classes: list[str],
        values: NDArray[Any],
        labels: NDArray[Any],
        settings: HistogramSettings,
        widths: NDArray[np.float64] | None = None,
    ) -> Self:
        """Count `values` of shape (rows, features). `labels` are positions in `classes`, and all occur."""
        priors = class_priors(settings.priors, classes, np.bincount(labels))
        widths = bin_widths(values, settings) if widths is None else widths
        cells = bins_of(values, widths)
        for name, width, column in zip(features, widths, cells.T, strict=True):
            if max(column.max(), -column.min()) >= MAX_BIN:
                raise NbnnError(
                    f"Column {name!r} has values too large for bins of width {width:g}. "
                    f"Give a larger --bin-width, or leave it out of --features."
                )
        parts = np.hsplit(cells, len(features)) if settings.independent else [cells]
        tallies = [Tally.of_rows(part, labels) for part in parts]
        return cls(features, classes, widths, priors, tallies, settings)

    def over(self, subset: Sequence[int]) -> Self:
        """The model that these features alone would have given."""
        if self.settings.independent:
            tallies = [self.tallies[position] for position in subset]
        else:
            tallies = [self.tallies[0].over(subset)]
        features = [self.features[position] for position in subset]
        return type(self)(
            features, self.classes, self.widths[list(subset)], self.priors, tallies, self.settings
        )

    @functools.cached_property
    def class_sizes(self) -> NDArray[np.int64]:
        return np.bincount(self.tallies[0].labels, self.tallies[0].counts).astype(np.int64)

    @functools.cached_property
    def bin_range(self) -> NDArray[np.int64]:
        """The lowest and the highest occupied bin: (2, features)."""
        return np.hstack([[tally.cells.min(axis=0), tally.cells.max(axis=0)] for tally in self.tallies])

    def log_likelihoods(self, cells: NDArray[np.int64]) -> NDArray[np.float64]:
        """log P(cell | class), of shape (cells, classes).

        Each factor is (count + α) / (class size + α × cells in the training range). A factor whose range
        a cell lies outside says nothing of it and is left out. If all are, the likelihood is zero.
        """
        alpha = self.settings.smoothing
        total = np.zeros((len(cells), len(self.classes)))
        covered = np.zeros(len(cells), bool)
        parts = (np.hsplit(array, len(self.tallies)) for array in (cells, self.bin_range))
        for tally, part, (lowest, highest) in zip(self.tallies, *parts, strict=True):
            inside = ((part >= lowest) & (part <= highest)).all(axis=1)
            counts = tally.counts_at(part, len(self.classes))
            with np.errstate(divide="ignore"):
                # In logarithms, since the grid of many features has more cells than a float can count.
                added = np.log(alpha) + np.log(highest - lowest + 1).sum()
                factor = np.log(counts + alpha) - np.logaddexp(np.log(self.class_sizes), added)
            total += np.where(inside[:, None], factor, 0)
            covered |= inside
        total[~covered] = -np.inf
        return total

    def posteriors(self, cells: NDArray[np.int64]) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """P(class | cell), of shape (cells, classes), and which cells are unseen: those keep the priors."""
        likelihoods = self.log_likelihoods(cells)
        unseen = np.isneginf(likelihoods.max(axis=1))
        likelihoods[unseen] = 0
        joint = np.exp(likelihoods - likelihoods.max(axis=1, keepdims=True)) * self.priors
        return joint / joint.sum(axis=1, keepdims=True), unseen

    def decide(self, cells: NDArray[np.int64], wanted: int | None = None) -> Decisions:
        """The class of each cell, with the posterior of that class or else of the class `wanted`."""
        batches = []
        step = max(1, _BATCH_VALUES // len(self.classes))
        for start in range(0, len(cells), step):
            posteriors, unseen = self.posteriors(cells[start : start + step])
            labels = (posteriors >= posteriors.max(axis=1, keepdims=True) * (1 - _TIE)).argmax(axis=1)
            if self.settings.unseen == "first":
                labels[unseen] = 0
            chosen = posteriors[np.arange(len(labels)), labels if wanted is None else wanted]
            batches.append((labels, chosen, unseen))
        return Decisions(*map(np.concatenate, zip(*batches, strict=True)))

    def predict(self, values: NDArray[Any], wanted: int | None = None) -> Decisions:
        """`decide` for values of shape (rows, features). Rows that share a cell share the work."""
        rows = len(values)
        decisions = Decisions(np.empty(rows, np.intp), np.empty(rows), np.empty(rows, bool))
        step = max(1, _BATCH_VALUES // len(self.features))
        for start in range(0, rows, step):
            cells = bins_of(values[start : start + step], self.widths)
            distinct, numbers = distinct_cells(cells)
            for whole, part in zip(decisions, self.decide(distinct, wanted), strict=True):
                whole[start : start + step] = part[numbers]
        return decisions
