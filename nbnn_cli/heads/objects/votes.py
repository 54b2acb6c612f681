"""Box voting, with which detectors of format version 2 separate touching objects.

Each foreground patch votes for its object's box. A kernel ridge regression, with the kernel exp(cosine − 1),
predicts log(1 + the distance in patches) to each of the four sides. Such detectors are only read from old
files: `train` and `update` fit the regression of centres.py instead.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.heads.objects.grids import Floats, Grid, l2_normalised

_MIN_DISTANCE = 0.3
"""In patches. It keeps a voted box from being empty."""


@dataclass(frozen=True)
class Voter:
    """The fitted regression from a token to its object's box."""

    centre: NDArray[np.float32]
    """(dimensions,): subtracted from each token."""
    examples: NDArray[np.float16]
    """(examples, dimensions): the training inputs with which the kernel compares a patch."""
    coefficients: NDArray[np.float32]
    """(examples, 4): the dual coefficients, for x0, y0, x1 and y1."""
    mean: NDArray[np.float32]
    """(4,): the intercepts."""


def voted_sides(voter: Voter, grid: Grid, patches: NDArray[Any]) -> Floats:
    """Each patch's predicted distances to the four sides of its object's box, of shape (patches, 4)."""
    inputs = l2_normalised(_with_context(grid.tokens(), grid.shape, patches) - voter.centre)
    kernel = np.exp(inputs @ voter.examples.astype(np.float32).T - 1)
    return np.maximum(np.expm1(kernel @ voter.coefficients + voter.mean), _MIN_DISTANCE)


def _with_context(tokens: Floats, shape: tuple[int, int], patches: NDArray[Any]) -> Floats:
    """The tokens of `patches`, each added to a Gaussian blur of its neighbours to reduce the votes' noise."""
    grid = tokens.reshape(*shape, -1)
    for axis, length in enumerate(shape):
        blur = np.exp(-0.5 * np.subtract.outer(*[np.arange(length, dtype=np.float32)] * 2) ** 2)
        grid = np.moveaxis(np.tensordot(blur / blur.sum(axis=1, keepdims=True), grid, (1, axis)), 0, axis)
    return l2_normalised(tokens[patches] + grid.reshape(tokens.shape)[patches])
