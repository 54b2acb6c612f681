"""How a detector of format version 2 tells neighbours apart: each patch votes for its object's box.

A kernel ridge regression, with the kernel exp(cosine − 1), gives log(1 + the distance in patches) to each
of the box's four sides. Such detectors are only read. Training and `update` learn those of centres.py.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.heads.objects.grids import Floats, Grid, at_norm_one

_LEAST_REACH = 0.3


@dataclass(frozen=True)
class Voter:
    """The fitted regression from a token to its object's box."""

    centre: NDArray[np.float32]
    """(dimensions,): subtracted from each token."""
    examples: NDArray[np.float16]
    """(examples, dimensions)."""
    coefficients: NDArray[np.float32]
    """(examples, 4)."""
    mean: NDArray[np.float32]
    """(4,)."""


def voted_reaches(voter: Voter, grid: Grid, patches: NDArray[Any]) -> Floats:
    """(patches, 4): how far each patch takes the sides of its box to be."""
    inputs = at_norm_one(_with_context(grid.tokens(), grid.shape, patches) - voter.centre)
    kernel = np.exp(inputs @ voter.examples.astype(np.float32).T - 1)
    return np.maximum(np.expm1(kernel @ voter.coefficients + voter.mean), _LEAST_REACH)


def _with_context(tokens: Floats, shape: tuple[int, int], patches: NDArray[Any]) -> Floats:
    """Each token plus a blur of those around it, which steadies the votes."""
    grid = tokens.reshape(*shape, -1)
    for axis, length in enumerate(shape):
        bells = np.exp(-0.5 * np.subtract.outer(*[np.arange(length, dtype=np.float32)] * 2) ** 2)
        grid = np.moveaxis(np.tensordot(bells / bells.sum(axis=1, keepdims=True), grid, (1, axis)), 0, axis)
    return at_norm_one(tokens[patches] + grid.reshape(tokens.shape)[patches])
