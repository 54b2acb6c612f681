"""The linear program that weighs terms against each other: E(i, c) = Σ_j w_j · term_j(i, c)."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.learning.hinge import HingeProblem, HingeSolver
from nbnn_cli.scoring.folds import class_by_class

NEGLIGIBLE = 1e-9

COST = 1 / 16
"""The weight of each photo's hinge loss against the penalty on the weights, like an SVM's C. It is fixed,
because with so few photos the cross-validated value varies by a factor of 256 between splits."""

# The program's few hundred weights need no more photos than these, nor more photos × classes.
_SAMPLE_PHOTOS = 2000
_SAMPLE_ENERGIES = 500_000

_RIVALS = 3
"""A photo's loss sums the hinges of this many closest wrong classes. With only one, as in the paper, the loss
of a photo that cannot be classified correctly is least when all classes tie."""

Arrays = dict[str, NDArray[np.float64]]


class Direction(NamedTuple):
    """A group of energy terms, with their regularisation and a map from their weights to a head's arrays."""

    terms: NDArray[np.float64]
    """(photos, classes, terms)."""
    arrays: Callable[[NDArray[np.float64]], Arrays]
    """From weights of shape (classes, terms), what they add to the head's arrays, by name."""
    freedom: float
    """Each term is scaled to this standard deviation. All weights pay the same penalty, so a term with more
    freedom moves the energy further for the same price."""
    shared: bool = True
    """Whether all classes use the same weights."""
    non_negative: bool = False
    start: float = 0.0
    """The unpenalised starting weight, as the term's standard deviation. The hinge's margin is 1."""
    least_spread: float = NEGLIGIBLE
    """A term that varies less is scaled as if it varied this much, so that noise is not magnified."""


def sampled_rows(truth: NDArray[Any], classes: int, seed: int) -> NDArray[np.intp]:
    """A sample that keeps the program small, since the simplex's time is quadratic in the photos.

    It takes a random photo of every class, then a second, and so on, so that no small class is lost.
    """
    enough = min(_SAMPLE_PHOTOS, _SAMPLE_ENERGIES // classes)
    shuffled = np.random.default_rng(seed).permutation(len(truth))
    return np.sort(shuffled[class_by_class(truth[shuffled])[:enough]])


def best_mix(
    directions: Sequence[Direction], truth: NDArray[Any], importance: NDArray[Any], time_limit: float
) -> Arrays:
    """Solve for the weights of all terms, and return the arrays that they add up to.

    The shared directions must come first. `truth` is each photo's class, and `importance` the weight of its
    loss. Only classes with photos take part: the others' own weights stay 0.
    """
    terms = np.concatenate([each.terms for each in directions], axis=2)
    widths = [each.terms.shape[2] for each in directions]
    freedom, shared, non_negative, start, least_spread = (
        np.repeat(values, widths) for values in zip(*(each[2:] for each in directions), strict=True)
    )
    spread = np.maximum(np.sqrt(np.mean(terms**2, axis=(0, 1))), least_spread)
    scale, start = freedom / np.where(spread > NEGLIGIBLE, spread, np.inf), start / freedom
    terms *= scale
    # (classes, terms): which variable each class uses for each term. Variables are counted from their starts.
    numbers = np.arange(len(shared)) + np.outer(np.arange(terms.shape[1]), ~shared * (~shared).sum())
    bounded = np.isin(np.arange(numbers.max() + 1), numbers[:, non_negative])

    present, truth = np.unique(truth, return_inverse=True)
    terms = terms[:, present]
    problem = HingeProblem(terms, numbers[present], terms @ start, truth, bounded, _RIVALS, penalised=True)
    with HingeSolver(problem, time_limit) as solver:
        solution = solver.solve(COST * importance)[1]

    total: Arrays = {}
    parts = np.hsplit((start + solution[numbers]) * scale, np.cumsum(widths)[:-1])
    for direction, part in zip(directions, parts, strict=True):
        for name, array in direction.arrays(part).items():
            total[name] = total.get(name, 0) + array
    return total
