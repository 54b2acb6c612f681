"""Incremental computation of the test rows' likelihoods for many feature subsets in turn.

Consecutive subsets in a study mostly differ by one feature. The partial result for the features that they
share is cached, so each subset costs about as much as one feature, whatever its size.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.bayes.bins import GAP, distinct_cells
from nbnn_cli.bayes.classifier import HistogramBayes, log_shares
from nbnn_cli.scoring.subsets import Subset

_State = tuple[NDArray[Any], NDArray[np.bool_]]
"""A partial result: an array that the subclass defines, and a mask of the test cells within range."""


class SubsetLikelihoods(ABC):
    """A function from a feature subset to the test cells' log likelihoods, of shape (cells, classes)."""

    def __init__(self, model: HistogramBayes, cells: NDArray[np.int64], empty: _State) -> None:
        self._model, self._cells, self._empty = model, cells, empty
        self._previous: set[int] = set()
        self._shared: set[int] = set()
        self._shared_state = empty

    @staticmethod
    def of(model: HistogramBayes, cells: NDArray[np.int64]) -> Callable[[Subset], NDArray[np.float64]]:
        """Create the function that suits `model`, for test cells of shape (cells, features)."""
        if model.settings.independent:
            return _Independent(model, cells)
        # With missing values, each subset is estimated from different rows, so nothing can be cached.
        if (cells == GAP).any() or (model.tallies[0].cells == GAP).any():
            return lambda subset: model.over(subset).log_likelihoods(cells[:, subset])
        return _Joint(model, cells)

    def __call__(self, subset: Subset) -> NDArray[np.float64]:
        """The same as `model.over(subset).log_likelihoods(cells[:, subset])`."""
        shared = self._previous.intersection(subset)
        if not self._shared <= shared:
            self._shared, self._shared_state = set(), self._empty
        self._shared_state = self._add_features(self._shared_state, shared - self._shared)
        self._shared, self._previous = shared, set(subset)
        partial, covered = self._add_features(self._shared_state, self._previous - shared)
        return np.where(covered[:, None], self._log_likelihoods(partial, subset), -np.inf)

    def _add_features(self, state: _State, features: Iterable[int]) -> _State:
        for feature in sorted(features):
            state = self._add_feature(state, feature)
        return state

    @abstractmethod
    def _add_feature(self, state: _State, feature: int) -> _State: ...

    @abstractmethod
    def _log_likelihoods(self, partial: NDArray[Any], subset: Subset) -> NDArray[np.float64]: ...


class _Independent(SubsetLikelihoods):
    """For naive Bayes. The partial result is the sum of the log factors, of shape (cells, classes)."""

    def __init__(self, model: HistogramBayes, cells: NDArray[np.int64]) -> None:
        empty = np.zeros((len(cells), len(model.classes))), np.zeros(len(cells), bool)
        super().__init__(model, cells, empty)
        self._tables = []
        for factor, column in zip(model.factors, cells.T, strict=True):
            bins, rows = distinct_cells(column[:, None])
            self._tables.append((*factor.log_likelihoods(bins), rows))

    def _add_feature(self, state: _State, feature: int) -> _State:
        logs, inside, rows = self._tables[feature]
        return state[0] + logs[rows], state[1] | inside[rows]

    def _log_likelihoods(self, partial: NDArray[Any], subset: Subset) -> NDArray[np.float64]:
        return partial


class _Joint(SubsetLikelihoods):
    """For a joint histogram. The partial result is the `numbers` argument of `Tally.counts_by_number`."""

    def __init__(self, model: HistogramBayes, cells: NDArray[np.int64]) -> None:
        (self._tally,) = model.tallies
        empty = np.zeros(len(self._tally.cells) + len(cells), np.int64), np.ones(len(cells), bool)
        super().__init__(model, cells, empty)

    def _add_feature(self, state: _State, feature: int) -> _State:
        lowest, highest = self._tally.bin_range[:, feature]
        tested = self._cells[:, feature]
        bins = np.concatenate([self._tally.cells[:, feature], tested])
        _, numbers = distinct_cells(np.array([state[0], bins]).T)
        return numbers, state[1] & (tested >= lowest) & (tested <= highest)

    def _log_likelihoods(self, partial: NDArray[Any], subset: Subset) -> NDArray[np.float64]:
        model = self._model
        lowest, highest = self._tally.bin_range[:, subset]
        counts = self._tally.counts_by_number(partial, len(model.classes))
        return log_shares(counts, model.class_sizes, model.settings.smoothing, highest - lowest + 1)
