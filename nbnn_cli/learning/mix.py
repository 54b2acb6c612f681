"""The linear program that weighs terms against each other: E(i, c) = Σ_j w_j · term_j(i, c)."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.weights import Weights
from nbnn_cli.learning.examples import Examples
from nbnn_cli.learning.hinge import HingeProblem, HingeSolver

NEGLIGIBLE = 1e-9

COST = 1 / 16
"""Of one photo's hinge loss, against the penalty on the weights: more photos move them further. It is fixed,
because held-out photos are too few to choose it. Their choice varies by a factor of 256 between splits."""

# A few weights that all classes share need no more photos than these, nor more photos × classes.
_SAMPLE_PHOTOS = 2000
_SAMPLE_ENERGIES = 500_000

_RIVALS = 3
"""A photo's loss adds up this many of the classes that come nearest to its own. With the paper's one, the
best answer to a photo that cannot be got right is a tie between all classes."""

Arrays = dict[str, NDArray[np.float64]]


class Direction(NamedTuple):
    """Some terms of the energy, and the way from their weights to a model's."""

    terms: NDArray[np.float64]
    """(photos, classes, terms)."""
    arrays: Callable[[NDArray[np.float64]], Arrays]
    """From weights of shape (classes, terms), what they add to each array of Weights, or to "gain"."""
    freedom: float
    """Each term is scaled to this standard deviation. All weights pay the same penalty, so a term with more
    freedom moves the energy further for the same price."""
    shared: bool = True
    """Whether all classes use the same weights."""
    non_negative: bool = False
    start: float = 0.0
    """The standard deviation that a term adds to the energy free of charge. The hinge's margin is 1."""
    least_spread: float = NEGLIGIBLE
    """A term that varies less is scaled as if it varied this much, so that noise is not magnified."""


def sampled_rows(examples: Examples, seed: int) -> NDArray[np.intp]:
    """Enough rows to learn shared weights from, which keeps the program small."""
    enough = min(_SAMPLE_PHOTOS, _SAMPLE_ENERGIES // len(examples.axes.classes))
    return np.sort(np.random.default_rng(seed).permutation(len(examples.truth))[:enough])


class Mix:
    """Directions side by side, the shared ones first. Weights are counted from their starts."""

    def __init__(self, directions: Sequence[Direction], examples: Examples) -> None:
        self._directions, self.examples = directions, examples
        self._terms = np.concatenate([each.terms for each in directions], axis=2)
        self._widths = [each.terms.shape[2] for each in directions]
        freedom, shared, self._non_negative, start, least_spread = (
            np.repeat(values, self._widths) for values in zip(*(each[2:] for each in directions), strict=True)
        )
        spread = np.maximum(np.sqrt(np.mean(self._terms**2, axis=(0, 1))), least_spread)
        self._scale, self._start = freedom / np.where(spread > NEGLIGIBLE, spread, np.inf), start / freedom
        self._terms *= self._scale
        classes = np.arange(self._terms.shape[1])
        self._numbers = np.arange(len(shared)) + np.outer(classes, ~shared * (~shared).sum())
        """(classes, terms): which weight each class uses for each term."""
        self.count = int(self._numbers.max()) + 1

    def solver(self, time_limit: float) -> HingeSolver:
        """Only classes with examples take part. The others' own weights stay 0."""
        taught, truth = np.unique(self.examples.truth, return_inverse=True)
        terms = self._terms[:, taught]
        non_negative = np.isin(np.arange(self.count), self._numbers[:, self._non_negative])
        problem = HingeProblem(
            terms, self._numbers[taught], terms @ self._start, truth, non_negative, _RIVALS, penalised=True
        )
        return HingeSolver(problem, time_limit)

    def weights(self, solution: NDArray[np.float64]) -> Weights:
        """The Weights that give the same energies as these weights of the terms."""
        axes, windows = self.examples.axes, self.examples.windows
        classes, sets, channels = len(axes.classes), len(axes.sets), len(axes.channels)
        shapes = {"alpha": (classes, sets, channels), "beta": (classes, channels), "bias": (classes,)}
        total: dict[str, Any] = {name: np.zeros(shape) for name, shape in shapes.items()}
        parts = np.hsplit((self._start + solution[self._numbers]) * self._scale, np.cumsum(self._widths)[:-1])
        for direction, part in zip(self._directions, parts, strict=True):
            for name, array in direction.arrays(part).items():
                total[name] = total.get(name, 0) + array
        window = replace(windows.model, gain=total.pop("gain")) if windows else None
        return Weights(**total, normalised=True, window=window)
